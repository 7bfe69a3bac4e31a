"""The back ends' lower bounds on hard inputs: never above the ℓ1 distance, not vacuous, and as stated."""

from functools import cache, partial
from itertools import product

import numpy as np
import pytest
from hard_inputs import INPUTS
from scipy.spatial.distance import cdist
from searchers import as_rows, build

from tswindex.backends import codes
from tswindex.backends.dense import DenseSearcher
from tswindex.backends.flat import FlatSearcher
from tswindex.backends.inverted import InvertedSearcher
from tswindex.base.rounding import SLACK
from tswindex.registry import SEARCHERS, resolve

KINDS = {"narrow": (3, False), "wide": (300, False), "sparse": (1100, True)}
"""The axes of the points that serve as rows, and whether zeros go between, to outnumber the buckets."""


class Problem:
    """A query and some rows."""

    def __init__(self, kind, inputs):
        axes, self.sparse = KINDS[kind]
        rows = np.vstack([points[:6] for points, _ in INPUTS[inputs](np.random.default_rng(axes), axes)])
        rows = rows[np.arange(max(len(rows), 41)) % len(rows)]  # so that no back end simply scans them
        if self.sparse:
            spread = np.zeros((len(rows), 9 * axes))
            spread[:, 8::9] = rows
            rows = spread
        self.rows, self.query, self.size = rows, as_rows(rows[:1], self.sparse), len(rows) - 1
        self.true = cdist(rows[:1], rows[1:], "cityblock")[0]
        self.arrays = cache(self._arrays)
        self.searcher = cache(lambda kind: kind(self.arrays(kind), self.size))

    def _arrays(self, kind):
        return build(kind, self.rows[1:], self.sparse)


problem_of = cache(Problem)


def proposed(problem, threshold, kind, k=None):
    """With room for all rows, any not proposed is beyond the threshold. A small `k` makes FAISS propose."""
    found, allowed = np.full(problem.size, 0.0 if k else threshold), np.ones(problem.size, bool)
    thresholds = np.array([threshold / SLACK])
    for own in problem.searcher(kind).candidates(problem.query, allowed, k or problem.size, thresholds, 1e-9):
        found[own.items] = own.bounds
    return found


def coarse(problem, threshold):
    searcher = problem.searcher(DenseSearcher)
    lower = codes.coarse_bounds(searcher._codes, *searcher._sketcher(problem.query))[0, : problem.size]
    return lower.astype(float) * problem.arrays(DenseSearcher)["grain"] * searcher._sketcher.unit


BOUNDS = {"coarse codes": (coarse, [*KINDS], 0.2)}
"""Each with its kinds of rows, and the share of the distance that it reaches for a quarter of plain ones."""

for backend, path in SEARCHERS.items():
    bound = partial(proposed, kind=resolve(path))
    if resolve(path).exact:
        BOUNDS[backend] = bound, [*KINDS], 0.85
    else:  # its sketches of sparse rows give no bound, and it proposes few rows
        BOUNDS[f"{backend} scan"] = bound, ["narrow", "wide"], 0.65
        BOUNDS[f"{backend} candidates"] = partial(bound, k=1), [*KINDS], 0


@cache
def trials(name, kind, inputs):
    """The true distances, and a line of bounds for each of some thresholds, most just above a distance."""
    problem = problem_of(kind, inputs)
    distinct = np.unique(problem.true)
    near = distinct[:: len(distinct) // 14 + 1] * (1 + 2.0**-30)
    thresholds = [0.0, np.inf, *near, *np.median(problem.true) * np.array([1e-3, 0.5, 0.8, 0.98, 30])]
    return problem.true, np.array([BOUNDS[name][0](problem, threshold) for threshold in thresholds])


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for name in BOUNDS for kind in BOUNDS[name][1]])
def test_a_bound_is_never_above_the_distance(name, kind):
    """Beyond `SLACK`, that is, which every search allows. A bound that is NaN fails too."""
    for inputs in INPUTS:
        true, bounds = trials(name, kind, inputs)
        assert (bounds <= true * SLACK).all(), inputs


