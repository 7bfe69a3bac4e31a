import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.exceptions import NotFittedError
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import estimator_checks_generator

import tswindex as tw
from tswindex.sklearn import (
    EmbeddingTransformer,
    KernelTransformer,
    NeighborsTransformer,
    NystroemTransformer,
)

TRANSFORMERS = [EmbeddingTransformer, KernelTransformer, NeighborsTransformer, NystroemTransformer]
LABELS = np.arange(60) % 3


@pytest.fixture
def diagrams(rng):
    return [rng.random((4, 2)) + np.array([0, 2 + 3 * label]) for label in LABELS]


@pytest.fixture
def corpus(rng):
    """A space, and strings whose words are near those of their class."""
    vectors = {f"w{i}": np.eye(5)[i % 3] + 0.1 * rng.normal(size=5) for i in range(300)}
    return tw.Documents(vectors), [
        " ".join(f"w{3 * i + c}" for i in rng.integers(100, size=5)) for c in LABELS
    ]


def dense(matrix):
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@pytest.mark.parametrize(
    ("transformer", "classifier", "grid"),
    [
        (EmbeddingTransformer, KNeighborsClassifier(metric="manhattan"), {"seed": [0, 1]}),
        (KernelTransformer, SVC(kernel="precomputed"), {"quantile": [0.2, 0.5]}),
        (
            NeighborsTransformer,
            KNeighborsClassifier(metric="precomputed"),
            {"distance": ["tsw", "wasserstein"]},
        ),
        (NystroemTransformer, LinearSVC(), {"n_components": [15, 500]}),
    ],
)
def test_grid_search_over_a_pipeline(corpus, transformer, classifier, grid):
    space, texts = corpus
    grid = {f"{transformer.__name__.lower()}__{name}": values for name, values in grid.items()}
    search = GridSearchCV(make_pipeline(transformer(space), classifier), grid, cv=2, error_score="raise")
    search.fit(pd.Series(texts[:42], index=range(100, 142)), LABELS[:42])
    assert search.score(texts[42:], LABELS[42:]) == 1


def test_worker_processes_give_the_same_scores(corpus):
    space, texts = corpus
    model = make_pipeline(KernelTransformer(space, n_jobs=-1), SVC(kernel="precomputed"))
    assert cross_val_score(model, texts, LABELS, cv=2, n_jobs=2, error_score="raise").tolist() == [1, 1]


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_transform_learns_nothing_and_survives_pickling(corpus, transformer):
    space, texts = corpus
    model = transformer(space)
    with pytest.raises(NotFittedError):
        model.transform(texts)
    training = dense(model.fit_transform(iter(texts[:30])))
    together = dense(model.transform(texts[30:]))
    assert together.shape == (30, len(model.get_feature_names_out()))
    np.testing.assert_allclose(dense(model.transform(texts[45:46])), together[15:16], atol=1e-9)
    np.testing.assert_allclose(dense(model.transform(texts[:30])), training, atol=1e-9)
    np.testing.assert_array_equal(dense(pickle.loads(pickle.dumps(model)).transform(texts[30:])), together)
    assert clone(model).space is space


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_sparse_histograms_equal_dense_ones(rng, transformer):
    model, weights = transformer(tw.Histograms(rng.random((9, 2)))), rng.random((20, 9))
    if transformer is NystroemTransformer:
        model.set_params(n_components=8)
    expected = dense(model.fit_transform(weights))
    np.testing.assert_allclose(dense(model.fit_transform(csr_array(weights))), expected, atol=1e-9)


@pytest.mark.parametrize("trees", [None, "partition"])
def test_embedding_keeps_its_width_for_a_new_homology_dimension(trees):
    training, new = [[(0, 1, 0)], [(0, 3, 0), (1, 2, 0)]], [[(0, 2, 0), (1, 5, 1)]]
    model = EmbeddingTransformer(tw.Diagrams(), trees=trees)
    distances = cdist(dense(model.fit_transform(training)), dense(model.transform(new)), "cityblock")
    np.testing.assert_allclose(distances, model.index_.pairwise(None, new))
    with pytest.raises(ValueError, match="infinite="):
        model.transform([[(0, np.inf, 0)]])


