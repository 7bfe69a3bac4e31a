"""After `warm_up`, a process compiles nothing and loads nothing from the cache of kernels."""

import subprocess
import sys
from pathlib import Path

import made_up
import numpy as np
import pytest

import tswindex as tw

_BINS = 700


def kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("tswindex.")]
    found = [getattr(value, "kernel", value) for module in modules for value in vars(module).values()]
    return {
        f"{kernel.py_func.__module__}.{kernel.__name__}{signature}"
        for kernel in found
        if hasattr(kernel, "py_func")
        for signature in kernel.signatures
    }


def space_and_maker(name, rng):
    """A space, and what makes an item of about some size. Items vary in kind, and have many ties."""

    def masses(size):
        return rng.random(size) ** rng.choice([0, 1, 200]) + 1e-300

    def diagram(size):
        births = rng.random(size).round(rng.choice([1, 9])) * rng.choice([0, 1, 1])
        deaths = births + rng.random(size) * rng.choice([0.01, 1]) + rng.choice([0, 9])
        return np.column_stack(
            [births, np.where(rng.random(size) < 0.01, np.inf, deaths), rng.random(size) < 0.1]
        )

    def cloud(size):
        return tw.Measure(rng.normal(size=(size, int(name[6:]))) * rng.choice([1e-9, 1, 1]), masses(size))

    def histogram(size):
        return np.bincount(rng.integers(_BINS, size=size), masses(size), _BINS)

    if name == "documents":
        words = [f"w{n}" for n in range(5000)]
        space = tw.Documents(dict(zip(words, rng.normal(size=(5000, 50)), strict=True)))
        return space, lambda size: " ".join(words[int(5000 * x**3)] for x in rng.random(size))
    if name == "default":
        return tw.Documents(), lambda size: " ".join(f"{n:x}é" for n in rng.integers(9999, size=size))
    if name == "phylogeny":
        return tw.Phylogeny(
            "(" * (_BINS - 1) + "t0:1" + "".join(f",t{n}:1):1" for n in range(1, _BINS)) + ";"
        ), histogram
    if name.startswith("histograms"):
        return tw.Histograms(rng.normal(size=(_BINS, int(name[10:])))), histogram
    return (tw.Diagrams(), diagram) if name == "diagrams" else (tw.PointClouds(), cloud)


def history(name, folder, **options):
    """The kernels that a long life needs after `warm_up`."""
    rng = np.random.default_rng(0)
    space, make = space_and_maker(name, rng)
    index = tw.Index(space, **options)
    index.warm_up()
    warm = kernels()
    for count, size in (1, 3), (20, 40), (300, 2), (2, 1200), (5000, 5), (1, 5):
        index.insert([make(size) for _ in range(count)], metadata=[{"n": n % 2} for n in range(count)])
        index.save(folder)
        for own in index, tw.Index.load(folder):
            queries = [make(1), make(size), make(size), own[own.ids[-1]]]
            for order in [None, 1, 2, 3.5] + [np.inf] * (name == "diagrams"):
                distance = "wasserstein" if order else "tsw"
                own.query_many(queries, 2, distance=distance, order=order)
                own.query(queries[1], 2, distance=distance, order=order, where={"n": 0}, radius=1)
            if space.name == "documents":
                own.search_many(queries, explain=True)
        index.pairs(1e-12, only=index.ids[:300])
        index.delete(index.ids[1::9])
    index.compact()
    index.refit()
    return sorted(kernels() - warm)


@pytest.mark.parametrize("name", ["documents", "diagrams", "clouds2", "histograms2", "phylogeny"])
def test_a_long_life_needs_no_further_kernel(name, tmp_path):
    code = f"from test_warm_up import *; print(*history({name!r}, {str(tmp_path)!r}), sep='\\n', end='')"
    folders = [str(Path(file).parent) for file in (__file__, made_up.__file__, tw.__path__[0])]
    found = subprocess.check_output([sys.executable, "-c", f"import sys; sys.path[:0] = {folders!r}; {code}"])
    assert found.decode().splitlines() == []


def test_warming_up_changes_nothing_and_a_newer_save_is_noticed(rng, tmp_path):
    writer, queries = made_up.index("documents", 30, rng), made_up.items("documents", 3, rng)
    writer.save(tmp_path)
    reader = tw.Index.load(tmp_path)
    reader.warm_up()
    assert made_up.answers(reader, queries) == made_up.answers(writer, queries)
    reader.save(tmp_path)
    assert not reader.has_newer_save(tmp_path) and not writer.has_newer_save(tmp_path)
    writer.delete([0])
    writer.save(tmp_path)
    assert reader.has_newer_save(tmp_path) and not writer.has_newer_save(tmp_path)
    with pytest.raises(tw.StorageError, match="does not exist"):
        reader.has_newer_save(tmp_path / "other")
