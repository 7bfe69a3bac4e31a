"""Placing points by rounded products, against the rule of `ClusterForest` in plain numpy."""

import numpy as np
import pytest

import tswindex as tw
from tswindex.trees.routing import ClusterForest


def placed(arrays, root, point):
    centres = arrays["codes"] * arrays["scales"][:, None]
    keys = arrays["keys"] * arrays["key_scales"][:, None] if "keys" in arrays else centres
    attachment = node = root
    residual = to_attachment = point - arrays["origin"]
    while len(children := np.flatnonzero(arrays["parent"] == node)):
        nearest = children[((keys[children] - 2 * residual) * keys[children]).sum(axis=1).argmin()]
        residual, reach = residual - centres[nearest], arrays["reach"][nearest]
        if residual @ residual <= reach and (attachment == node or reach < np.inf):
            attachment, to_attachment = nearest, residual
        elif "lenient" not in arrays:
            break
        node = nearest
    beyond = np.linalg.norm(to_attachment) - arrays["slack"][attachment]
    return attachment, max(arrays["height"][attachment], beyond)


@pytest.mark.parametrize("axes", [2, 50])
@pytest.mark.parametrize("lenient", [{}, {"lenient": np.ones(1, bool)}])
@pytest.mark.parametrize("family", [tw.HeightTrees(slices=2), tw.FarthestPointTrees(slices=2)])
def test_rounding_changes_no_placement(family, lenient, axes, rng):
    """Some clusters are so tight that 16 bits tell nothing within them, and some points are far outside."""
    centres, spreads = rng.normal(size=(8, axes)), 3.0 ** -np.arange(8)[:, None]
    points = (centres + spreads * rng.normal(size=(60, 8, axes))).reshape(-1, axes)
    arrays = family.grow_unplaced(points[:320], np.ones(320), rng).arrays() | lenient
    asked = np.vstack([points[200:], 1e6 * points[:8], arrays["origin"]])
    attachments, leaves = ClusterForest(arrays).place(asked)
    roots = np.flatnonzero(arrays["parent"] < 0)
    true = np.array([[placed(arrays, root, point) for root in roots] for point in asked])
    assert (attachments == true[..., 0]).all()
    np.testing.assert_allclose(leaves, true[..., 1].mean(axis=1), rtol=1e-6)
