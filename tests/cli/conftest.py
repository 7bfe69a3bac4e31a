import io
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from user_files import write

import tswindex as tw
from tswindex.cli import main

VECTORS = "cat 1 0.1\nkitten 1 0.2\ndog 1 0.5\nrain 0.1 1\nstorm 0.2 1\nbank -1 0.3\n"
NOTES = "id,text,topic\na,The cat and the dog,pets\nb,Rain and storm,weather\nc,A bank,money\n"


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(tw.__file__).parent.parent), os.pathsep)
    monkeypatch.chdir(tmp_path)
    write("vectors.txt", VECTORS)
    write("notes.csv", NOTES)


@pytest.fixture
def run(capsys, monkeypatch):
    def run(line, *more, stdin="", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        try:
            code = main([*line.split(), *more])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        err = "".join(line for line in err.splitlines(True) if not line.startswith("Compiling"))
        assert code == status, err
        return Result(code, out, err)

    return run


@pytest.fixture
def ask(run):
    """The answers to a query of the index `idx`."""
    return lambda line, *more: [
        json.loads(answer) for answer in run(f"query idx --output jsonl {line}", *more).out.splitlines()
    ]


@pytest.fixture
def notes(run):
    run("build idx notes.csv --vectors vectors.txt")
