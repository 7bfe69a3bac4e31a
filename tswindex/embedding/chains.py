"""Clouds and diagrams on chains, as dense rows."""

import numpy as np

from ..measures import Array, Measures, offsets_of
from ..rows import DenseRows, Rows
from ..storage import Bundle, Parts
from ..trees.chains import Chains
from .chain_rows import embed, push_distances, searchable
from .embedding import Embedding
from .layers import KINDS, LAYERS, ONTO_DIAGONAL, infinite_groups, with_projections

Block = dict[str, Array]
"""The `maps` and `nodes` of the chains of one layer."""

_PLACED = [layer for layer in range(LAYERS) if layer % KINDS < 5]
"""The layers whose points have a finite coordinate."""


class ChainEmbedding(Embedding):
    """The `maps`, `nodes` and `blocks` that `chain_rows` describes. The factor 1 / n is in the first two.

    A last row of `blocks` gives, in place of a first column, the least width of a row.
    """

    def __init__(self, bundle: Bundle, axes: int, layers: int = 1) -> None:
        """Take the one bundle of `parts`, for points with so many `axes` and `layers`."""
        maps, nodes = (np.array(bundle[name], np.float64, order="C") for name in ("maps", "nodes"))
        blocks = np.array(bundle["blocks"], np.int64, order="C")
        if not (
            nodes.ndim == 2
            and nodes.shape[1] > 2
            and maps.shape == (len(nodes), 2, axes + 1)
            and np.isfinite(maps).all()
            and np.isfinite(nodes).all()
            and blocks.shape == (layers + 1, 3)
            and blocks.min() >= 0
            and blocks.max() <= layers * nodes.size
            and (blocks[:, 0] + blocks[:, 1]).max() <= len(nodes)
            and (layers > 1 or blocks[0, 2] + blocks[0, 1] * (nodes.shape[1] - 1) <= blocks[1, 2])
        ):
            raise ValueError("the arrays of the chains do not fit together")
        self._bundle, self.count = bundle, int(blocks[:, 1].max())
        self.widest = int((blocks[:, 2] + blocks[:, 1] * (nodes.shape[1] - 1)).max())
        self._chains = maps, *searchable(nodes), blocks

    def rows(self, measures: Measures) -> DenseRows:
        return DenseRows(embed(measures.points, measures.weights, measures.offsets, self._chains))

    def parts(self) -> Parts:
        return {"chains": [self._bundle]}

    def recheck(
        self,
        queries: Measures,
        rows: Rows,
        stored: Measures,
        start: int,
        top: tuple[Array, Array],
        offsets: Array,
        items: Array,
        bounds: Array,
    ) -> None:
        arrays = stored.points, stored.weights, stored.offsets
        push_distances(rows.dense(), arrays, self._chains, start, top, (offsets, items, bounds))

    def groups(self, measures: Measures) -> Array | None:
        return infinite_groups(measures) if len(self._chains[3]) > 2 else None


def chains_along(directions: Array, positions: Array, tails: Array | None = None) -> Block:
    """Chains with nodes at `positions` along `directions`. Without `tails`, points start from the root."""
    count, axes = directions.shape
    roots = positions[:, (positions.shape[1] - 1) // 2, None]
    maps = np.zeros((count, 2, axes + 1))
    maps[:, 0] = np.hstack([directions, -roots])
    if tails is not None:
        maps[:, 1] = np.hstack([tails, -roots])
    return {"maps": maps / count, "nodes": (positions - roots) / count}


def one_layer(block: Block) -> ChainEmbedding:
    """The embedding of clouds on the chains of `block`."""
    count, nodes = block["nodes"].shape
    blocks = np.array([[0, count, 0], [0, 0, count * (nodes - 1)]])
    return ChainEmbedding(Bundle(block | {"blocks": blocks}), block["maps"].shape[2] - 1)


def cloud_chains(family: Chains, measures: Measures, rng: np.random.Generator) -> ChainEmbedding:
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
    arrays = {name: np.concatenate([block[name] for block in grown]) for name in ("maps", "nodes")}
    return ChainEmbedding(Bundle(arrays | {"blocks": blocks}), 2, LAYERS)


def _signed_chains(family: Chains, points: Array, weights: Array, rng: np.random.Generator) -> Block:
    directions = family.directions(2, rng)
    positions = family.place(directions, with_projections(points), weights.repeat(2), rng)
    return chains_along(directions, positions, directions @ ONTO_DIAGONAL)
