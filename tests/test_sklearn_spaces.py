"""The arguments of a space as parameters of the transformers."""

import made_up
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import tswindex as tw
from tswindex.sklearn import KernelTransformer


def test_a_search_finds_the_dimension_that_tells(rng):
    labels = np.arange(24) % 2
    diagrams = [[(0, 50 * rng.random(), 0), (0, 1 + label + rng.random() / 9, 1)] for label in labels]
    space = tw.Diagrams(norm=1)
    model = make_pipeline(KernelTransformer(space), SVC(kernel="precomputed"))
    search = GridSearchCV(model, {"kerneltransformer__space__dimensions": [0, 1]}, cv=2).fit(diagrams, labels)
    best = search.best_estimator_[0].space
    assert (search.best_score_, best.dimensions, best.norm, space.dimensions) == (1, (1,), 1, None)


@pytest.mark.parametrize("name", made_up.SPACES)
def test_parameters_go_round(name, rng):
    first, items = KernelTransformer(made_up.space(name), t=1), made_up.items(name, 5, rng)
    second = clone(first).set_params(**first.get_params())
    assert (second.fit_transform(items) == first.fit_transform(items)).all()
    with pytest.raises(ValueError, match="has no argument 'size'"):
        first.set_params(space__size=1)


def test_documents_keep_their_other_arguments():
    vectors = {"cat": [3, 4], "die": [0, 0], "the": [1, 0]}
    model = KernelTransformer(tw.Documents(vectors, weights={"cat": 3}))
    space = model.set_params(space__normalize=False, space__language="german").space
    assert space.tokens("die the cat") == ["the", "cat"]
    assert space.wasserstein(["cat", "die"], ["die"]) == pytest.approx(5 * 3 / 4)
