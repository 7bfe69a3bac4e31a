"""Hits and plans as sequences, tables and pictures."""

import copy
import pickle
from collections import Counter

import made_up
import numpy as np
import pytest
from matplotlib.figure import Figure

import tswindex as tw

HOSTILE = "<b>$x^$</b>\x1b[2J\n"


@pytest.fixture
def hits():
    metadata = [{"id": 1, "note": HOSTILE, "tswindex:file": "x"}, None, "plain"]
    return tw.Hits(["a", 7, HOSTILE], np.array([0, 0.5, 2]), metadata, ["lost"], matches=[[], [1], [2]])


def test_hits_iterate_index_and_slice(hits):
    assert [hit.id for hit in hits] == hits.ids
    assert hits[1] == (7, 0.5, None) and hits[-1].metadata == "plain" and type(hits[1].distance) is float
    assert [hit.distance for hit in reversed(hits)] == [2, 0.5, 0]
    rest = hits[1:]
    assert (list(rest), rest.dropped, rest.matches) == (list(hits)[1:], ["lost"], [[1], [2]])
    assert 7 in hits and hits[0] in hits and "b" not in hits and not hits[:0]
    assert list(pickle.loads(pickle.dumps(hits))) == list(hits)
    with pytest.raises(IndexError):
        hits[3]


def test_a_frame_has_a_column_for_each_field(hits):
    frame = hits.to_frame()
    assert list(frame) == ["id", "distance", "metadata.id", "note", "metadata"]
    assert (frame["id"].tolist(), frame["note"][0], frame["metadata"][2]) == (hits.ids, HOSTILE, "plain")
    assert list(hits[:0].to_frame()) == ["id", "distance"]


def test_tables_are_short_and_text_stays_text(hits):
    assert len(repr(hits).splitlines()) == 5 and "\x1b" not in repr(hits)
    assert "<b>" not in hits._repr_html_() and "&lt;b&gt;$x^$" in hits._repr_html_()
    many = tw.Hits(list(range(1000)), np.zeros(1000), [{f"k{n}": "x" * 500 for n in range(50)}] * 1000)
    assert repr(many).endswith("990 more not shown") and len(repr(many)) < 4000
    assert repr(hits[:0]) == "0 hits"


def test_a_plan_is_a_list_of_moves():
    plan = tw.Diagrams().explain([(0, 4), (5, 8)], [(1, 5)])
    assert isinstance(plan[:1], tw.Plan) and plan[:1] == [plan[0]] and plan[0].target is None
    assert plan.to_frame()["cost"].sum() == pytest.approx(
        tw.Diagrams().wasserstein([(0, 4), (5, 8)], [(1, 5)])
    )
    assert repr(plan).startswith("2 moves, of cost 3.5355\nsource")
    assert pickle.loads(pickle.dumps(plan)).by_position() == copy.deepcopy(plan).by_position()
    assert plan[1:].by_position() == [(0, 0, 1, pytest.approx(2**0.5))]


def test_positions_in_diagrams_skip_what_was_left_out():
    space = tw.Diagrams(dimensions=1, infinite=9)
    a = np.array([(0, 9, 0), (1, np.inf, 1), (3, 3, 1), (0, 1, 1), (1, 9, 1), (0, 1, 1)])
    moves = space.explain(a, [(20, 21), (1, 8), (1, 8)]).by_position()
    assert {move[:3] for move in moves} == {(1, 1, 1), (4, 2, 1), (3, None, 1), (5, None, 1), (None, 0, 1)}
    assert space.explain([], []).by_position() == []


def masses_by_position(name, item):
    if name == "diagrams":
        return np.ones(len(item))
    weights = (
        list(item.values()) if name == "phylogeny" else item if name == "histograms" else [1] * len(item)
    )
    return np.divide(weights, sum(weights))


@pytest.mark.parametrize("name", made_up.SPACES)
def test_positions_carry_the_masses_that_were_given(name, rng):
    space, items = made_up.space(name), made_up.items(name, 40, rng)
    for a, b in zip(items[::2], items[1::2], strict=True):
        a = a + a[::-1] if name in ("documents", "clouds") else a
        if (distance := space.wasserstein(a, b, order=2)) == np.inf:
            continue
        moves = space.explain(a, b, order=2).by_position()
        assert sum(move.cost for move in moves) == pytest.approx(distance**2)
        for end, item in enumerate((a, b)):
            moved = Counter()
            for move in moves:
                moved[move[end]] += move.mass
            assert [moved[at] for at in range(len(item))] == pytest.approx(masses_by_position(name, item))
        if name == "clouds":
            lengths = [np.linalg.norm(np.subtract(a[move.source], b[move.target])) for move in moves]
            assert [move.cost / move.mass for move in moves] == pytest.approx(np.square(lengths))


def test_positions_in_a_string_are_among_its_tokens():
    space = tw.Documents({"cat": [1, 0], "dog": [0, 1]})
    assert space.tokens("The emu and the cat") == ["emu", "cat"]
    assert [move[:2] for move in space.explain("The emu and the cat", iter(["dog"])).by_position()] == [
        (1, 0)
    ]


def drawn(plan):
    ax = plan.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def test_a_matching_is_drawn_with_moves_to_the_diagonal():
    ax = drawn(tw.Diagrams().explain([(0, 4), (5, 7), (0, np.inf)], [(1, 5), (2, np.inf)]))
    matched, to_diagonal = ([line.tolist() for line in own.get_segments()] for own in ax.collections[:2])
    assert sorted(matched) == [[[0, 4], [1, 5]], [[0, 7.7], [2, 7.7]]]
    assert to_diagonal == [[[5, 7], [6, 6]]]
    assert not drawn(tw.Diagrams().explain([], [])).collections[0].get_segments()


def test_arrows_go_from_sources_to_targets():
    arrows = drawn(tw.PointClouds().explain([[1, 2]], [[4, 6]])).collections[0]
    assert [own.item() for own in (arrows.X, arrows.Y, arrows.U, arrows.V)] == [1, 2, 3, 4]
    for space, a, b in [
        (tw.PointClouds(), [[0], [1]], [[5]]),
        (tw.PointClouds(), [[0, 0, 0, 0]], [[0, 0, 0, 0]]),
        (tw.Histograms([0, 1, 2]), [1, 0, 0], [0, 1, 1]),
    ]:
        assert len(drawn(plan := space.explain(a, b)).collections[0].U) == len(plan)


def test_words_are_drawn_as_they_are_written():
    space = tw.Documents({"$x^$": [1, 0], "dog": [0, 1]})
    assert [text.get_text() for text in drawn(space.explain(["$x^$"], ["dog"])).texts] == ["$x^$", "dog"]
