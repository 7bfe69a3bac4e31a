import io
import sys

import made_up
import pytest

import tswindex as tw
from tswindex.base import progress
from tswindex.base.jit import jit


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def shown(monkeypatch):
    """What a call writes to a standard error of some kind, if every call is long."""
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress._Display, "wanted", None)
    monkeypatch.delenv("TSWINDEX_PROGRESS", raising=False)

    def shown(call, kind=Terminal):
        monkeypatch.setattr(sys, "stderr", kind())
        call()
        return sys.stderr.getvalue()

    return shown


def test_each_long_call_shows_one_bar(shown, rng):
    index, items = made_up.index("documents", 40, rng), made_up.items("documents", 20, rng)
    for action, call in {
        "Inserting": lambda: index.insert(items * 5),  # which also grows trees
        "Searching": lambda: index.query_many(items),
        "Measuring": index.pairwise,
        "Embedding": lambda: index.embed(items),
        "Pairing": lambda: index.pairs(9),
        "Refitting": index.refit,
    }.items():
        lines = [line for line in shown(call).split("\r") if line.strip() and "Compiling" not in line]
        assert {line.partition(":")[0] for line in lines} == {action}


def test_only_a_person_is_shown_progress_and_may_refuse_it(shown, rng, monkeypatch):
    call = made_up.index("documents", 20, rng).refit
    assert "Refitting" in shown(call, Notebook) and not shown(call, io.StringIO)
    monkeypatch.setenv("TSWINDEX_PROGRESS", "0")
    assert not shown(call)
    tw.show_progress(True)
    assert "Refitting" in shown(call, io.StringIO)
    monkeypatch.delenv("TSWINDEX_PROGRESS")
    tw.show_progress(False)
    assert not shown(call)


def test_a_call_that_fails_gives_up_the_bar(shown, rng):
    index = made_up.index("documents", 20, rng)
    with pytest.raises(tw.ItemError) as kept:
        shown(lambda: index.insert([["w1"]] * 3000 + [7]))
    assert kept.traceback and "Refitting" in shown(index.refit)


def test_compiling_is_announced_once_and_only_for_this_package(shown, monkeypatch):
    def compile_in(module):
        names = {"__name__": module}
        exec("def kernel(): return 1", names)
        jit(names["kernel"])()

    monkeypatch.setattr(progress._Display, "announced", False)
    assert not shown(lambda: compile_in("elsewhere"))
    assert shown(lambda: [compile_in("tswindex.a"), compile_in("tswindex.b")]).count("Compiling") == 1
