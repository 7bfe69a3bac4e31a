"""pandas, polars and pyarrow behave alike, and the columns of their frames are matched by name."""

import datetime
import gzip
import io
import pickle

import biom
import made_up
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skbio

import tswindex as tw

NEWICK = "((A:1,B:2):3,C:4);"
DOCUMENTS = tw.Documents({"cat": (1, 0), "dog": (0, 1)})


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "pyarrow"])
def frame(request):
    return request.param


def test_columns_as_texts_ids_and_metadata(frame):
    day = datetime.datetime(2024, 5, 1, 9, 30)
    table = frame({"id": ["a", "b", "c"], "text": ["cat", None, "dog"]})
    metadata = frame({"day": [day, day, None], "size": [None, 2.5, 3.5], "tag": ["x", "y", None]})
    index = tw.Index(DOCUMENTS)
    assert index.insert(table["text"], table["id"], metadata, on_empty="skip") == ["a", None, "c"]
    assert index.metadata("a") == {"day": "2024-05-01T09:30:00", "size": None, "tag": "x"}
    assert index.metadata("c") == {"day": None, "size": 3.5, "tag": None}
    assert index.query(table["text"][0], only=table["id"]).ids == ["a", "c"]
    index.delete(table["id"][:1])
    assert index.ids == ["c"]


def test_the_records_of_pandas_with_dates_and_missing_values():
    table = pd.DataFrame({"day": pd.to_datetime(["2024-05-01", None]), "n": pd.array([None, 2], "Int64")})
    index = tw.Index(DOCUMENTS)
    index.insert(["cat", "dog"], metadata=table.to_dict("records"))
    index.insert(["cat"], metadata=[[pd.NA, datetime.date(2024, 5, 1), datetime.timedelta(seconds=90)]])
    assert [index.metadata(id) for id in index] == [
        {"day": "2024-05-01T00:00:00", "n": None},
        {"day": None, "n": 2},
        [None, "2024-05-01", "PT90S"],
    ]


def test_the_coordinates_of_clouds_are_matched_by_name(frame, tmp_path):
    cloud, swapped = frame({"CD3": [0, 1], "CD4": [5, 6]}), frame({"cd4": [5, 6], "cd3": [0, 1]})
    assert tw.PointClouds().wasserstein(cloud, swapped) == 0
    index = tw.Index(tw.PointClouds())
    index.insert([np.array([[0, 5], [1, 6]])])
    index.insert([cloud])
    index.save(tmp_path)
    index = tw.Index.load(tmp_path)
    assert index.info()["names"] == ["CD3", "CD4"]
    assert index.query(tw.Measure(swapped, [1, 1])).distances.tolist() == [0, 0]
    for columns, message in [
        ({"CD3": [0], "CD8": [1]}, "has 'CD8' and lacks 'CD4'"),
        ({"CD3": [0], "CD4-": [1]}, "has 'CD4-'"),
        ({"index": [0], "CD3": [0], "CD4": [1]}, "'index' seems to number the rows"),
        ({"CD3": [0], "CD4": ["high"]}, "'CD4' holds 'high'"),
    ]:
        with pytest.raises(tw.ItemError, match=message):
            index.insert([frame(columns)])


def test_the_bins_of_histograms_are_matched_by_name(frame):
    index = tw.Index(tw.Histograms([0, 1, 5]))
    index.insert(frame({"low": [1], "mid": [3], "high": [0]}))
    swapped = frame({"high": [0], "low": [1], "mid": [3]})
    index.insert(swapped)
    index = pickle.loads(pickle.dumps(index))
    for query in (
        swapped,
        pd.Series({"mid": 3, "high": 0, "low": 1}),
        pd.Series({1: 3, 2: 0, 0: 1}),
        [1, 3, 0],
    ):
        assert index.query(query).distances.tolist() == [0, 0]
    with pytest.raises(tw.ItemError, match="lacks 'high'"):
        index.query_many(frame({"low": [1], "mid": [3], "top": [0]}))


