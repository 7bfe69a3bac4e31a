"""Filters, chosen columns, duplicates, matrices and pictures from the command."""

import csv
import io
import json
from pathlib import Path

import made_up
import numpy as np
import pytest
from user_files import write

import tswindex as tw
from tswindex.base import threads

POSTS = """id,text,topic,year
a,cat dog,pets,2019
b,rain storm,weather,2021
c,dog cat,=pets,2021
d,kitten dog,pets,999
e,storm rain,,2022
"""


@pytest.fixture
def posts(run):
    write("posts.csv", POSTS)
    run("build idx posts.csv --vectors vectors.txt")


def ids(answers):
    return sorted(hit["id"] for hit in answers[0]["hits"])


def rows(text):
    return list(csv.reader(io.StringIO(text)))


def test_where(posts, run, ask):
    assert ids(ask("cat --where topic=pets")) == ["a", "d"]
    assert ids(ask("cat --where year>=2020 --where topic!=weather --exact")) == ["c", "e"]
    assert ids(ask("cat --where", '{"$or": [{"year": 999}, {"topic": "weather"}]}')) == ["b", "d"]
    assert ids([json.loads(run("search idx cat --where year=2019 --output jsonl").out)]) == ["a"]
    assert run("query idx cat --where year=1").err == ""
    for text, message in ("topik=a", "some have 'topic'"), ("year=>3", "is not like"), ("{x", "not JSON"):
        result = run("query idx cat --output csv --where", text, status=1)
        assert message in result.err and not result.out


def test_neighbors_and_chosen_columns(posts, run):
    header, first = rows(run("query idx --neighbors a -k 1 --show topic,year --output csv").out)
    assert (header[-2:], first[2], first[-2:]) == (["topic", "year"], "c", ["'=pets", "2021"])
    _, heading, line = run("query idx --neighbors a -k 1 --show year").out.splitlines()
    assert (heading.split(), line.split()) == (
        ["#", "TSW", "id", "year"],
        ["1", "0", "c", "2021", "dog", "cat"],
    )
    assert "no item has the field 'yaer'" in run("query idx cat --show yaer", status=1).err


def test_set_metadata_keeps_a_file_in_sync(run, ask):
    write("folder/one.txt", "cat")
    write("folder/two.txt", "rain")
    run("sync idx folder --vectors vectors.txt")
    run("set-metadata idx stars=5 note=good --id folder/one.txt")
    run("set-metadata idx note= seen=true --where stars>4")
    assert ask("cat --where seen=true")[0]["hits"][0]["metadata"] == {
        "snippet": "cat",
        "stars": 5,
        "seen": True,
    }
    index = tw.Index.load("idx")
    index.set_metadata(["folder/two.txt"], [{"stars": 1}])
    index.save("idx")
    Path("folder/two.txt").unlink()
    run("sync idx folder")
    assert tw.Index.load("idx").ids == ["folder/one.txt"]
    assert "choose the items" in run("set-metadata idx a=1", status=1).err


def test_duplicates(posts, run):
    result = run("duplicates idx --radius 0 --output csv --show topic")
    assert rows(result.out)[1:] == [
        ["1", "a", "pets"],
        ["1", "c", "'=pets"],
        ["2", "b", "weather"],
        ["2", "e", ""],
    ]
    assert "Found 2 groups of 4 items in all" in result.err
    pairs = run("duplicates idx --radius 0.1 --exact --pairs --where topic=pets --output jsonl").out
    distance = tw.Index.load("idx").space.wasserstein("cat dog", "kitten dog")
    assert json.loads(pairs) == {"a": "a", "b": "d", "distance": pytest.approx(distance)}
    assert json.loads(run("duplicates idx --radius 9 --output jsonl").out)["ids"] == list("abcde")
    assert run("duplicates idx --radius 0 --pairs").out.split()[:9] == [
        "TSW",
        "id",
        "0",
        "a",
        "cat",
        "dog",
        "c",
        "dog",
        "cat",
    ]
    assert run("duplicates idx --radius 0 --where year=999").out == ""


def test_matrix(posts, run):
    skbio, index = pytest.importorskip("skbio"), tw.Index.load("idx")
    found = skbio.DistanceMatrix.read(io.StringIO(run("matrix idx").out))
    assert found.ids == tuple("abcde") and (found.data == index.pairwise()).all()
    assert run("matrix idx m.npy --order 2 --where topic=pets").out.split() == ["a", "d"]
    assert np.load("m.npy")[0, 1] == pytest.approx(index.space.wasserstein(index["a"], index["d"], order=2))
    run("matrix idx m.csv")
    assert rows(Path("m.csv").read_text())[0] == ["", *"abcde"]
    assert "needs a new file" in run("matrix idx m.csv", status=1).err


def test_labels_of_a_matrix_stay_text_and_apart(run):
    skbio, index = pytest.importorskip("skbio"), tw.Index(tw.PointClouds())
    index.insert([[[n]] for n in range(5)], ids=["#x", "a\tb", "=1", "", 7])
    index.save("idx")
    found = skbio.DistanceMatrix.read(io.StringIO(run("matrix idx").out))
    assert found.ids == ("'#x", "a\\tb", "'=1", "'", "7")
    index.insert([[[0]]], ids=["7"])
    index.save("idx")
    assert "both be labelled '7'" in run("matrix idx", status=1).err


@pytest.mark.parametrize("name", ["diagrams", "clouds", "histograms"])
def test_a_query_is_drawn_beside_its_hits(name, run, rng):
    made_up.index(name, 30, rng).save("idx")
    run("query idx --neighbors 3 -k 2 --plot hits.svg")
    picture = Path("hits.svg").read_text()
    assert "Query: 3" in picture and picture.count("(TSW ") == 2
    assert "exactly one" in run("query idx --id 1 --id 2 --plot more.png", status=1).err


def test_documents_are_not_drawn(posts, run):
    assert "and not documents" in run("query idx cat --plot a.png", status=1).err


def test_threads(posts, run, monkeypatch):
    sizes, make = [], threads._Pool.__init__
    monkeypatch.setattr(
        threads._Pool, "__init__", lambda self, size: (sizes.append(size), make(self, size))[1]
    )
    for count in 1, 3:
        sizes.clear()
        run(f"query idx cat dog rain --no-progress --threads {count}")
        assert max(sizes) == count
