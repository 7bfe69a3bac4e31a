"""An item past a limit is refused early, and memory follows neither the size of the input nor its order."""

import gzip
import json
import tracemalloc

import made_up
import numpy as np
import pytest

import tswindex as tw
from tswindex.base import limits
from tswindex.base.limits import MAX_CHARACTERS, MAX_WORDS
from tswindex.core import ingestion, segmenting, writer
from tswindex.formats import files
from tswindex.formats.errors import FormatError
from tswindex.formats.items import read_records
from tswindex.formats.records import Layout
from tswindex.spaces.documents import space as documents
from tswindex.storage import spool

SPACE = made_up.space("documents")


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 1000)
    monkeypatch.setattr(limits, "MAX_LINES", 10**4)
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 10**5)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("space", "name", "layout", "start", "repeated"),
    [
        ("documents", "a.txt", {}, "", "word "),
        ("documents", "a.txt", {"format": "file"}, "", "word\n"),
        ("documents", "a.jsonl", {}, '{"text": "', "word "),
        ("documents", "a.json", {}, '[{"text": "', "word "),
        ("documents", "a.csv", {}, "text\n", "word "),
        ("documents", "a.csv", {}, 'text\n"', "word\n"),
        ("histograms", "a.txt", {}, "", "1 "),
        ("clouds", "a.txt", {}, "", "1 2\n"),
        ("clouds", "a.csv", {}, "x,y\n", "1,2\n"),
        ("clouds", "a.csv", {}, "id,x,y\n", "a,1,2\n"),
        ("clouds", "a.json", {}, "[[", "[1,2],\n"),
        ("diagrams", "a.txt", {}, "", "1 2\n"),
    ],
)
def test_a_huge_item_is_refused_before_it_is_read(
    space, name, layout, start, repeated, small_limits, tmp_path
):
    path = tmp_path / f"{name}.gz"
    path.write_bytes(gzip.compress((start + repeated * (10**7 // len(repeated))).encode(), 1))

    def read():
        with pytest.raises(FormatError, match=r"a\.\w+\.gz.*too large for one item; the limit is 10"):
            list(read_records([str(path)], space, Layout(**layout)))

    assert peak_bytes(read) < 5 * 10**6


def test_a_huge_array_is_refused_and_a_huge_stack_is_streamed(small_limits, tmp_path):
    np.savez_compressed(tmp_path / "one.npz", cloud=np.zeros((10**6, 2)))
    with pytest.raises(FormatError, match="array 'cloud': too large for one item"):
        list(read_records([str(tmp_path / "one.npz")], "clouds", Layout()))
    np.savez_compressed(tmp_path / "many.npz", points=np.zeros((10**6, 2)), offsets=np.arange(101) * 10**4)
    records = read_records([str(tmp_path / "many.npz")], "clouds", Layout())
    assert peak_bytes(lambda: all(record.item.shape == (10**4, 2) for record in records)) < 2 * 10**6


@pytest.mark.parametrize("order", "CF")
def test_a_stack_is_read_in_either_order(order, rng, tmp_path):
    stack = rng.random((5, 3, 2))
    np.save(tmp_path / "a.npy", np.asarray(stack, order=order))
    assert np.array_equal(
        [record.item for record in read_records([str(tmp_path / "a.npy")], "clouds", Layout())], stack
    )


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_array_may_be_larger_than_an_item(indent, small_limits, rng, tmp_path):
    items = [
        [[value, np.inf], [-np.inf, 1e-7]] * (number % 40) for number, value in enumerate(rng.random(900))
    ]
    (tmp_path / "a.json").write_text(json.dumps(items, indent=indent))
    assert [record.item for record in read_records([str(tmp_path / "a.json")], "diagrams", Layout())] == items


def test_the_limits_of_a_document():
    index = tw.Index(SPACE)
    with pytest.raises(tw.ItemError, match="item 1: it has 32,000,001 characters; the limit is 32,000,000"):
        index.insert(["w1", " " * (MAX_CHARACTERS + 1)])
    words = [f"w{number}" for number in range(MAX_WORDS + 1)]
    for item in words, " ".join(words):
        with pytest.raises(tw.ItemError, match="distinct words or more; the limit is 200,000"):
            index.query(item)


@pytest.mark.parametrize("between", [" ", ",", "\n", "退", " the. "])
@pytest.mark.filterwarnings("ignore::tswindex.MissingVectorsWarning")
def test_a_long_text_has_the_words_of_a_short_one(between, rng):
    space = tw.Documents(dict(zip(made_up.WORDS, np.eye(60), strict=True)), weights={"w1": 3})
    text = between.join(rng.choice(made_up.WORDS, 80_000))
    index = tw.Index(space)
    index.insert([text, space.tokens(text)])
    assert len(text) > 3 * documents.LONG and index[0] == index[1]


@pytest.mark.parametrize("part", ["text", "metadata"])
def test_the_memory_of_a_build_does_not_grow_with_its_input(part, monkeypatch, tmp_path):
    monkeypatch.setattr(ingestion, "CHUNK_VOLUME", 2**16)
    monkeypatch.setattr(writer, "FIT_BYTES", 2**16)
    monkeypatch.setattr(segmenting, "SEGMENT_BYTES", 2**17)
    monkeypatch.setattr(segmenting, "SPILLED", 0)
    long = " ".join(made_up.WORDS * 40)

    def build(count):
        """Short items come first, so that they mislead the plan of a segment."""
        texts = ("w1" if number < 50 or part != "text" else f"{long} {number}" for number in range(count))
        notes = ({"body": long * (number >= 50 and part != "text")} for number in range(count))
        tw.Index(SPACE, spill=tmp_path).insert(texts, metadata=notes, threads=1)

    build(900)  # loads the kernels
    assert peak_bytes(lambda: build(900)) - peak_bytes(lambda: build(400)) < 500 * len(long) / 10


def test_the_vectors_of_new_words_are_spooled(monkeypatch, rng, tmp_path):
    monkeypatch.setattr(ingestion, "CHUNK_VOLUME", 2**12)
    monkeypatch.setattr(writer, "FIT_BYTES", 2**12)
    monkeypatch.setattr(spool, "_LEAST", 2**16)
    words, vectors = [f"w{number}" for number in range(20_000)], rng.normal(size=(20_000, 400))
    space = tw.Documents(dict(zip(words, vectors, strict=True)), normalize=False)
    items = [words[start : start + 50] for start in range(0, len(words), 50)]
    tw.Index(space).insert(items[:60])
    index = tw.Index(space, spill=tmp_path)
    assert peak_bytes(lambda: index.insert(items)) < vectors.nbytes / 4
    index.save(tmp_path)
    hits = tw.Index.load(tmp_path).query(["w19999"], 1, only=[0], distance="wasserstein")
    assert hits.distances[0] == pytest.approx(np.linalg.norm(vectors[:50] - vectors[-1], axis=1).mean())


@pytest.mark.parametrize("between", [",", ",\n  "])
def test_a_fault_late_in_a_json_array_is_placed_as_json_would(between, small_limits, tmp_path):
    text = "[" + between.join(['{"text": "a"}'] * 20_000) + ",]"
    (tmp_path / "a.json").write_text(text)
    line, column = text.count("\n") + 1, len(text.rpartition("\n")[2])
    with pytest.raises(FormatError, match=rf"line {line}: not JSON \(Expecting value, column {column}\)"):
        list(read_records([str(tmp_path / "a.json")], "documents", Layout()))