def shares(name, kind, inputs):
    """The greatest share of each distance that the bound reaches under any threshold."""
    true, bounds = trials(name, kind, inputs)
    return bounds.max(axis=0)[true > 0] / true[true > 0]


@pytest.mark.parametrize("name", BOUNDS)
def test_a_bound_is_not_vacuous(name):
    """It is also within 2% somewhere, or else the test above could not tell that it had grown too large."""
    _, kinds, floor = BOUNDS[name]
    for kind in kinds:
        assert np.quantile(shares(name, kind, "plain"), 0.75) >= floor, kind
    assert max(shares(name, *trial).max() for trial in product(kinds, INPUTS)) > 0.98


# Each formula in plain numpy. A kernel's bound lies just below it, by its margin for rounding.

every_kind = pytest.mark.parametrize("problem", [problem_of(kind, "plain") for kind in KINDS], ids=[*KINDS])


def assert_just_below(found, formula, problem):
    assert (found <= formula).all()
    np.testing.assert_allclose(found, formula, rtol=0, atol=1e-4 * problem.true.max())


def sketches_of(rows, arrays, size):
    centred = rows - arrays["centre"] if len(arrays["centre"]) else rows
    return np.array([np.bincount(arrays["buckets"], row * arrays["signs"], size) for row in centred])


@every_kind
def test_the_sketch_bound_is_its_formula(problem):
    arrays = problem.arrays(FlatSearcher)
    sketches = sketches_of(problem.rows, arrays, arrays["sketches"].shape[1])
    formula = np.abs(sketches[1:] - sketches[0]).sum(axis=1)
    assert_just_below(proposed(problem, np.inf, FlatSearcher), formula, problem)


@every_kind
def test_the_coarse_bound_is_its_formula(problem):
    arrays = problem.arrays(DenseSearcher)
    sketches = sketches_of(problem.rows, arrays, arrays["fine"].shape[1])
    sums = sketches.reshape(len(sketches), 64, -1).sum(axis=2) - arrays["lows"] * arrays["unit"]
    steps = arrays["steps"] * arrays["grain"] * arrays["unit"]
    clamped = sums.clip(0, 255 * steps)
    coded = np.rint(clamped / steps) * steps
    excess, error = np.abs(sums - clamped).sum(axis=1), np.abs(clamped - coded).sum(axis=1)
    formula = np.abs(coded[1:] - coded[0]).sum(axis=1) + np.abs(excess[1:] - excess[0]) - error[1:] - error[0]
    assert_just_below(coarse(problem, np.inf), formula, problem)


@every_kind
def test_the_fine_bound_is_its_formula(problem):
    arrays = problem.arrays(DenseSearcher)
    sketches = sketches_of(problem.rows, arrays, arrays["fine"].shape[1])
    coded = (arrays["fine"].astype(np.uint32) << 16).view(np.float32) * arrays["unit"]
    np.testing.assert_allclose(coded, sketches[1:], rtol=2.0**-7, atol=1e-12)
    formula = np.abs(coded - sketches[0]).sum(axis=1) - np.abs(coded - sketches[1:]).sum(axis=1)
    assert_just_below(proposed(problem, np.inf, DenseSearcher), formula, problem)


@every_kind
def test_the_inverted_bound_is_its_formula(problem):
    arrays = problem.arrays(InvertedSearcher)
    signed = np.hstack([problem.rows.clip(0), (-problem.rows).clip(0)])
    steps = np.ceil(signed / arrays["step"])
    steps[0] = np.minimum(steps[0], steps[1:].max(axis=0))
    scales = np.ones(signed.shape[1])
    scales[arrays["keys"][: len(arrays["strides"])]] = arrays["strides"]
    rounded_up = np.where(steps > 255 * scales, steps, np.ceil(steps / scales) * scales) * arrays["step"]
    formula = (
        signed[0].sum() + signed[1:].sum(axis=1) - 2 * np.minimum(rounded_up[0], rounded_up[1:]).sum(axis=1)
    )
    assert_just_below(proposed(problem, np.inf, InvertedSearcher), formula, problem)