@pytest.mark.parametrize(
    ("space", "items"),
    [
        (tw.PointClouds(), [[[0.0, 1.0], [2.0, 3.0]], [[4.0, 5.0]]]),
        (tw.Diagrams(), [[[0.0, 1.0], [2.0, 3.0]], [[4.0, 5.0]]]),
        (tw.Histograms([0, 1]), [[1, 3], [2, 0]]),
        (tw.Phylogeny(NEWICK), [[1, 3, 0], [2, 0, 1]]),
        (DOCUMENTS, [["cat", "dog"], ["dog"]]),
    ],
)
def test_a_column_of_lists_is_a_batch(frame, space, items):
    index = tw.Index(space)
    index.insert(items)
    column, from_arrow = frame({"item": items})["item"], pa.table({"item": items}).to_pandas()["item"]
    for batch in column, from_arrow:
        assert np.diag(index.pairwise(batch, items, distance="wasserstein")).tolist() == [0, 0]
    assert index.query(column[0]).distances[0] == 0


def test_diagrams_and_samples_in_frames(frame):
    assert tw.Diagrams().wasserstein(frame({"death": [3], "birth": [1]}), [[1, 3]]) == 0
    index = tw.Index(tw.Phylogeny(NEWICK))
    index.insert(frame({"C": [3], "A": [1]}))
    assert index[0] == {"A": 0.25, "C": 0.75}
    assert index.query(frame({"C": [3], "B": [0], "A": [1]})).distances.tolist() == [0]


def test_a_stack_of_images_must_have_the_shape_of_the_support(rng):
    images = rng.random((5, 4, 2))
    index = tw.Index(tw.Histograms(np.argwhere(np.ones((4, 2)))))
    index.insert(images)
    assert index[3] == pytest.approx(images[3].ravel() / images[3].sum())
    assert index.query(images[3]).ids[0] == 3
    with pytest.raises(TypeError, match="flatten each item"):
        index.insert(images.transpose(0, 2, 1))


def test_cubical_ripsers_array():
    rows = np.array([[0, 0, np.finfo(float).max, 0, 0, 0, 1, 1, 0], [1, 2, 5, 1, 1, 0, 2, 2, 0]])
    assert tw.Diagrams().wasserstein(rows, [[0, np.inf, 0], [2, 5, 1]]) == 0


def test_a_biom_table_on_a_tree_of_any_form(tmp_path):
    (tmp_path / "tree.nwk.gz").write_bytes(gzip.compress(NEWICK.encode()))
    table = biom.Table(np.array([[1, 0], [1, 1], [0, 3]]), ["A", "B", "C"], ["gut", "soil"])
    for tree in (
        skbio.TreeNode.read(io.StringIO(NEWICK)),
        tmp_path / "tree.nwk.gz",
        "((A[x[y]z]:1,B:2):3,C:4);",
    ):
        index = tw.Index(tw.Phylogeny(tree))
        assert index.insert(table) == ["gut", "soil"]
        assert index.query_many(table)[0].distances.tolist() == [0, 6.25]


def test_negative_lengths_and_unknown_taxa_have_options(tmp_path):
    tree = "((A:-0.00001,B:2):3,C:4);"
    with pytest.raises(ValueError, match="negative_lengths='zero'"):
        tw.Phylogeny(tree)
    with pytest.raises(tw.ItemError, match="unknown_taxa='drop'"):
        tw.Phylogeny(NEWICK).wasserstein({"A": 1, "Z": 1}, {"B": 1})
    index = tw.Index(tw.Phylogeny(tree, negative_lengths="zero", unknown_taxa="drop"))
    index.insert([{"B": 1}])
    index.save(tmp_path)
    with pytest.warns(UserWarning, match="not in the tree: 'Z'"):
        hits = tw.Index.load(tmp_path).query({"A": 1, "Z": 1})
    assert (hits.distances.tolist(), hits.dropped) == ([2], ["Z"])


@pytest.mark.parametrize("options", [{}, {"distance": "wasserstein"}])
def test_empty_queries_can_be_skipped(options, rng):
    index = tw.Index(made_up.space("documents"))
    texts = [" ".join(rng.choice(made_up.WORDS, 4)) for _ in range(60)]
    index.insert(texts)
    queries, radii = [text if rng.random() < 0.7 else "" for text in texts], rng.random(60) * 3
    found = index.query_many(queries, radius=radii, on_empty="skip", **options)
    assert [hits.ids for hits in found] == [
        index.query(query, radius=radius, **options).ids if query else []
        for query, radius in zip(queries, radii, strict=True)
    ]
    with pytest.raises(tw.ItemError, match="no words"):
        index.query_many(queries)
