"""Bundles, append-only arrays and the folder that holds them, apart from any index."""

import json
import os
import pickle
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from xxhash import xxh3_128_hexdigest

from tswindex import storage
from tswindex.errors import ConflictError, StorageError
from tswindex.storage import AppendOnlyArray, Bundle, manifest
from tswindex.storage.bundle import DTYPES, digest


def numbers(start=0):
    return Bundle({"a": np.arange(start, start + 96), "b": np.ones((4, 8))})


def save(path, *bundles, seen=None, overwrite=None):
    storage.save(path, {}, {"part": bundles}, seen={} if seen is None else seen, overwrite=overwrite)


def load(path, seen=None):
    return storage.load(path, {} if seen is None else seen)[1]["part"]


def data_files(path):
    return sorted(path.glob("*.arrays"))


def flip(file, place=0):
    data = bytearray(file.read_bytes())
    data[place] ^= 1
    file.unlink()
    file.write_bytes(data)


def rewrite(path, **changes):
    """Change the fields of a manifest, and give it the checksum that they need."""
    fields = json.loads((path / "manifest.json").read_text()) | changes
    body = (json.dumps(fields) + "\n").encode()[len(manifest.MAGIC) + 32 :]
    (path / "manifest.json").write_bytes(manifest.MAGIC + xxh3_128_hexdigest(body).encode() + body)


def test_arrays_come_back_aligned_and_writable(tmp_path, rng):
    arrays = {dtype: rng.integers(0, 100, (3, 5)).astype(dtype) for dtype in sorted(DTYPES)}
    arrays |= {"none": np.empty((0, 3)), "scalar": np.array(2.5), "strided": np.arange(12).reshape(3, 4).T}
    parts = {"full": [Bundle(arrays)], "hollow": [Bundle({}), Bundle({"none": np.empty(0)})], "absent": []}
    storage.save(tmp_path / "a" / "b", {"é": [1, None]}, parts, seen={}, overwrite=None)
    header, loaded = storage.load(tmp_path / "a" / "b", {})
    assert header == {"é": [1, None]}
    assert [[list(bundle) for bundle in part] for part in loaded.values()] == [
        [list(arrays)],
        [[], ["none"]],
        [],
    ]
    for name, array in loaded["full"][0].items():
        np.testing.assert_array_equal(array, arrays[name], strict=True)
        assert array.flags.writeable and array.flags.c_contiguous
        assert array.size == 0 or array.ctypes.data % 64 == 0


@pytest.mark.parametrize("dtype", [object, "U1", ">i4"])
def test_only_numbers_are_stored(tmp_path, dtype):
    with pytest.raises(TypeError, match="array 'a' has dtype"):
        save(tmp_path / "index", Bundle({"a": np.zeros(2, dtype)}))
    assert not (tmp_path / "index").exists()


def test_an_array_is_verified_at_first_use_and_never_blessed(tmp_path):
    seen = {}
    save(tmp_path / "one", numbers())
    flip(*data_files(tmp_path / "one"))
    (bundle,) = load(tmp_path / "one", seen)
    assert bundle.shape("a") == (96,) and "a" in bundle and bundle["b"].sum() == 32
    save(tmp_path / "one", bundle, numbers(1), seen=seen)  # succeeds, so it read nothing
    uses = [lambda: load(tmp_path / "one")[0]["a"], lambda: pickle.dumps(bundle), lambda: bundle["a"]]
    for use in [*uses, lambda: save(tmp_path / "two", bundle), lambda: storage.spill(tmp_path, bundle)]:
        with pytest.raises(StorageError, match=r"\.arrays is damaged: the checksum of its array 'a'"):
            use()


def test_saving_the_same_content_repairs_a_damaged_index(tmp_path):
    save(tmp_path, numbers())
    flip(*data_files(tmp_path))
    flip(tmp_path / "manifest.json")
    save(tmp_path, numbers(), overwrite=True)
    assert load(tmp_path)[0]["a"][0] == 0


def test_only_new_bundles_are_written_and_unused_ones_removed(tmp_path):
    seen = {}
    save(tmp_path, numbers(0), numbers(1), seen=seen)
    before = {file: file.stat().st_ino for file in data_files(tmp_path)}
    old = load(tmp_path)
    save(tmp_path, numbers(0), numbers(2), numbers(2), seen=seen)
    after = {file: file.stat().st_ino for file in data_files(tmp_path)}
    assert len(after) == 2 and len(before.items() & after.items()) == 1
    assert pickle.loads(pickle.dumps(old[1]))["a"][0] == 1
    save(tmp_path, *old, seen=seen)
    assert [bundle["a"][0] for bundle in load(tmp_path)] == [0, 1]


