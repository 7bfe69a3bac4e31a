"""Clouds and diagrams on chains, as dense rows."""

import numpy as np

from ..measures import Array, Measures, offsets_of
from ..rows import DenseRows, Rows
from ..storage import Bundle, Parts
from ..topk import Top
from ..trees.chains import Chains
from .chain_rows import embed, push_distances, searchable
from .embedding import Embedding
from .layers import KINDS, LAYERS, ONTO_DIAGONAL, infinite_groups, with_projections

Block = dict[str, Array]
"""The `maps`, `ramps` and `nodes` of the chains of one layer."""

_NAMES = "maps", "ramps", "nodes"

_WHOLE = 0.0, 1.0, 0.0, 1.0
"""The ramps of a chain that takes all of every point."""

_PLACED = [layer for layer in range(LAYERS) if layer % KINDS < 5]
"""The layers whose points have a finite coordinate."""


class ChainEmbedding(Embedding):
    """The arrays that `chain_rows` describes. The factor 1 / n is in `maps` and `nodes`.

    A last row of `blocks` gives, in place of a first column, the least width of a row.
    """

    def __init__(self, bundle: Bundle, axes: int, layers: int = 1) -> None:
        """Take the one bundle of `parts`, for points with so many `axes` and `layers`."""
        maps, ramps, nodes = (np.array(bundle[name], np.float64, order="C") for name in _NAMES)
        blocks = np.array(bundle["blocks"], np.int64, order="C")
        if not (
            nodes.ndim == 2
            and nodes.shape[1] > 2
            and maps.shape == (len(nodes), 2, axes + 1)
            and ramps.shape == (len(nodes), 4)
            and all(np.isfinite(array).all() for array in (maps, ramps, nodes))
            and (np.diff(nodes) >= 0).all()
            and (np.sign(nodes[:, [0, (nodes.shape[1] - 1) // 2, -1]]) == (-1, 0, 1)).all()
            and blocks.shape == (layers + 1, 3)
            and blocks.min() >= 0
            and blocks.max() <= layers * nodes.size
            and (blocks[:, 0] + blocks[:, 1]).max() <= len(nodes)
            and (layers > 1 or blocks[0, 2] + blocks[0, 1] * (nodes.shape[1] - 1) <= blocks[1, 2])
        ):
            raise ValueError("the arrays of the chains do not fit together")
        self._bundle = bundle
        self.widest = int((blocks[:, 2] + blocks[:, 1] * (nodes.shape[1] - 1)).max())
        self._chains = maps, ramps, *searchable(nodes), blocks

    def rows(self, measures: Measures) -> DenseRows:
        return DenseRows(embed(measures.points, measures.weights, measures.offsets, self._chains))

    def parts(self) -> Parts:
        return {"chains": [self._bundle]}

    def recheck(self, rows: Rows, stored: Measures, start: int, top: Top, *found: Array) -> None:
        arrays = stored.points, stored.weights, stored.offsets
        push_distances(rows.dense(), arrays, self._chains, start, top, found)

    def groups(self, measures: Measures) -> Array | None:
        return infinite_groups(measures) if len(self._chains[-1]) > 2 else None


def chains_along(directions: Array, positions: Array, tails: Array | None = None, slices: int = 0) -> Block:
    """Chains with nodes at `positions` along `directions`, each weighing 1 / `slices` or else equally.

    Without `tails`, points start from the root.
    """
    (count, axes), slices = directions.shape, slices or len(directions)
    roots = positions[:, (positions.shape[1] - 1) // 2, None]
    maps = np.zeros((count, 2, axes + 1))
    maps[:, 0] = np.hstack([directions, -roots])
    if tails is not None:
        maps[:, 1] = np.hstack([tails, -roots])
    return {
        "maps": maps / slices,
        "ramps": np.tile(_WHOLE, (count, 1)),
        "nodes": (positions - roots) / slices,
    }


def one_layer(block: Block) -> ChainEmbedding:
    """The embedding of clouds on the chains of `block`."""
    count, nodes = block["nodes"].shape
    blocks = np.array([[0, count, 0], [0, 0, count * (nodes - 1)]])
    return ChainEmbedding(Bundle(block | {"blocks": blocks}), block["maps"].shape[2] - 1)


def cloud_chains(family: Chains, measures: Measures, rng: np.random.Generator) -> ChainEmbedding:
    if family.bands:
        raise ValueError(f"bands is {family.bands}, but only the points of diagrams have a persistence")
    directions = family.directions(measures.points.shape[1], rng)
    return one_layer(
        chains_along(directions, family.place(directions, measures.points, measures.weights, rng))
    )


def diagram_chains(
    family: Chains, measures: Measures, rng: np.random.Generator, plane: Block | None = None
) -> ChainEmbedding:
    """Chains for each layer of `measures`. Other layers share spare ones, in columns further on.

    `plane`, if given, serves for the finite points of every dimension.
    """

    def grow(chosen: Array, finite: bool) -> Block:
        points, weights = measures.points[chosen, :2], measures.weights[chosen]
        if not finite:  # the kernels too read an infinite coordinate as 0
            line = np.ones((1, 2))
            return chains_along(line, family.place(line, np.where(np.isinf(points), 0, points), weights, rng))
        return plane or _signed_chains(family, points, weights, rng)

    layers = measures.points[:, 2].astype(np.int64)
    seen = [layer for layer in np.flatnonzero(np.bincount(layers)).tolist() if layer in _PLACED]
    grown = [grow(layers == layer, layer % KINDS == 0) for layer in seen]
    grown += [grow(layers % KINDS == 0, finite) for finite in (True, False)]
    firsts = offsets_of([len(block["nodes"]) for block in grown])
    blocks, column = np.zeros((LAYERS + 1, 3), np.int64), 0
    for layer in dict.fromkeys(seen + _PLACED):
        block = seen.index(layer) if layer in seen else len(seen) + (layer % KINDS > 0)
        blocks[layer] = firsts[block], firsts[block + 1] - firsts[block], column
        column += blocks[layer, 1] * family.nodes
    blocks[LAYERS, 2] = max(firsts[len(seen)], 1) * family.nodes
    arrays = {name: np.concatenate([block[name] for block in grown]) for name in _NAMES}
    return ChainEmbedding(Bundle(arrays | {"blocks": blocks}), 2, LAYERS)


def _signed_chains(family: Chains, points: Array, weights: Array, rng: np.random.Generator) -> Block:
    """The family's chains for all the finite `points` of a dimension, and two for each band."""
    ends, persistence = with_projections(points), np.abs(points[:, 1] - points[:, 0])
    directions = [family.directions(2, rng), *[np.eye(2)] * family.bands]
    ramps = [_WHOLE, *family.ramps(persistence, weights)]
    positions = []
    for ways, (g, h, i, j) in zip(directions, ramps, strict=True):
        shares = (weights * np.minimum(g * persistence + h, i * persistence + j).clip(0, 1)).repeat(2)
        positions.append(family.place(ways, ends[shares > 0], shares[shares > 0], rng))
    every = np.concatenate(directions)
    block = chains_along(every, np.concatenate(positions), every @ ONTO_DIAGONAL, family.slices)
    return block | {"ramps": np.repeat(ramps, [len(ways) for ways in directions], axis=0)}
