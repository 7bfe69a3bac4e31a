import shutil
import subprocess

import pytest
from user_files import write

from tswindex.formats.folders import files_under
from tswindex.formats.items import read_records
from tswindex.formats.records import Layout, Notes

FILES = ["a.md", "a.log", "keep.log", "b.txt", "build/x.md"]
FILES += [f"docs/{name}" for name in ("build", "c.md", "d.tmp", "e.log", "old/f.md")]


@pytest.fixture(autouse=True)
def tree(in_an_empty_folder):
    for name in FILES:
        write(f"repo/{name}", "text")


def chosen(folder="repo", **layout):
    return files_under(folder, Layout(**layout), Notes())


def test_patterns():
    assert chosen(glob=["*.txt", "a.*"]) == ["a.log", "a.md", "b.txt"]
    assert chosen(glob=["docs/*.md"]) == ["docs/c.md"]
    assert chosen(glob=["*.md"], exclude=["old", "/build"]) == ["a.md", "docs/c.md"]


@pytest.mark.skipif(not shutil.which("git"), reason="git is the oracle")
@pytest.mark.parametrize("folder", ["repo", "repo/docs"])
def test_gitignore_is_read_as_git_reads_it(folder):
    write("repo/.gitignore", "# logs\n*.log\n!keep.log\nbuild/\n/docs/old\n!\nodd\\\n")
    write("repo/docs/.gitignore", "*.tmp\r\n!e.log\r\n")
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    command = ["git", "-C", folder, "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    listed = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert sorted(chosen(folder, gitignore=True)) == [name for name in listed if ".gitignore" not in name]


def test_a_folder_that_git_ignores_is_read_when_it_is_named():
    write("repo/.git/HEAD", "")
    write("repo/.gitignore", "docs/\n*.log\n")
    assert "e.log" in chosen("repo/docs", gitignore=True)


def test_files_of_other_kinds_are_listed():
    others = {
        "a.png": b"\x89PNG\0",
        "b.pdf": "%PDF-1.4",
        "c.txt": "café".encode("latin-1"),
        "d.csv": "x,y\n1,2\n",
        "e.csv": "",
        "f.json": "[1, 2]",
        "g.npy": "",
        "h.txt.gz": "",
        "package.json": '{\n "name": "x"\n}\n',
        "tsconfig.json": "// settings\n{}",
    }
    for name, content in {**others, "note.md": "cat"}.items():
        write(f"notes/{name}", content)
    shutil.copy("notes/note.md", "notes/h.txt.gz")
    skipped = []
    assert [record.id for record in read_records(["notes"], "documents", Layout(), skipped)] == [
        "notes/note.md"
    ]
    assert [message.split(":")[0].split(",")[0] for message in skipped] == [
        f"notes/{name}" for name in others
    ]