def test_overwrite(tmp_path):
    path, mine, theirs = tmp_path / "index", {}, {}
    save(path, numbers(0), seen=mine, overwrite=False)
    (tmp_path / "link").symlink_to(path)
    load(tmp_path / "link", theirs)
    for options in [{}, {"seen": mine, "overwrite": False}]:
        with pytest.raises(ConflictError, match="already holds an index"):
            save(path, numbers(1), **options)
    save(path, numbers(2), seen=theirs)
    with pytest.raises(ConflictError, match="changed by another writer"):
        save(path, numbers(3), seen=mine)
    assert load(path)[0]["a"][0] == 2
    save(path, numbers(3), seen=mine, overwrite=True)
    shutil.rmtree(path)
    save(path, numbers(4), seen=mine)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_what_is_not_an_index_is_never_touched(tmp_path, name):
    (tmp_path / name).write_text('{"format": 1}')
    for path in tmp_path, tmp_path / name, tmp_path / name / "below":
        assert not storage.is_index(path)
        with pytest.raises(StorageError, match="not an index"):
            save(path, numbers(), overwrite=True)
        with pytest.raises(StorageError, match="not an index"):
            storage.check_target(path, True)
        with pytest.raises(StorageError, match=r"not an index|does not exist"):
            load(path)
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_text() == '{"format": 1}'


def test_writers_that_hold_the_lock_take_turns(tmp_path):
    def count(_):
        with storage.locked(tmp_path):
            seen = {}
            save(tmp_path, numbers(load(tmp_path, seen)[0]["a"][0] + 1), seen=seen)

    with pytest.raises(StorageError, match="not an index"):
        storage.locked(tmp_path)
    save(tmp_path, numbers(0))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(12)))
    assert load(tmp_path)[0]["a"][0] == 12


def test_other_files_in_an_index_stay(tmp_path):
    save(tmp_path, numbers())
    others = [tmp_path / name for name in ("notes.txt", "mine.arrays", "manifest.json.bak")]
    for file in others:
        file.write_text("mine")
    save(tmp_path, numbers(1), overwrite=True)
    assert all(file.read_text() == "mine" for file in others)


def test_data_and_folder_are_synced_before_the_commit(tmp_path, monkeypatch):
    steps, fsync, replace = [], os.fsync, os.replace
    monkeypatch.setattr(os, "fsync", lambda fd: (steps.append(os.fstat(fd).st_ino), fsync(fd)))
    monkeypatch.setattr(os, "replace", lambda a, b: (steps.append(Path(b).name), replace(a, b)))
    path = tmp_path / "index"
    save(path, numbers(0), numbers(1))
    commit = steps.index("manifest.json")
    needed = [tmp_path, path / "manifest.json", *data_files(path)]
    assert {file.stat().st_ino for file in needed} <= set(steps[:commit])
    assert steps[commit - 1 :] == [path.stat().st_ino, "manifest.json", path.stat().st_ino]


def test_every_flip_and_cut_of_a_manifest_is_called_damage(tmp_path):
    save(tmp_path, numbers())
    file = tmp_path / "manifest.json"
    text = file.read_bytes()
    for place in range(len(text)):
        file.write_bytes(text[:place] + bytes([text[place] ^ 2]) + text[place + 1 :])
        with pytest.raises(StorageError, match="damaged"):
            load(tmp_path)
        file.write_bytes(text[:place])
        with pytest.raises(StorageError, match="cut short"):
            load(tmp_path)


def test_a_newer_format_is_told_from_damage(tmp_path):
    save(tmp_path, numbers())
    rewrite(tmp_path, format=manifest.FORMAT + 1, layouts="anything")
    with pytest.raises(StorageError, match=r"newer format .*upgrade"):
        load(tmp_path)


def test_a_manifest_cannot_point_outside_its_folder(tmp_path):
    save(tmp_path / "index", numbers())
    (file,) = data_files(tmp_path / "index")
    file.rename(tmp_path / file.name)
    for name in f"../{file.stem}", str(tmp_path / file.stem):
        rewrite(tmp_path / "index", parts={"part": [name]}, layouts={name: numbers().layout})
        with pytest.raises(StorageError, match="is not the digest"):
            load(tmp_path / "index")


@pytest.mark.parametrize(
    "entry",
    [["|O", [8], ""], ["<i8", [-8], ""], ["<i8", [8.0], ""], ["<i8", [9], ""], ["<i8", 8, ""], ["<i8"]],
)
def test_unsound_layouts_are_refused(tmp_path, entry):
    save(tmp_path, numbers())
    name = digest({"a": entry})
    (tmp_path / f"{name}.arrays").write_bytes(bytes(64))
    rewrite(tmp_path, parts={"part": [name]}, layouts={name: {"a": entry}})
    with pytest.raises(StorageError, match=r"damaged|cut short"):
        load(tmp_path)


