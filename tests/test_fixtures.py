"""Indexes that were saved in each format still open, and answer as they did."""

import json
from pathlib import Path

import made_up
import pytest

import tswindex as tw
from tswindex.storage.manifest import FORMAT


@pytest.mark.parametrize("name", made_up.SPACES)
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_saved_index_answers_as_it_did(version, name):
    folder = Path(__file__).parent / "fixtures" / f"format-{version}"
    index, record = tw.Index.load(folder / name), json.loads((folder / f"{name}.json").read_text())
    assert index.ids == record["ids"]
    found = made_up.answers(index, record["queries"])
    assert found == [
        [ids, pytest.approx(distances), metadata] for ids, distances, metadata in record["answers"]
    ]
    assert index.insert(record["queries"][:1]) == [100]
    assert 100 in index.query_radius(record["queries"][0], 1e-9).ids
