"""The examples in docstrings, of whichever copy of the package is imported."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import tswindex as tw

PACKAGE = Path(tw.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_examples_in_docstrings(name):
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted and not failed
