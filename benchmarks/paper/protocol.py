"""The paper's protocol: 70/30 splits, with t and C chosen by cross-validation inside the training part."""

import time

import numpy as np
from sklearn import config_context
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.svm import SVC

import tswindex as tw
from tswindex.base.threads import parallel_map

QUANTILES = (0.1, 0.2, 0.5)
PENALTIES = (0.01, 0.1, 1, 10, 100)
FOLDS = 3
TUNING_ITEMS = 900
"""Cross-validation uses at most this many of the training items; the final fit uses them all."""


def accuracies(matrices, labels, repeats, indefinite=False):
    """The test accuracy on each of some splits, which are the same for every method."""
    return np.array(
        list(parallel_map(lambda seed: accuracy(matrices, labels, seed, indefinite), range(repeats)))
    )


def accuracy(matrices, labels, seed, indefinite=False):
    """The test accuracy on one split. Cross-validation also chooses among the distance `matrices`."""
    labels = np.unique(labels, return_inverse=True)[1]
    train, test = train_test_split(np.arange(len(labels)), test_size=0.3, stratify=labels, random_state=seed)
    tuning = train[:TUNING_ITEMS]
    folds = list(StratifiedKFold(FOLDS).split(tuning, labels[tuning]))
    trials = []
    for matrix in matrices:
        distances = matrix[np.ix_(tuning, tuning)]
        for t in [tw.quantile_t(distances, quantile) for quantile in QUANTILES] + [1]:
            kernel = _training_kernel(distances, t, indefinite)
            parts = [_part(kernel, labels[tuning], *fold) for fold in folds]
            trials += [(sum(_score(c, *part) for part in parts), matrix, t, c) for c in PENALTIES]
    _, matrix, t, c = max(trials, key=lambda trial: trial[0])
    kernel = _training_kernel(matrix[np.ix_(train, train)], t, indefinite)
    return _score(c, kernel, labels[train], tw.kernel_matrix(matrix[np.ix_(test, train)], t), labels[test])


def spread_of(scores):
    return f"{100 * scores.mean():.1f} ± {100 * scores.std(ddof=len(scores) > 1):.1f}"


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def _training_kernel(distances, t, indefinite):
    """An `indefinite` kernel gets the least diagonal term that leaves no eigenvalue negative."""
    kernel = tw.kernel_matrix(distances, t)
    if indefinite:
        np.fill_diagonal(kernel, 1 - min(np.linalg.eigvalsh(kernel.astype(np.float32))[0], 0))
    return kernel


def _part(kernel, labels, train, test):
    return kernel[np.ix_(train, train)], labels[train], kernel[np.ix_(test, train)], labels[test]


def _score(c, training, known, testing, unknown):
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return np.mean(SVC(C=c, kernel="precomputed").fit(training, known).predict(testing) == unknown)
