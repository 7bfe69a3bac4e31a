"""An index follows its folders, by any path to them, and keeps nothing of what has left."""

import os
import shutil
from pathlib import Path

import pytest
from user_files import write

import tswindex as tw
from tswindex.base.limits import MAX_WORDS
from tswindex.cli import fingerprints

WORDS = ["cat", "kitten", "dog", "rain", "storm", "bank"]


def stored(path="idx"):
    index = tw.Index.load(path)
    return {id: " ".join(sorted(index[id])) for id in index}


def saved_bytes():
    return b"".join(file.read_bytes() for file in sorted(Path("idx").iterdir()))


@pytest.fixture
def sync(run):
    """The last line that a sync says."""

    def sync(line="notes", **expected):
        return run(f"sync idx {line} --vectors vectors.txt", **expected).err.splitlines()[-1]

    return sync


@pytest.fixture(autouse=True)
def notes(folder):
    write("notes/a.md", "cat")
    write("notes/b.txt", "dog")
    write("notes/sub/c.md", "rain")


def test_sync_adds_replaces_and_removes(sync):
    assert sync() == "Built idx with 3 items."
    write("notes/a.md", "storm")
    write("notes/b.txt", "")
    write("notes/d.md", "bank")
    os.rename("notes/sub/c.md", "notes/e.md")
    assert sync() == "Added 2 items, replaced 1 and removed 2; idx has 3."
    assert stored() == {"notes/a.md": "storm", "notes/d.md": "bank", "notes/e.md": "rain"}


def test_a_sync_without_a_change_writes_nothing(sync):
    sync()
    before = os.stat("idx/manifest.json")
    os.utime("notes/a.md", (1, 1))
    assert sync() == "Added 0 items, replaced 0 and removed 0; idx has 3."
    assert os.path.samestat(before, os.stat("idx/manifest.json"))


