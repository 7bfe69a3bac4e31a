"""A solver that runs out of rounds raises. Its loop runs here as Python, where the limit can be lowered."""

import numpy as np
import pytest

import tswindex as tw
from tswindex.transport.costs import CostScale
from tswindex.transport.solvers import basis, pair, refinement, simplex
from tswindex.transport.solvers.diagrams import assignment, bottleneck, costs, flows, layers

COST, WEIGHTS = np.array([[1.0, 2.0], [3.0, 1.0]]), np.full(2, 0.5)
DIAGRAM = costs.Diagram(np.array([[0.0, 2.0, 0.0]]), np.ones(1))
NO_PAIRS = np.empty(0, costs.MOVE)


def pivots():
    start = basis.greedy_basis(COST, np.ones(4, np.int64), np.zeros(2))
    simplex._descend.py_func(COST, start, 0.0, WEIGHTS, WEIGHTS, np.inf)


def paths():
    x, z, scale = costs.ranked(DIAGRAM, 2.0), costs.ranked(DIAGRAM, 2.0), CostScale(2.0, 1.0, 1.0)
    assignment.initialise(x, z, scale)
    x.potential[0] = 1
    search = assignment._no_paths(x, z, scale)
    assignment._match_all.py_func(x, z, scale, np.inf, flows.flows_of(x, z, NO_PAIRS), search)


def levels():
    x, z = costs.ranked(DIAGRAM, 2.0), costs.ranked(DIAGRAM, 2.0)
    x.unmatched[0] = z.unmatched[0] = 1
    bottleneck._least_level.py_func(bottleneck._cover(x, z, 2.0, NO_PAIRS), 0.0, np.inf)


@pytest.mark.parametrize(
    ("module", "solve", "message"),
    [
        (simplex, lambda: simplex.network_simplex.py_func(COST, WEIGHTS, WEIGHTS, np.inf), "precision"),
        (simplex, pivots, "limit of pivots"),
        (
            refinement,
            lambda: tw.PointClouds().wasserstein(tw.Measure([[0, 0], [1, 0]], [1, 1e-99]), [[0, 0]]),
            "weights",
        ),
        (pair, lambda: tw.PointClouds().wasserstein([[1e-200, 0]], [[0, 0]]), "unit of length"),
        (layers, lambda: layers.layer_moves.py_func(DIAGRAM, DIAGRAM, 0, 2.0, 1.0, np.inf), "unit of length"),
        (assignment, paths, "limit of paths"),
        (bottleneck, levels, "limit of levels"),
    ],
)
def test_a_solver_that_does_not_finish_raises(module, solve, message, monkeypatch):
    solve()
    monkeypatch.setattr(module, "MAX_ROUNDS", -100)
    with pytest.raises(RuntimeError, match=message):
        solve()
