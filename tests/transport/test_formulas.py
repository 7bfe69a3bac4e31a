"""Each lower bound against its formula in plain numpy."""

import numpy as np
import ot
import pytest
from cascades import bounds_of, view
from oracles import METRICS, spanning_tree
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.transport import sinkhorn
from tswindex.transport.bounds import rwmd
from tswindex.transport.bounds.cloud_dual import CLOUD_DUAL
from tswindex.transport.bounds.diagram_dual import DIAGRAM_DUAL
from tswindex.transport.bounds.hausdorff import HAUSDORFF
from tswindex.transport.bounds.persistence import ENDS, PERSISTENCE, SIZES
from tswindex.transport.bounds.sliced import SLICED, _frames
from tswindex.transport.bounds.table_dual import TABLE_DUAL
from tswindex.transport.bounds.tangent import TANGENT
from tswindex.transport.bounds.tree_dual import TREE_DUAL
from tswindex.transport.bounds.tree_sums import TREE_SUMS
from tswindex.transport.costs import CostScale
from tswindex.transport.duals import double_c_transform
from tswindex.transport.metric import Query
from tswindex.transport.solvers.diagrams import assignment, costs
from tswindex.transport.solvers.simplex import dual_value

pytestmark = pytest.mark.parametrize("order", [1.0, 2.0, 3.0])


def pair(space, a, b, order):
    batch = space.read([a, b], space.empty_domain())
    return Query(space.metric(batch.domain), batch.measures.span(0, 1), order), view(
        batch.measures.span(1, 2)
    )


def bound(which, space, a, b, order, threshold=np.inf):
    return bounds_of(which, *pair(space, a, b, order), threshold)[0]


def dual(cost, a, b, guess=0):
    u = (cost - guess).min(axis=1)
    return a @ u + b @ (cost - u[:, None]).min(axis=0)


def test_sliced(order, rng):
    x, y, q = rng.normal(size=(24, 3)), rng.normal(1, 2, (40, 3)), min(order, 2)

    def along(direction):
        means = [np.sort(points @ direction).reshape(8, -1).mean(axis=1) for points in (x, y)]
        return np.mean(abs(means[0] - means[1]) ** q) ** (1 / q)

    expected = max(np.linalg.norm([*map(along, frame)]) for frame in _frames(3))
    assert np.allclose(_frames(3) @ _frames(3).mT, np.eye(3))
    assert bound(SLICED, tw.PointClouds(), x, y, order) == pytest.approx(expected, rel=1e-9)


def test_persistence(order, rng):
    x, z = rng.random((70, 2)).cumsum(axis=1), rng.random((9, 2)).cumsum(axis=1)
    deltas = [np.sort(np.append(np.diff(d).ravel() / 2**0.5, np.zeros(2048 - len(d))))[::-1] for d in (x, z)]
    gaps = np.add.reduceat(deltas[0] - deltas[1], (ENDS - SIZES).astype(int))
    expected = (SIZES ** (1 - order) @ abs(gaps) ** order) ** (1 / order)
    assert bound(PERSISTENCE, tw.Diagrams(), x, z, order) == pytest.approx(expected, rel=1e-4)
    longest = abs(gaps / SIZES).max()
    assert bound(PERSISTENCE, tw.Diagrams(), x, z, np.inf) == pytest.approx(longest, rel=1e-4)


def test_hausdorff(order, rng):
    """It serves order ∞ alone, so the parameter picks the norm."""
    norm, (x, z) = order if order < 3 else np.inf, (rng.random((n, 2)).cumsum(axis=1) for n in (20, 9))
    lengths = cdist(x, z, METRICS[norm])
    deltas = np.diff(np.vstack([x, z])).ravel() * 2 ** (1 / norm - 1)
    expected = np.minimum(deltas, np.r_[lengths.min(axis=1), lengths.min(axis=0)]).max()
    assert bound(HAUSDORFF, tw.Diagrams(norm), x, z, np.inf, expected * (1 - 1e-9)) == pytest.approx(expected)


def histograms(rng, size=40):
    weights = rng.random((2, size)) * (rng.random((2, size)) < 0.4)
    return weights / weights.sum(axis=1, keepdims=True)


def taxa(rng):
    parent, length, paths = spanning_tree(rng.normal(size=(40, 2)))
    return tw.Phylogeny(tw.GivenTree(parent, length, np.arange(40), list(range(40)))), paths


def test_tree_sums(order, rng):
    (space, paths), (a, b) = taxa(rng), histograms(rng)
    query, segment = pair(space, a, b, order)
    found = bounds_of(TREE_SUMS, query, segment, np.inf)[0]
    below = np.isclose(paths[0][:, None] + paths, paths[0])  # is the node on the way from the root?
    gaps = np.bincount(segment.summaries[TREE_SUMS.name].groups, space.tree.length * (below @ (a - b)))
    assert found == pytest.approx(abs(gaps).sum(), rel=1e-4)


@pytest.mark.parametrize("potential", [False, True])
def test_rwmd(order, potential, rng, monkeypatch):
    points, (query, item) = rng.normal(size=(40, 30)), histograms(rng)
    if potential:
        monkeypatch.setattr(rwmd, "_WORTH_A_POTENTIAL", 0)
    asked, segment = pair(tw.Histograms(points), query, item, order)
    found, scanner = bounds_of(rwmd.RWMD, asked, segment, np.inf)[0], asked.prepared[rwmd.RWMD.name]
    p, unit = np.zeros(40), scanner.table.unit
    p[query > 0] = scanner.potential[: np.count_nonzero(query)]
    assert p.any() == potential
    moving = ((cdist(points, points) / unit) ** order + p + np.diag(np.full(40, np.inf)))[:, query > 0].min(
        axis=1
    )
    stays = np.minimum(query, item) * (p < moving)
    expected = unit * (stays @ p + (item - stays) @ moving - query @ p) ** (1 / order)
    assert 0.96 * expected < found <= expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_double_c_transform(order, dtype, rng):
    for m in 1, 7, 8, 9, 16, 31, 48:
        cost, guess = (rng.random((5, m)) ** order).astype(dtype), rng.normal(size=m).astype(dtype)
        u, v = np.empty(5, dtype), np.empty(m, dtype)
        double_c_transform(cost, guess, u, v)
        assert np.array_equal(u, (cost - guess).min(axis=1))
        assert np.array_equal(v, (cost - u[:, None]).min(axis=0))