def test_a_reader_starts_again_if_a_save_removes_a_file(tmp_path, monkeypatch):
    save(tmp_path, numbers(0))
    decode = manifest.Manifest.decode

    def overtaken(text, path):
        monkeypatch.undo()
        save(tmp_path, numbers(1), overwrite=True)
        return decode(text, path)

    monkeypatch.setattr(manifest.Manifest, "decode", overtaken)
    assert load(tmp_path)[0]["a"][0] == 1


def test_a_reader_that_is_always_overtaken_gives_up(tmp_path, monkeypatch):
    save(tmp_path, numbers(0))
    decode, later = manifest.Manifest.decode, iter(range(1, 4))

    def overtaken(text, path):
        save(tmp_path, numbers(next(later)), overwrite=True)
        return decode(text, path)

    monkeypatch.setattr(manifest.Manifest, "decode", overtaken)
    monkeypatch.setattr(storage.folder, "_LOADS", 3)
    with pytest.raises(StorageError, match="saved again during each of 3 attempts"):
        load(tmp_path)


def test_more_bundles_than_a_process_may_open_files(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 30, limits[1]))
    try:
        save(tmp_path, *[storage.spill(tmp_path, numbers(i)) for i in range(100)])
        arrays = [bundle["a"] for bundle in load(tmp_path)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [array[0] for array in arrays] == list(range(100))


def test_spill_leaves_nothing_behind(tmp_path):
    bundle = storage.spill(tmp_path / "not" / "yet", numbers(7))
    assert os.listdir(tmp_path) == [] and bundle["a"][0] == 7
    save(tmp_path / "not" / "yet", bundle, overwrite=False)
    assert load(tmp_path / "not" / "yet")[0]["a"][0] == bundle["a"][0] == 7


def test_append_only_states_are_independent(rng):
    states = [(AppendOnlyArray.of(np.empty((0, 2))), np.empty((0, 2)))]
    for _ in range(200):
        growing, expected = states[rng.integers(max(0, len(states) - 3), len(states))]
        rows = rng.random((rng.integers(4), 2))
        if rng.random() < 0.2:
            growing = pickle.loads(pickle.dumps(growing))
        if rng.random() < 0.2:
            [growing.bundles, lambda growing=growing: growing.array][rng.integers(2)]()
        states.append((growing.append(rows), np.concatenate([expected, rows])))
    for growing, expected in states:
        assert len(growing) == len(expected) and len(growing.bundles()) <= 5
        np.testing.assert_array_equal(growing.array, expected)
        np.testing.assert_array_equal(AppendOnlyArray(growing.bundles()).array, expected)


def test_appending_keeps_the_bundles_that_did_not_change():
    growing = AppendOnlyArray.of(np.arange(1000))
    first, second = growing.append(np.arange(3)).append(np.arange(3)).bundles()
    assert first is growing.bundles()[0] and second.shape("rows") == (6,)


def test_appending_to_a_saved_array_does_not_read_it(tmp_path):
    seen = {}
    save(tmp_path, *AppendOnlyArray.of(np.arange(1000)).bundles())
    flip(*data_files(tmp_path))
    save(tmp_path, *AppendOnlyArray(load(tmp_path, seen)).append(np.arange(3)).bundles(), seen=seen)
    assert len(AppendOnlyArray(load(tmp_path))) == 1003


def test_an_array_that_was_never_saved_is_one_chunk():
    growing = AppendOnlyArray.of(np.arange(0))
    for size in range(100, 0, -1):
        growing = growing.append(np.arange(size))
    (chunk,) = growing.bundles()
    assert chunk["rows"].tolist() == [row for size in range(100, 0, -1) for row in range(size)]


def test_a_file_in_use_is_replaced_at_a_later_attempt(tmp_path, monkeypatch):
    """As on Windows, while another process loads."""
    save(tmp_path, numbers(0))
    replace, refusals = os.replace, [PermissionError()] * 2

    def busy(source, target):
        if Path(target).name == "manifest.json" and refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", busy)
    monkeypatch.setattr(storage.folder, "_PAUSES", [0, 0])
    save(tmp_path, numbers(1), overwrite=True)
    assert load(tmp_path)[0]["a"][0] == 1 and not refusals


def test_an_old_file_that_cannot_be_removed_is_named_and_removed_later(tmp_path, monkeypatch):
    """As on Windows, while it is mapped."""
    save(tmp_path, numbers(0))
    (old,), unlink = data_files(tmp_path), Path.unlink

    def mapped(file, missing_ok=False):
        if file == old:
            raise PermissionError(13, "in use", str(file))
        unlink(file, missing_ok)

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match=f"deleted items.*{old.name}"):
        patch.setattr(Path, "unlink", mapped)
        save(tmp_path, numbers(1), overwrite=True)
    save(tmp_path, numbers(1), overwrite=True)
    assert not old.exists() and load(tmp_path)[0]["a"][0] == 1
