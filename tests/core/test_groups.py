"""Users learn when infinite points split an index."""

import pytest
from numpy import inf

import tswindex as tw

pytestmark = pytest.mark.filterwarnings("error::tswindex.InfinitePointsWarning")


def with_infinite(*counts):
    return [[(0, 1 + at), *[(0, inf)] * count] for at, count in enumerate(counts)]


def test_each_insert_that_brings_a_further_group_warns():
    index = tw.Index(tw.Diagrams())
    index.insert(with_infinite(1, 1))
    assert "groups_infinitely_far_apart" not in index.info()
    with pytest.warns(tw.InfinitePointsWarning, match="4 diagrams into 2 groups, so 50% .*'drop'") as caught:
        index.insert(with_infinite(1, 2))
    assert caught[0].filename == __file__
    index.insert(with_infinite(2, 1))
    with pytest.warns(tw.InfinitePointsWarning, match="7 diagrams into 3 groups, so 67%"):
        index.insert(with_infinite(0))
    assert index.info()["groups_infinitely_far_apart"] == 3
    index.delete([6])
    assert index.info()["groups_infinitely_far_apart"] == 2


def test_as_an_error_it_leaves_the_index_unchanged():
    index = tw.Index(tw.Diagrams())
    with pytest.raises(tw.InfinitePointsWarning):
        index.insert(with_infinite(1, 2))
    assert len(index) == 0


@pytest.mark.parametrize("infinite", ["drop", 9])
def test_the_remedies_work(infinite):
    index = tw.Index(tw.Diagrams(infinite=infinite))
    index.insert(with_infinite(0, 1, 2))
    assert len(index.query([])) == 3
