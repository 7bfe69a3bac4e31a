"""Damaged files give errors, and deleted content leaves the disk."""

import copy
import signal

import forks
import made_up
import numpy as np
import pytest

import tswindex as tw
from tswindex import storage
from tswindex.core import snapshot
from tswindex.storage import Bundle

KINDS = [(name, "auto", None) for name in made_up.SPACES]
KINDS += [("clouds", backend, None) for backend in made_up.BACKENDS[3:]]
KINDS += [("clouds", "auto", trees) for trees in ("farthest-point", "partition", "single-linkage")]


def saved(name, backend, trees, path, rng):
    index = made_up.index(name, 40, rng, backend=backend, trees=trees)
    index.insert(made_up.items(name, 2, rng))
    index.delete([3, 17])
    index.save(path)
    return index


def exercise(index, queries):
    """Read all that an index holds."""
    found = [made_up.answers(index, queries), index.ids, index.info()]
    if isinstance(index.space, tw.Documents):
        found += [(hits.ids, hits.matches) for hits in index.search_many(queries, explain=True, threads=1)]
    index.insert(queries * 8, threads=1)
    index.compact()
    return [*found, made_up.answers(index, queries)]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_damage_to_any_file_gives_an_error_and_never_a_wrong_answer(kind, tmp_path, rng):
    queries = made_up.items(kind[0], 2, rng)
    expected = exercise(saved(*kind, tmp_path, rng), queries)
    for file in [*tmp_path.glob("*.arrays"), tmp_path / "manifest.json"]:
        sound = file.read_bytes()
        file.unlink()
        with pytest.raises(tw.StorageError, match=r"missing|no manifest"):
            tw.Index.load(tmp_path)
        for content in {sound[: len(sound) // 2], b"", sound + b"\0", b"PK\3\4 a foreign file"} - {sound}:
            file.write_bytes(content)
            with pytest.raises(tw.StorageError, match=r"cut short|damaged"):
                tw.Index.load(tmp_path)
        for place in range(0, len(sound), 64 * (len(sound) // 256 + 1)):  # never padding
            file.write_bytes(sound[:place] + bytes([sound[place] ^ 16]) + sound[place + 1 :])
            try:
                found = exercise(tw.Index.load(tmp_path), queries)
            except tw.StorageError as error:
                assert file.name in str(error)
            else:
                assert found == expected  # nothing needed that array
        file.write_bytes(sound)


def unsound_arrays(array):
    yield "shorter", array[:-1] if array.ndim else array[None]
    yield "empty", array[:0] if array.ndim else array[None][:0]
    yield "of another type", np.zeros(array.shape, np.int16)
    if array.ndim > 1:
        yield "narrower", array[..., :-1].copy()
    if array.size and array.dtype.kind in "iuf":
        floats = array.dtype.kind == "f"
        for value in (
            [np.nan, -np.inf] if floats else [np.iinfo(array.dtype).max // 2, np.iinfo(array.dtype).min]
        ):
            for place in array.size // 2, -1:
                changed = array.copy()
                changed.flat[place] = value
                yield f"with {value} at {place}", changed


def unsound_headers(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            for label, changed in unsound_headers(value[key], (*path, key)):
                whole = copy.copy(value)
                whole[key] = changed
                yield label, whole
    if path:
        yield from ((f"{path} = {other!r}", other) for other in (None, -1, 7, "x", []))


def unsound_indexes(header, parts):
    for label, changed in unsound_headers(header):
        yield label, changed, parts
    for part, bundles in parts.items():
        yield f"no {part}", header, {**parts, part: []}
        for name, array in bundles[0].items() if bundles else ():
            for label, changed in unsound_arrays(array):
                first = Bundle({**bundles[0], name: changed})
                yield f"{part}.{name} {label}", header, {**parts, part: [first, *bundles[1:]]}


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_numbers_out_of_range_never_crash_though_their_checksums_hold(kind, tmp_path, rng):
    """The only error allowed is a `StorageError`, or a query's refusal by a space that has changed."""
    queries, log = made_up.items(kind[0], 2, rng), tmp_path / "log"
    saved(*kind, tmp_path / "index", rng)
    exercise(tw.Index.load(tmp_path / "index"), queries)
    cases = list(unsound_indexes(*storage.load(tmp_path / "index", {})))

    def attempt(start):
        with log.open("a", buffering=1) as lines:
            for label, header, parts in cases[start:]:
                signal.alarm(30)
                lines.write(f"\n{label}\t")
                try:
                    with np.errstate(all="ignore"):
                        exercise(
                            tw.Index.__new__(tw.Index)._open(snapshot.deserialise(header, parts), None, {}),
                            queries,
                        )
                except (tw.StorageError, tw.ItemError):
                    pass
                except Exception as error:
                    lines.write(f"{error!r:.100}".replace("\n", " "))

    log.write_text("")
    while status := forks.run(attempt, log.read_text().count("\n")):
        log.write_text(f"{log.read_text()}ended with {status}")
    faults = [line for line in log.read_text().splitlines() if line and not line.endswith("\t")]
    assert faults == []


def bytes_on_disk(path):
    return b"".join(file.read_bytes() for file in path.iterdir())


@pytest.mark.parametrize("backend", made_up.BACKENDS)
def test_deleted_items_leave_the_disk_at_compaction(backend, tmp_path, rng):
    index = made_up.index("clouds", 30, rng, backend=backend)
    secret = 1.23456789
    index.insert([[[secret, 1]]], ["secret-id"], ["secret-note"])
    index.insert(made_up.items("clouds", 300, rng))
    index.save(tmp_path)
    before, traces = bytes_on_disk(tmp_path), [b"secret-id", b"secret-note", np.float64(secret).tobytes()]
    assert all(trace in before for trace in traces)
    index = tw.Index.load(tmp_path)
    index.delete(index.ids[30:])
    index.compact()
    index.save(tmp_path)
    after = bytes_on_disk(tmp_path)
    assert not any(trace in after for trace in traces) and len(after) < len(before) / 2


@pytest.mark.parametrize("trees", [None, "farthest-point"])
def test_words_that_only_deleted_items_used_leave_the_disk(model, trees, tmp_path):
    index = tw.Index(model, trees=trees)
    index.insert(["refund my order", "patient zyxwvutsky called", "cannot log in"])
    index.insert(["qponmlkson called"])
    index.save(tmp_path)
    traces = [b"zyxwvutsky", b"qponmlkson"]
    assert all(trace in bytes_on_disk(tmp_path) for trace in traces)
    index = tw.Index.load(tmp_path)
    index.delete([1, 3])
    index.compact()
    index.save(tmp_path)
    assert [trace[:10] for trace in traces if trace in bytes_on_disk(tmp_path)] == []
    assert tw.Index.load(tmp_path).query("refund").ids == [0, 2]


@pytest.mark.parametrize("name", made_up.SPACES)
def test_saving_one_more_item_writes_little(name, tmp_path, rng):
    made_up.index(name, 4200, rng).save(tmp_path)
    before = {file.stat().st_ino: file.stat().st_size for file in tmp_path.glob("*.arrays")}
    index = tw.Index.load(tmp_path)
    index.insert(made_up.items(name, 1, rng))
    index.delete([5])
    index.save(tmp_path)
    written = [file.stat().st_size for file in tmp_path.glob("*.arrays") if file.stat().st_ino not in before]
    assert 0 < sum(written) < sum(before.values()) / 50
