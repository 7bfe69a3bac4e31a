import numpy as np
import pytest

from tswindex.base.sorting import descending, sort

KEYS = {
    "distinct": lambda size, rng: rng.normal(size=size),
    "ties": lambda size, rng: rng.choice([-np.inf, -1, 0, 2, np.inf], size),
    "falling": lambda size, rng: -np.arange(size, dtype=float),
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("size", [0, 1, 2, 32, 33, 5000])
def test_sorts_match_numpy(kind, size, rng):
    keys, items = KEYS[kind](size, rng), rng.permutation(size)
    assert descending(keys).tolist() == np.argsort(-keys, kind="stable").tolist()
    expected, alone = np.lexsort((items, keys)), keys.copy()
    expected_keys, expected_items = keys[expected].tolist(), items[expected].tolist()
    sort(keys, items), sort(alone, None)
    assert (keys.tolist(), alone.tolist(), items.tolist()) == (expected_keys, expected_keys, expected_items)
