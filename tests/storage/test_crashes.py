"""A save that is killed, runs out of room, or meets other processes."""

import errno
import os
import resource
import shutil
import signal
import sys

import forks
import made_up
import numpy as np
import pytest

import tswindex as tw
from tswindex import storage


class Change:
    """A saved index, and a changed one whose save adds, keeps and removes files."""

    def __init__(self, folder, rng):
        self.original, self.path = folder / "original", folder / "index"
        self.queries = made_up.items("documents", 2, rng)
        self.index = made_up.index("documents", 200, rng)
        self.index.insert(made_up.items("documents", 20, rng))
        self.index.save(self.original)
        self.old = self.content(self.index)
        self.index.delete(range(0, 200, 3))
        self.index.insert(made_up.items("documents", 20, rng))
        self.new = self.content(self.index)
        self.reset()
        self.save()
        self.files = set(os.listdir(self.path))

    def content(self, index):
        return index.ids, made_up.answers(index, self.queries)

    def reset(self, first=False):
        shutil.rmtree(self.path, ignore_errors=True)
        if not first:
            shutil.copytree(
                self.original, self.path, copy_function=os.link, ignore=shutil.ignore_patterns("*.lock")
            )

    def save(self):
        self.index.save(self.path, overwrite=True)

    def outcome(self):
        """Which index is there. The next save must succeed, and clear away what was left."""
        found = "none"
        if storage.is_index(self.path):
            found = ["old", "new"][[self.old, self.new].index(self.content(tw.Index.load(self.path)))]
        self.index.copy().save(self.path, overwrite=found != "none")
        assert set(os.listdir(self.path)) == self.files
        return found


@pytest.fixture
def change(tmp_path, rng):
    return Change(tmp_path, rng)


def save_watched(change, watch):
    """Call `watch` before each call that the save makes to the operating system."""

    def profile(frame, event, function):
        if event == "c_call" and function.__name__ in (
            "open",
            "write",
            "flush",
            "fsync",
            "replace",
            "unlink",
            "mkdir",
        ):
            watch()

    sys.setprofile(profile)
    change.save()


def save_killed(change, step):
    steps = iter(range(step, -1, -1))
    save_watched(change, lambda: next(steps) or os.kill(os.getpid(), signal.SIGKILL))


def save_limited(change, size, action):
    signal.signal(signal.SIGXFSZ, action)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    with pytest.raises(OSError, match=change.path.name) as caught:
        change.save()
    assert caught.value.errno == errno.EFBIG


def sizes_that_stop_a_save(change, count):
    new = [change.path / name for name in change.files - set(os.listdir(change.original))]
    return np.linspace(0, max(file.stat().st_size for file in new) - 1, count).astype(int).tolist()


def test_a_kill_at_any_point_of_a_save_leaves_a_whole_index(change):
    kills = 0
    for size in sizes_that_stop_a_save(change, 30):  # in the middle of a write
        change.reset()
        assert forks.run(save_limited, change, size, signal.SIG_DFL) == -signal.SIGXFSZ
        assert change.outcome() == "old"
        kills += 1
    for before in "old", "none":  # between any two writes, syncs, renames or removals
        outcomes, status = [], None
        while status != 0:
            change.reset(first=before == "none")
            status = forks.run(save_killed, change, len(outcomes))
            assert status in (0, -signal.SIGKILL)
            outcomes.append(change.outcome())
        commit = outcomes.index("new")
        assert set(outcomes[:commit]) == {before} and set(outcomes[commit:]) == {"new"}
        assert commit < len(outcomes) - 1
        kills += len(outcomes) - 1
    assert kills >= 200


def test_a_full_disk_leaves_the_old_index_and_nothing_else(change):
    for size in sizes_that_stop_a_save(change, 10):
        change.reset()
        assert forks.run(save_limited, change, size, signal.SIG_IGN) == 0
        assert {*os.listdir(change.path)} <= {*os.listdir(change.original)}
        assert change.outcome() == "old"


def test_writers_lose_no_work(tmp_path, rng):
    index = made_up.index("documents", 20, rng)
    index.insert([["w1"]])
    index.save(tmp_path)

    def write(writer):
        for number in range(10):
            while True:
                mine = tw.Index.load(tmp_path)
                mine.insert([["w1"]], [f"{writer}-{number}"])
                try:
                    mine.save(tmp_path)
                    break
                except tw.ConflictError:
                    pass

    assert [*map(forks.wait, [forks.start(write, writer) for writer in range(3)])] == [0, 0, 0]
    assert len(tw.Index.load(tmp_path)) == 51
    index.insert([["w2"]])
    with pytest.raises(tw.ConflictError, match="another writer"):
        index.save(tmp_path)


def test_readers_keep_answering_while_another_process_saves_and_compacts(tmp_path, rng):
    path, done = tmp_path / "index", tmp_path / "done"
    index, items = made_up.index("documents", 40, rng), made_up.items("documents", 40, rng)
    expected = made_up.answers(index, items[:2])
    index.save(path)
    untouched = tw.Index.load(path)

    def write():
        try:
            for _ in range(25):
                old = index.ids
                index.insert(items)
                index.delete(old)
                index.compact()
                index.save(path)
        finally:
            done.touch()

    writer = forks.start(write)
    try:
        while not done.exists():
            reader = tw.Index.load(path)
            assert sorted(reader.query(items[0], 100).ids) == list(range(reader.ids[0], reader.ids[0] + 40))
    finally:
        assert forks.wait(writer) == 0
    assert made_up.answers(untouched, items[:2]) == expected
