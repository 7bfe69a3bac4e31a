"""Imports point one way. Those inside functions, and those only for type checkers, count too."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import tswindex as tw

ROOT = Path(tw.__file__).parent

LAYERS = [
    ["errors", "measures", "registry"],
    ["base"],
    ["display"],
    ["hits", "pairs", "plans"],
    ["storage", "kernel"],
    ["formats"],
    ["domains", "trees"],
    ["embedding", "backends"],
    ["transport"],
    ["spaces"],
    ["answering"],
    ["core"],
    ["comparison"],
    ["index"],
    ["__init__"],
    ["sklearn", "dask", "cli"],
    ["__main__"],
]
"""A folder or module imports only from the rows above its own."""


def module_names():
    return {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")}


def imported_by(module, modules):
    """The modules of the package that `module` names in an import, relative to the package."""
    package, found = f"tswindex.{module}".rpartition(".")[0], set()
    for node in ast.walk(ast.parse(modules[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {nearest_module(alias.name, modules) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            found |= {nearest_module(f"{source}.{alias.name}", modules) for alias in node.names}
    return found - {None, module}


def nearest_module(dotted, modules):
    top, *parts = dotted.split(".")
    if top != "tswindex":
        return None
    while not (found := {".".join(parts), ".".join([*parts, "__init__"])} & modules.keys()):
        parts.pop()
    return found.pop()


def import_graph():
    modules = module_names()
    return {module: imported_by(module, modules) for module in modules}


def test_each_folder_imports_only_from_those_above_it():
    rows = {name: row for row, names in enumerate(LAYERS) for name in names}
    graph = import_graph()
    assert {module.partition(".")[0] for module in graph} == rows.keys()
    backward = [
        f"{module} imports {other}"
        for module, others in graph.items()
        for other in others
        if (own := module.partition(".")[0]) != (theirs := other.partition(".")[0])
        and rows[theirs] >= rows[own]
    ]
    assert backward == []


def test_no_modules_import_each_other():
    graph = import_graph()
    assert "core.embed" in graph["index"]  # an import inside a method
    assert set(graphlib.TopologicalSorter(graph).static_order()) == graph.keys()


def test_type_checkers_see_the_public_names():
    tree = ast.parse((ROOT / "__init__.py").read_text("utf-8"))
    declared = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert declared == set(tw.__all__) == {getattr(tw, name).__name__ for name in tw.__all__}