def test_a_change_that_keeps_the_size_and_the_date_is_seen(sync):
    sync()
    before = os.stat("notes/a.md")
    write("notes/a.md", "dog")
    os.utime("notes/a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "replaced 1" in sync()


def test_a_file_whose_times_are_unchanged_is_not_opened(sync, monkeypatch):
    monkeypatch.setattr(fingerprints.time, "time_ns", lambda: 2**62)
    sync()
    monkeypatch.delattr(fingerprints, "digest_of")
    assert "replaced 0" in sync()


@pytest.mark.parametrize("first", range(4))
def test_any_path_to_the_folder_gives_the_same(sync, run, first):
    os.symlink("notes", "link")
    paths = ["./notes/", os.path.abspath("notes"), "link", "notes/sub/.."]
    sync(paths[first])
    for path in paths:
        assert sync(path).startswith("Added 0 items, replaced 0 and removed 0")
        assert "already in the index" in run(f"add idx {path}", status=1).err
        run(f"add idx {path} {path}/a.md {path}/sub --replace")
    assert stored() == {"notes/a.md": "cat", "notes/b.txt": "dog", "notes/sub/c.md": "rain"}


def test_a_file_of_the_folder_by_name_is_one_document(run):
    run("build idx notes --vectors vectors.txt")
    write("notes/a.md", "cat\nstorm")
    write("notes/new.md", "bank\nrain")
    run(f"add idx {os.path.abspath('notes/a.md')} ./notes/new.md --replace")
    assert list(stored().items())[2:] == [("notes/a.md", "cat storm"), ("notes/new.md", "bank rain")]


def test_add_replace_leaves_nothing_stale(run):
    write("lines.txt", "cat\ndog\n")
    run("build idx notes lines.txt --vectors vectors.txt")
    run("add idx notes.csv")
    write("notes/a.md", "the")
    os.remove("notes/b.txt")
    write("lines.txt", "storm\n")
    write("notes.csv", "id,text\na,the\nb,\n")
    assert "removed 4" in run("add idx notes lines.txt --replace").err
    assert "removed 2" in run("add idx notes.csv --replace").err
    assert sorted(stored().values()) == ["bank", "rain", "storm"]


def test_items_from_elsewhere_are_left_alone(sync):
    write("other/notes/a.md", "bank")
    sync()
    sync("other/notes")
    index = tw.Index.load("idx")
    index.insert(["kitten", "storm"], ["notes/mine.md", "notes/b.txt"], replace=True)
    index.save("idx")
    os.remove("notes/a.md")
    os.remove("notes/b.txt")
    assert "removed 1" in sync()
    assert set(stored()) == {"notes/sub/c.md", "other/notes/a.md", "notes/mine.md", "notes/b.txt"}


@pytest.mark.parametrize("left", [None, "notes/.hidden", "notes/Thumbs.png"])
def test_a_folder_that_is_missing_or_empty_removes_nothing_unless_told(sync, run, left):
    sync()
    shutil.rmtree("notes")
    if left:
        write(left, b"\0")
        assert "--allow-empty" in run("add idx notes --replace", status=1).err
    assert "--allow-empty" in sync(status=1)
    assert len(stored()) == 3
    assert "removed 3" in sync("notes --allow-empty")


def test_a_fault_changes_nothing(sync):
    sync()
    before = saved_bytes()
    os.remove("notes/a.md")
    write("notes/z.jsonl", '{"text": "cat"}\n{"text": ')
    assert "z.jsonl, line 2" in sync(status=1)
    assert saved_bytes() == before


def test_patterns_add_up_and_are_remembered_for_each_folder(sync, run):
    write("notes/d.rst", "bank")
    write("notes/e.log", "bank")
    write("notes/.gitignore", "*.log")
    write("more/f.rst", "storm")
    sync("notes --glob *.md --glob *.txt --glob *.log --exclude sub")
    sync("more --glob *.rst")
    sync()
    assert set(stored()) == {"notes/a.md", "notes/b.txt", "more/f.rst"}
    run("add idx notes --glob *.rst")
    assert "removed 0; idx has 4" in sync()
    sync("notes --glob *.log --no-gitignore")
    assert set(stored()) == {"notes/e.log", "more/f.rst"}


def test_a_folder_of_notes_with_all_sorts_of_files(run):
    write("notes/0.csv", "text\nkitten\nthe\n")
    write("notes/old.txt", "café cat".encode("latin-1"))
    write("notes/package.json", '{\n  "name": "bank"\n}')
    write("notes/page.html", "<p class='dog'>storm</p><script>cat</script>")
    write("notes/words.txt", " ".join(f"w{number}" for number in range(MAX_WORDS + 1)))
    write("notes/rows.jsonl", '{"text": "bank"}\n')
    said = run("sync idx notes --vectors vectors.txt").err
    assert all(f"Skipped notes/{name}" in said for name in ("old.txt", "package.json", "words.txt"))
    assert {id: text for id, text in stored().items() if id in (0, 1, "notes/page.html")} == {
        0: "kitten",
        1: "bank",
        "notes/page.html": "storm",
    }
    run("add idx notes/old.txt --encoding latin-1")
    assert "Added 0 items, replaced 0 and removed 0; idx has 7" in run("sync idx notes").err


def test_an_index_that_moves_with_its_folder_still_knows_it(run):
    os.mkdir("before")
    os.rename("notes", "before/notes")
    run("sync before/idx before/notes --vectors vectors.txt")
    os.rename("before", "after")
    assert "Added 0 items, replaced 0 and removed 0" in run("sync after/idx after/notes").err


def test_a_renamed_folder_is_known_by_its_files(sync):
    sync()
    os.rename("notes", "renamed")
    write("other/a.md", "cat")
    assert "Added 1 item, replaced 0 and removed 0" in sync("other")
    write("renamed/a.md", "storm")
    assert "Added 0 items, replaced 1 and removed 0" in sync("renamed")


def test_add_replace_takes_another_checkout_by_its_ids(run, monkeypatch):
    run("build idx notes --vectors vectors.txt")
    shutil.copytree("notes", "checkout/notes")
    monkeypatch.chdir("checkout")
    assert "Added 0 items and replaced 3" in run("add ../idx notes --replace").err


def test_nothing_remains_of_a_removed_file_or_of_its_folder(sync, run):
    write("clinic/diagnosis.md", "bank")
    write("notes/affair.md", "storm")
    sync()
    sync("clinic --exclude xray")
    os.remove("notes/affair.md")
    sync()
    index = tw.Index.load("idx")
    index.delete(["clinic/diagnosis.md"])
    index.compact()
    index.save("idx")
    assert [word for word in (b"clinic", b"diagnosis", b"xray", b"affair") if word in saved_bytes()] == []
    assert "Added 1 item" in sync("clinic")


def test_after_any_changes_a_sync_gives_what_a_build_would(sync, run, rng):
    for _ in range(12):
        for _ in range(3):
            path = f"notes/{rng.choice(['', 'sub/'])}{rng.integers(4)}.{rng.choice(['md', 'csv'])}"
            words = rng.choice(WORDS, rng.integers(3))
            write(path, "\n".join(["text"] * path.endswith("csv") + list(words)))
            if rng.random() < 0.3:
                os.remove(path)
        sync()
        run("build fresh notes --vectors vectors.txt --overwrite")
        assert sorted(stored().values()) == sorted(stored("fresh").values())
