import numpy as np
import pytest

from tswindex.base.sorting import descending, keep_within, kth_least, sort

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


@pytest.mark.parametrize("k", [1, 7, 199, 200, 300])
def test_the_kth_least_parts_the_least_from_the_rest(rng, k):
    for values in rng.random(200), 10.0 ** rng.uniform(-30, 30, 200), rng.integers(-2, 9, 200) * 1.0:
        values[rng.integers(200, size=3)] = np.inf
        limit, kth = kth_least(values, k), max(np.sort(values)[min(k, 200) - 1], 0)
        assert limit >= kth
        keys, items = values.copy(), np.arange(200)
        count = keep_within(keys, items, limit)
        assert items[:count].tolist() == np.flatnonzero(values <= limit).tolist()
        assert (keys == values[items]).all()
        assert count == np.count_nonzero(values <= kth)
