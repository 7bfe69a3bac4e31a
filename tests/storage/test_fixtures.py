"""Indexes that were saved in each format still open, and answer as they did."""

import json
import shutil
from pathlib import Path

import made_up
import pytest

import tswindex as tw
from tswindex.core import snapshot
from tswindex.storage.manifest import FORMAT

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAVED = sorted(FIXTURES.glob("format-*/*.json"))


def label(path):
    return f"{path.parent.name}/{path.stem}"


def test_each_format_has_each_space():
    expected = {f"format-{version}/{name}" for version in range(1, FORMAT + 1) for name in made_up.SPACES}
    assert expected <= {*map(label, SAVED)}


@pytest.mark.parametrize("path", SAVED, ids=label)
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_saved_index_answers_as_it_did(path, saved_again, tmp_path):
    index, record = tw.Index.load(path.with_suffix("")), json.loads(path.read_text())
    if saved_again:
        index.save(tmp_path)
        index = tw.Index.load(tmp_path)
    assert index.ids == record["ids"]
    found = made_up.answers(index, record["queries"])
    assert found == [
        [ids, pytest.approx(distances), metadata] for ids, distances, metadata in record["answers"]
    ]
    assert index.insert(record["queries"][:1]) == [100]
    assert 100 in index.query_radius(record["queries"][0], 1e-9).ids


@pytest.mark.parametrize("path", SAVED, ids=label)
def test_erasure_keeps_the_distances_of_a_saved_index(path, tmp_path):
    shutil.copytree(path.with_suffix(""), tmp_path / "index")
    index = tw.Index.load(tmp_path / "index")
    ids, before = index.ids, index.pairwise()
    index.compact()
    index.save(tmp_path / "index")
    index = tw.Index.load(tmp_path / "index")
    assert index.ids == ids and index.pairwise() == pytest.approx(before, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize(
    ("frozen", "fitted", "added", "held", "next_id", "fixed", "sampled"),
    [
        (False, 20, 2, 22, 22, False, False),
        (True, 5000, 10, 5010, 0, False, False),
        (True, 5000, 9000, 3000, 14000, False, False),
        (True, 5000, 9000, 9000, 9000, True, True),
        (True, 200, 0, 0, 0, True, True),
        (True, 200, 10, 210, 210, True, False),
    ],
)
def test_format_1_tells_of_fit_by_its_counts(frozen, fitted, added, held, next_id, fixed, sampled):
    header = {"frozen": frozen, "fitted": fitted, "added": added, "next_id": next_id}
    found = snapshot._from_format_1(header | {"segments": [{"count": held}]})
    assert (found["fixed"], found["sampled"]) == (fixed, sampled)
