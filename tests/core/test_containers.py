"""Items and batches in the containers of numpy, scipy and pandas."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tswindex as tw

DOCUMENTS = tw.Documents({"cat": (1, 0), "dog": (0, 1), "text": (1, 1)})
HISTOGRAMS = tw.Histograms([0, 1, 2])
PHYLOGENY = tw.Phylogeny("((A:1,B:2):3,C:4);")
COUNTS = np.array([[1, 0, 3], [0, 3, 1]])


def stored(space, items):
    index = tw.Index(space)
    return [index[id] for id in index.insert(items)]


@pytest.mark.parametrize("space", [DOCUMENTS, tw.PointClouds(), tw.Diagrams()])
def test_the_names_of_columns_are_never_read_as_items(space):
    with pytest.raises(TypeError, match="data frame"):
        stored(space, pd.DataFrame({"text": ["cat", "dog"]}))


def test_documents_in_containers():
    texts, weights = ["cat dog", "dog"], [{"cat": 0.5, "dog": 0.5}, {"dog": 1}]
    for batch in (
        pd.Series(texts, index=[7, 3]),
        np.array(texts),
        [np.array(["cat", "dog"]), pd.Series(["dog"])],
        [pd.Series([1, 2, 1], index=["cat", "dog", "cat"]), {"dog": 5}],
    ):
        assert stored(DOCUMENTS, batch) == weights
    with pytest.raises(TypeError, match="data frame"):
        tw.idf(pd.DataFrame({"text": texts}))
    with pytest.raises(TypeError, match="put it in a list"):
        stored(DOCUMENTS, np.array("cat"))
    with pytest.raises(tw.ItemError, match="not a string"):
        stored(DOCUMENTS, [pd.DataFrame({"text": texts})])


@pytest.mark.parametrize(
    "batch",
    [
        pd.Series(list(COUNTS)),
        pd.Series(list(COUNTS)).to_numpy(),
        pd.DataFrame(COUNTS, columns=list("ABC")).astype("Int64"),
        np.ma.array(COUNTS),
        np.asfortranarray(COUNTS, ">f4"),
        [scipy.sparse.dok_array(row[None]) for row in COUNTS],
        *(scipy.sparse.coo_matrix(COUNTS).asformat(name) for name in ("csc", "lil", "dok", "dia", "bsr")),
    ],
)
def test_rows_of_weights_in_containers(batch):
    assert np.array_equal(stored(HISTOGRAMS, batch), COUNTS / 4)
    assert stored(PHYLOGENY, batch) == [{"A": 0.25, "C": 0.75}, {"B": 0.75, "C": 0.25}]


def test_counts_of_a_repeated_taxon_add_up():
    frame = pd.DataFrame([[1, 2, 1]], columns=list("CAC"))
    for batch in frame, [frame.iloc[0]], pd.Series([{"A": 1, "C": 1}]):
        assert stored(PHYLOGENY, batch) == [{"A": 0.5, "C": 0.5}]


def test_columns_of_a_diagram_are_read_by_name():
    frame = pd.DataFrame({"Dimension": [0, 1], "death": [3, 4], "birth": [1, 2]})
    assert stored(tw.Diagrams(), [frame])[0].tolist() == [[1, 3, 0], [2, 4, 1]]
    assert stored(tw.Diagrams(), [pd.DataFrame([[1, 3]])])[0].tolist() == [[1, 3]]
    assert stored(tw.Diagrams(), [frame.rename(columns={"Dimension": "homology_dim"})])[0][1, 2] == 1
    with pytest.raises(tw.ItemError, match="'sample'"):
        stored(tw.Diagrams(), [frame.rename(columns={"Dimension": "sample"})])


@pytest.mark.parametrize("space", [HISTOGRAMS, PHYLOGENY, tw.PointClouds(), tw.Diagrams()])
def test_masked_values_are_never_read(space):
    rows = np.ma.array([[0, 1, 0], [0, 2, 1]], mask=[[0, 0, 0], [0, 1, 0]])
    with pytest.raises(tw.ItemError, match=r"item 1: .* masked"):
        stored(space, rows if space in (HISTOGRAMS, PHYLOGENY) else rows[:, None])
