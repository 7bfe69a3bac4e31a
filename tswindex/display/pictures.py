"""Items and plans on matplotlib axes. The first item is blue, and the second orange."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.alignment import shortened
from ..errors import require
from ..measures import Array
from .tables import as_text

_COLOURS, _MARKERS = ("tab:blue", "tab:orange"), "o^sDvP"
_MOST_NAMED = 25
"""A plan between words shows so many moves at most: the heaviest."""

_PANELS_A_ROW = 4


class Style(NamedTuple):
    """How a space's points are drawn: as a "cloud", a "diagram", a "histogram" on a `support`, or "names"."""

    kind: str
    support: Array | None = None

    def coordinates(self, labels: Sequence[Any]) -> Array:
        if self.support is not None:
            return self.support[list(labels)].astype(float)
        if self.kind == "diagram":  # with a dimension of −1 for points that have none
            return np.array([(*label, -1)[:3] for label in labels], float).reshape(-1, 3)
        return np.array(labels, float)


class Weighted(NamedTuple):
    """An item to draw."""

    labels: Sequence[Any]
    weights: Array


def new_axes(ax: Any) -> Any:
    return ax or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def draw_plan(ax: Any, moves: Sequence[Any], style: Style) -> Any:
    ax = new_axes(ax)
    if style.kind == "diagram":
        _draw_matching(ax, moves, style)
    elif moves:
        _draw_names(ax, moves) if style.kind == "names" else _draw_arrows(ax, moves, style)
    return ax


def draw_neighbours(figure: Any, items: Sequence[Weighted], titles: Sequence[str], style: Style) -> None:
    """A panel for each item, all on one scale. The first is the query, which also shows behind the others."""
    columns = min(len(items), _PANELS_A_ROW)
    rows = -(-len(items) // columns)
    figure.set_size_inches(3.2 * columns, 3.2 * rows + 0.3)
    axes = figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True).ravel()
    points = [style.coordinates(item.labels) for item in items]
    every = np.concatenate(points)
    view = _DiagramView(every) if style.kind == "diagram" else _PlaneView(every, style.support)
    heaviest = max(item.weights.max(initial=0) for item in items)
    for panel, (ax, title) in enumerate(zip(axes, titles, strict=False)):
        for side, shown in enumerate([0, panel][: 1 + (panel > 0)]):
            view.draw(ax, points[shown], items[shown].weights / heaviest, side, faint=shown != panel)
        view.finish(ax)
        ax.set_title(shortened(as_text(title), 36), fontsize="medium", parse_math=False)
        ax.tick_params(labelbottom=True)
    for ax in axes[len(items) :]:
        ax.remove()
    if isinstance(view, _DiagramView) and (handles := view.legend()):
        figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)


def _marker(label: str, colour: str, fill: str = "full", marker: str = "o") -> Any:
    line = require("matplotlib.lines", "plot").Line2D
    return line([], [], color=colour, marker=marker, fillstyle=fill, linestyle="", label=label)


def _legend(ax: Any, others: Sequence[Any] = ()) -> None:
    """Beside the axes, where it covers nothing."""
    handles = [*map(_marker, ("source", "target"), _COLOURS, ("full", "none")), *others]
    ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0, frameon=False)


def _dots(ax: Any, points: Array, sizes: Any, side: int, faint: bool, marker: str = "o") -> None:
    """Those of the second side are rings, so that neither hides the other."""
    colour = _COLOURS[side]
    fill = {"facecolors": "none", "linewidths": 1.2} if side else {"facecolors": colour, "linewidths": 0}
    ax.scatter(
        *points.T, sizes, marker=marker, edgecolors=colour, alpha=0.3 if faint else 0.9, zorder=3, **fill
    )


