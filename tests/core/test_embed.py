"""The ℓ1 distance between any two rows of `embed` is TSW, whether or not their items are stored."""

import made_up
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import vstack
from sklearn.compose import ColumnTransformer
from sklearn.metrics.pairwise import manhattan_distances

import tswindex as tw
from tswindex.sklearn import EmbeddingTransformer, KernelTransformer, NystroemTransformer
from tswindex.spaces.documents import wordpiece as pieces


@pytest.mark.parametrize("name", ["documents", "histograms", "clouds", "phylogeny"])
def test_outside_items_in_one_call_or_several(name, rng):
    index, items = made_up.index(name, 3, rng), made_up.items(name, 30, rng)
    for rows in index.embed(items), vstack([index.embed([item]) for item in items]):
        np.testing.assert_allclose(manhattan_distances(rows), index.pairwise(items), atol=1e-12)


def test_words_that_were_never_stored(model, rng):
    texts = [
        "cancer",
        "banana",
        *(" ".join(f"x{n}" for n in rng.integers(9000, size=60)) for _ in range(150)),
    ]
    transformer = EmbeddingTransformer(model).fit(["the cat sleeps", "a dog barks", "rain falls"])
    rows = vstack([transformer.transform(texts[1::2]), transformer.transform(texts[::2])])
    expected = transformer.index_.pairwise(texts[1::2] + texts[::2])
    np.testing.assert_allclose(manhattan_distances(rows), expected, atol=1e-12)
    assert expected[0, 76] > 1 and rows.shape[1] == len(transformer.get_feature_names_out())


def test_so_many_spelt_words_have_a_column_each(model):
    table = pieces.PieceTable(model._table.bundle)
    columns, width = table.columns(f"x{number}y" for number in range(100_000))
    assert len(set(columns)) == 100_000 and table.size <= min(columns) <= max(columns) < width


@pytest.mark.parametrize("trees", [None, "partition"])
def test_homology_dimensions_that_were_never_stored(trees):
    transformer = EmbeddingTransformer(tw.Diagrams(), trees=trees).fit([[(0, 1, 0)], [(0, 3, 0), (1, 2, 0)]])
    new = [[(0, 2, 1)], [(1, 3, 1)], [(0, 2, 31)], [(0, 2, 0)]]
    rows = vstack([transformer.transform([item]) for item in new])
    np.testing.assert_allclose(manhattan_distances(rows), transformer.index_.pairwise(new))


@pytest.mark.parametrize("kind", [NystroemTransformer, KernelTransformer])
def test_a_pandas_output_has_the_index_of_its_input(kind, rng):
    frame = pd.DataFrame({"text": [" ".join(words) for words in made_up.items("documents", 30, rng)]})
    frame = frame.assign(number=range(30)).sample(frac=1, random_state=0)
    both = ColumnTransformer([("tsw", kind(made_up.space("documents")), "text")], remainder="passthrough")
    found = both.set_output(transform="pandas").fit_transform(frame)
    assert found.index.equals(frame.index)
    pd.testing.assert_frame_equal(found, both.transform(frame))