def test_the_simplex_dual(order, rng):
    cost, guess, (a, b) = rng.random((40, 40)) ** order, rng.normal(size=40), histograms(rng)
    assert dual_value(cost, a, b, guess, np.empty(40)) == pytest.approx(dual(cost, a, b, guess), abs=1e-8)


def test_sinkhorn_gives_the_value_of_feasible_potentials(order, rng):
    problem, (a, b) = sinkhorn.dual_problem(40, 40), histograms(rng)
    problem.cost[:], problem.a[:], problem.b[:40] = rng.random(problem.cost.shape) ** order, a, b
    first, cost = sinkhorn.feasible_value(problem, 40), problem.cost[:, :40]
    assert first == pytest.approx(dual(cost, a, b, np.where(b, 0, -np.inf)), rel=1e-4)
    assert sinkhorn.improved_value(problem, 40, first, np.inf, first / 4) > first
    last, u, v = sinkhorn.feasible_value(problem, 40), problem.u, problem.v[:40]
    assert (u[:, None] + v <= cost + 1e-6).all()
    assert last == pytest.approx(a @ u + b @ v, rel=1e-3)


# Under a threshold that the first double c-transform passes, a dual bound is that transform's value.


def test_cloud_dual(order, rng):
    x, y = rng.normal(size=(20, 2)), rng.normal(1, size=(30, 2))
    expected = dual(cdist(y, x) ** order, np.full(30, 1 / 30), np.full(20, 1 / 20)) ** (1 / order)
    assert bound(CLOUD_DUAL, tw.PointClouds(), x, y, order, expected / 2) == pytest.approx(expected, rel=1e-4)


def test_diagram_dual(order, rng):
    x, z = (np.array([0, 1]) + rng.random((n, 2)) * 0.5 for n in (9, 14))
    ours, theirs = (np.append(np.diff(d).ravel() / 2**0.5, 0) ** order for d in (x, z))
    cost = theirs[:, None] + ours
    cost[:-1, :-1] = np.minimum(cost[:-1, :-1], cdist(z, x) ** order)
    expected = dual(cost, np.r_[np.ones(14), 9], np.r_[np.ones(9), 14]) ** (1 / order)
    assert bound(DIAGRAM_DUAL, tw.Diagrams(), x, z, order, 0.9 * expected) == pytest.approx(
        expected, rel=1e-4
    )


def test_tree_dual(order, rng):
    (space, paths), (a, b) = taxa(rng), histograms(rng)
    expected = dual(paths[np.ix_(b > 0, a > 0)] ** order, b[b > 0], a[a > 0]) ** (1 / order)
    assert bound(TREE_DUAL, space, a, b, order, expected / 2) == pytest.approx(expected, rel=1e-4)


def test_table_dual(order, rng):
    points, (a, b) = rng.normal(size=(120, 30)), histograms(rng, 120)
    found, excess = bound(TABLE_DUAL, tw.Histograms(points), a, b, order, 0.0), a - b
    if order == 1:
        a, b = np.maximum(excess, 0), np.maximum(-excess, 0)
    cost = cdist(points[b > 0], points[a > 0]) ** order
    guess = np.where(excess[a > 0] > 0, 0, -np.inf)
    expected = dual(cost, b[b > 0], a[a > 0], guess) ** (1 / order)
    assert found == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize(("shift", "scale"), [(100, 1), (0, 50), (1e4, 50)])
def test_tangent(order, shift, scale, rng):
    """It is the optimum under the tangents at the centre, but for a small share of what the plan decides."""
    x, y = rng.normal(size=(40, 30)), rng.normal(shift, scale, (50, 30))
    centre = np.median(x, axis=0)
    norms = np.linalg.norm(y - centre, axis=1)
    cost = norms**order - (x - centre) @ (order * norms ** (order - 2) * (y - centre).T)
    reduced = cost - cost.min(axis=0)
    reduced -= reduced.min(axis=1, keepdims=True)
    expected = ot.emd2([], [], reduced) + (cost - reduced).mean()
    found = bound(TANGENT, tw.PointClouds(), y, x, order, expected ** (1 / order)) ** order
    assert expected - 0.1 * (cost.mean() - expected) < found <= expected


def test_the_first_potentials_of_a_matching(order, rng):
    x, z = (costs.ranked(costs.Diagram(rng.random((n, 3)), np.ones(n)), 2.0) for n in (9, 14))
    found = assignment.initialise(x, z, CostScale(2.0, order, 1.0))
    points = [np.column_stack([side.birth, side.death])[: side.size] for side in (x, z)]
    (ours, u), (theirs, v) = (
        (side.delta[: side.size] ** order, side.potential[: side.size]) for side in (x, z)
    )
    gains = ours[:, None] + theirs - cdist(*points) ** order
    assert u.min() >= 0
    assert v == pytest.approx((gains - u[:, None]).max(axis=0).clip(0))
    assert found == pytest.approx((ours - u).sum() + (theirs - v).sum())