class _DiagramView:
    """Rows of (birth, death, dimension). An infinite end is drawn on a dashed line past the finite ones."""

    def __init__(self, points: Array) -> None:
        ends = points[:, :2]
        finite = ends[np.isfinite(ends)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
        self._step = ((high - low) or abs(high) or 1.0) / 10
        self._infinite = {-np.inf: low - self._step, np.inf: high + self._step}
        self._met = [(axis, end) for axis in (0, 1) for end in self._infinite if (ends[:, axis] == end).any()]
        self._range = [low, high, *(self._infinite[end] for _, end in self._met)]
        self._dimensions = np.unique(points[:, 2]).astype(int).tolist()

    def place(self, points: Array) -> Array:
        return points[:, :2].clip(self._infinite[-np.inf], self._infinite[np.inf])

    def draw(self, ax: Any, points: Array, weights: Array, side: int, faint: bool = False) -> None:
        for dimension in self._dimensions:
            own = points[points[:, 2] == dimension]
            _dots(ax, self.place(own), 28, side, faint, _MARKERS[max(dimension, 0) % len(_MARKERS)])

    def finish(self, ax: Any) -> None:
        limits = min(self._range) - self._step / 2, max(self._range) + self._step / 2
        ax.plot(limits, limits, color="0.3", linewidth=0.8)
        for axis, end in self._met:
            at, line = self._infinite[end], ax.axhline if axis else ax.axvline
            line(at, color="0.5", linewidth=0.8, linestyle="--")
            corner = (limits[1] - self._step * 2, at) if axis else (at, limits[0] + self._step * 2)
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            ax.text(*corner, "∞" if end > 0 else "−∞", ha="center", va="center", color="0.3", bbox=box)
        ax.set(xlim=limits, ylim=limits, xlabel="Birth", ylabel="Death", aspect="equal")

    def legend(self) -> list[Any]:
        named = [dimension for dimension in self._dimensions if dimension >= 0]
        return [_marker(f"$H_{{{own}}}$", "0.4", "full", _MARKERS[own % len(_MARKERS)]) for own in named]


class _PlaneView:
    """Points on a line, in the plane or, from more dimensions, on their first two principal axes."""

    def __init__(self, points: Array, support: Array | None = None) -> None:
        self.dimension, self._centre, self._support = points.shape[1], points.mean(axis=0), support
        if self.dimension > 2:
            axes = np.linalg.svd(points - self._centre, full_matrices=False)[2][:2]
            self._axes = np.pad(axes, ((0, 2 - len(axes)), (0, 0))).T
        self._largest_dot = float(np.clip(6000 / len(np.unique(points, axis=0)), 12, 70))

    def place(self, points: Array) -> Array:
        return (points - self._centre) @ self._axes if self.dimension > 2 else points

    def draw(self, ax: Any, points: Array, weights: Array, side: int, faint: bool = False) -> None:
        """`weights` are at most 1."""
        style = {"color": _COLOURS[side], "alpha": 0.35 if faint else 0.9}
        if self.dimension > 1:
            _dots(ax, self.place(points), self._largest_dot * weights, side, faint)
        elif self._support is None:
            ax.vlines(points[:, 0], 0, weights, **style)
        else:
            bins = np.unique(self._support)
            ax.step(
                bins, np.bincount(bins.searchsorted(points[:, 0]), weights, len(bins)), where="mid", **style
            )

    def finish(self, ax: Any) -> None:
        if self.dimension == 1:
            ax.set(yticks=[], ylabel="Weight")
        else:
            ax.set_aspect("equal")
        if self.dimension > 2:
            ax.set(xlabel="First principal axis", ylabel="Second principal axis")


def _draw_matching(ax: Any, moves: Sequence[Any], style: Style) -> None:
    """A move to or from the diagonal is dotted, and ends at the nearest point of it."""
    sides = [style.coordinates([move[end] for move in moves if move[end] is not None]) for end in (0, 1)]
    view, lines = (
        _DiagramView(np.concatenate(sides)),
        require("matplotlib.collections", "plot").LineCollection,
    )
    matched = [move for move in moves if move.source is not None and move.target is not None]
    ends = [view.place(style.coordinates([move[end] for move in matched])) for end in (0, 1)]
    ax.add_collection(lines(np.stack(ends, axis=1), colors="0.25", linewidths=1))
    for side in 0, 1:
        alone = view.place(style.coordinates([move[side] for move in moves if move[1 - side] is None]))
        feet = alone.mean(axis=1, keepdims=True).repeat(2, axis=1)
        ax.add_collection(lines(np.stack([alone, feet], axis=1), colors=_COLOURS[side], linestyles=":"))
        view.draw(ax, sides[side], np.ones(len(sides[side])), side)
    view.finish(ax)
    _legend(ax, view.legend())


def _draw_arrows(ax: Any, moves: Sequence[Any], style: Style) -> None:
    """Heavier moves are darker. Points on a line are drawn on two, the sources above the targets."""
    sides = [style.coordinates([move[end] for move in moves]) for end in (0, 1)]
    on_a_line, masses = sides[0].shape[1] == 1, np.array([move.mass for move in moves])
    if on_a_line:
        sides = [np.column_stack([own, np.full(len(own), 1.0 - side)]) for side, own in enumerate(sides)]
    view = _PlaneView(np.concatenate(sides))
    starts, stops = map(view.place, sides)
    colours = np.column_stack([np.full((len(masses), 3), 0.2), 0.15 + 0.75 * masses / masses.max()])
    arrows = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003, "headwidth": 5, "minlength": 0}
    ax.quiver(*starts.T, *(stops - starts).T, color=colours, zorder=4, **arrows)
    merged = [np.unique(own, axis=0, return_inverse=True) for own in sides]
    weights = [np.bincount(inverse.ravel(), masses) for _, inverse in merged]
    for side, (points, _) in enumerate(merged):
        view.draw(ax, points, weights[side] / max(own.max() for own in weights), side)
    ax.set_yticks([]) if on_a_line else view.finish(ax)
    _legend(ax)


def _draw_names(ax: Any, moves: Sequence[Any]) -> None:
    """Sources on the left and targets on the right. A line is as wide as its mass, and dark as its length."""
    shown = sorted(moves, key=lambda move: -move.mass)[:_MOST_NAMED]
    heights: list[dict[Any, float]] = []
    for side in 0, 1:
        names = list(dict.fromkeys(move[side] for move in shown))
        if side:  # each beside its sources, so that few lines cross
            names.sort(key=lambda name: -np.mean([heights[0][m.source] for m in shown if m.target == name]))
        heights.append({name: 1 - (row + 0.5) / len(names) for row, name in enumerate(names)})
        for name, height in heights[side].items():
            text = {"ha": "left" if side else "right", "va": "center", "color": _COLOURS[side]}
            ax.text(1.03 if side else -0.03, height, shortened(as_text(name), 24), parse_math=False, **text)
    lines = require("matplotlib.collections", "plot").LineCollection(
        [[(0, heights[0][move.source]), (1, heights[1][move.target])] for move in shown],
        linewidths=[0.5 + 5 * move.mass / shown[0].mass for move in shown],
        array=[move.cost / move.mass for move in shown],
        cmap="winter_r",
    )
    lines.set_clim(0, max(move.cost / move.mass for move in shown) or 1)
    ax.figure.colorbar(ax.add_collection(lines), ax=ax, label="Cost for each unit of mass", shrink=0.6)
    ax.set(xlim=(-0.7, 1.7), ylim=(0, 1))
    ax.set_axis_off()
    if len(shown) < len(moves):
        ax.set_title(f"The {len(shown)} heaviest of {len(moves):,} moves", fontsize="medium")