def test_precomputed_distances_give_the_same_kernel(diagrams):
    direct = KernelTransformer(tw.Diagrams(), quantile=0.2).fit(diagrams[:40])
    distances = direct.index_.pairwise(diagrams)
    given = KernelTransformer("precomputed", quantile=0.2).fit(distances[:40, :40])
    assert direct.t_ == pytest.approx(1 / np.quantile(distances[:40, :40][~np.eye(40, dtype=bool)], 0.2))
    np.testing.assert_allclose(given.transform(distances[40:, :40]), direct.transform(diagrams[40:]))
    assert cross_val_score(make_pipeline(given, SVC(kernel="precomputed")), distances, LABELS).min() == 1


def test_nystroem_with_every_item_as_a_landmark_is_the_kernel(diagrams):
    diagrams += diagrams[:5]
    features = NystroemTransformer(tw.Diagrams(), t=0.3).fit_transform(diagrams)
    kernel = KernelTransformer(tw.Diagrams(), t=0.3).fit_transform(diagrams)
    np.testing.assert_allclose(features @ features.T, kernel, atol=1e-8)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("distance", ["tsw", "wasserstein"])
def test_neighbours_equal_those_of_scikit_learn(diagrams, mode, distance):
    model = NeighborsTransformer(tw.Diagrams(), n_neighbors=4, mode=mode, distance=distance)
    graph = model.fit(diagrams[:40]).transform(diagrams)
    distances = model.index_.pairwise(diagrams, diagrams[:40], distance=distance)
    oracle = KNeighborsTransformer(n_neighbors=4, mode=mode, metric="precomputed").fit(distances[:40])
    expected = oracle.transform(distances)
    assert graph.shape == expected.shape
    assert graph.indptr.tolist() == expected.indptr.tolist()
    assert graph.indices.tolist() == expected.indices.tolist()
    np.testing.assert_allclose(graph.data, expected.data)


def test_clustering_and_maps_run_on_the_graph(diagrams):
    neighbours = NeighborsTransformer(tw.Diagrams(), n_neighbors=17, distance="wasserstein")
    clusters = make_pipeline(neighbours, DBSCAN(eps=3, metric="precomputed")).fit_predict(diagrams)
    assert adjusted_rand_score(LABELS, clusters) == 1
    tsne = TSNE(perplexity=5, metric="precomputed", init="random", random_state=0)
    plane = make_pipeline(neighbours, tsne).fit_transform(diagrams)
    assert cross_val_score(KNeighborsClassifier(1), plane, LABELS).mean() > 0.9


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (NeighborsTransformer(tw.Diagrams(), n_neighbors=60), "needs 61 training items; there are 60"),
        (NeighborsTransformer(tw.Diagrams(), n_neighbors=0), "n_neighbors is 0"),
        (NeighborsTransformer(tw.Diagrams(), mode="both"), "mode is 'both'"),
        (NystroemTransformer(tw.Diagrams(), n_components=0.5), "n_components is 0.5"),
        (KernelTransformer(tw.Diagrams(), t=-1), "t is -1"),
    ],
)
def test_bad_settings_are_named(diagrams, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit_transform(diagrams)


TABLE_CHECKS = (
    *("n_features_in", "fit1d", "fit2d_predict1d", "transformer_general"),  # items have no fixed length
    *(
        "complex_data",
        "dtype_object",
        "empty_data",
        "nan_inf",
        "sparse",
        "positive_only",
    ),  # the space words errors
)


@pytest.mark.parametrize(
    "model", [*(kind(tw.PointClouds()) for kind in TRANSFORMERS), KernelTransformer("precomputed")]
)
def test_estimator_checks(model, monkeypatch):
    """The checks know only tables, so each row is taken as a cloud on a line."""
    monkeypatch.setattr(type(model), "_items", lambda self, X: np.atleast_3d(np.asarray(X)))
    skipped = ("nan_inf", "positive_only") if model.space == "precomputed" else TABLE_CHECKS
    for estimator, check in estimator_checks_generator(model):
        if not any(name in check.func.__name__ for name in ("array_api", *skipped)):
            check(estimator)
