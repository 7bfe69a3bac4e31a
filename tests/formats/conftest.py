import pytest
from user_files import write

from tswindex.formats.items import read_file, read_records
from tswindex.formats.records import Layout, Source


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read():
    """Write a file, and read it as the items of a space."""

    def read(name, content, space="documents", **layout):
        if content is not None:
            write(name, content)
        return list(read_records([name], space, Layout(**layout)))

    return read


@pytest.fixture
def noted():
    """The records of a file, and what the reader says of it, for an index that knows some `names`."""

    def noted(name, content, space, names=(), earlier=None, **layout):
        if content is not None:
            write(name, content)
        source = Source(name, Layout(**layout), Layout(**earlier or {}), names)
        return list(read_file(source, space)), "; ".join(source.notes.phrases())

    return noted
