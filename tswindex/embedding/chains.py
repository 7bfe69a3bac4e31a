"""Clouds and diagrams on chains, as dense rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..base.diagram_layout import (
    FIRST_WHOLLY_INFINITE,
    KINDS,
    LAYER,
    LAYERS,
    as_clouds,
    finite_part,
    infinite_groups,
)
from ..base.rows import DenseRows, Rows
from ..measures import Array, Measures, offsets_of
from ..storage import Bundle, Parts
from . import chain_rows
from .chain_erasure import respaced
from .embedding import Embedding
from .strata import relative_means

WHOLE = 0.0, 1.0, 0.0, 1.0
"""The ramps of a chain that takes all of every point."""

PLACED_LAYERS = [layer for layer in range(LAYERS) if layer % KINDS < FIRST_WHOLLY_INFINITE]
"""Those whose points have a finite coordinate."""

_PROBED = 3
"""At most so many chains of a layer, in directions far apart, tell how finely it resolves a point."""


class Block(NamedTuple):
    """Some chains as they are stored. `maps` has the heads and tails; the rest is as in `ChainArrays`."""

    maps: Array
    ramps: Array
    nodes: Array


class ChainEmbedding(Embedding):
    """The arrays that `chain_rows` describes. The factor 1 / n is in the maps and the nodes.

    The stored `blocks` has each layer's first chain, count of chains and first column, and a last line that
    ends with the least width of a row.
    """

    has_cells = True

    def __init__(self, bundle: Bundle, axes: int, layers: int = 1) -> None:
        """Take the one bundle of `parts`, for points with so many `axes` and `layers`."""
        maps, ramps, nodes = (np.array(bundle[name], np.float64, order="C") for name in Block._fields)
        blocks = np.array(bundle["blocks"], np.int64)
        if not (_is_sound(Block(maps, ramps, nodes), axes) and _fits(blocks, layers, nodes)):
            raise ValueError("the arrays of the chains do not fit together")
        (heads, tails), (firsts, counts, columns) = maps.swapaxes(0, 1).copy(), blocks[:-1].T.copy()
        self._bundle = bundle
        self._chains = chain_rows.ChainArrays(
            heads,
            tails,
            ramps,
            *chain_rows.searchable(nodes),
            firsts,
            counts,
            columns,
            blocks.item(-1),
            layers > 1,
        )
        self._fields = tuple(self._chains)
        self.widest = max(int((columns + counts * (nodes.shape[1] - 1)).max()), blocks.item(-1))

    def rows(self, measures: Measures) -> DenseRows:
        return DenseRows(chain_rows.embed(self._fields, measures.points, measures.weights, measures.offsets))

    def parts(self) -> Parts:
        return {"chains": [self._bundle]}

    def distances(self, rows: Rows, stored: Measures, queries: Array, items: Array) -> Array:
        return chain_rows.distances(
            self._fields, rows.dense(), queries, stored.points, stored.weights, stored.offsets, items
        )

    def groups(self, measures: Measures) -> Array | None:
        return infinite_groups(measures) if self._chains.signed else None

    def restricted(
        self, stored: Iterable[Measures], vectors: Array | None = None, keep_finite: bool = False
    ) -> "ChainEmbedding":
        """With `keep_finite`, the chains of a diagram's finite points stay as they are."""
        chains = self._chains
        nodes = respaced(chains, stored, vectors)
        if keep_finite:
            for first, count in zip(chains.first_chains[::KINDS], chains.chain_counts[::KINDS], strict=True):
                nodes[first : first + count] = chains.nodes[first : first + count]
        roots, maps = _roots(nodes), np.stack([chains.heads, chains.tails], axis=1)
        maps[:, :, -1] -= roots * maps[:, :, :-1].any(axis=2)
        return _embedding(Block(maps, chains.ramps, nodes - roots), self._bundle["blocks"])

    def coarseness(self, measures: Measures) -> Array:
        if not self._chains.signed:
            return relative_means(replace(measures, points=self.cell_sizes(measures.points)), measures)
        finite = finite_part(measures)
        clouds, layers = as_clouds(finite), finite.points[:, LAYER].repeat(2)
        sizes = np.empty(len(layers))
        for layer in np.unique(finite.points[:, LAYER]).astype(int):
            sizes[layers == layer] = self.cell_sizes(clouds.points[layers == layer], layer)
        return relative_means(replace(clouds, points=sizes), clouds)

    def cell_sizes(self, points: Array, layer: int = 0) -> Array:
        """A point's cell is its edge. Beyond an end, it also takes in the way back and forth."""
        chains, first = self._chains, self._chains.first_chains[layer]
        ramps = chains.ramps[first : first + chains.chain_counts[layer]]
        whole = first + np.flatnonzero((ramps == WHOLE).all(axis=1))
        probed, sizes = whole[:: len(whole) // _PROBED + 1], np.zeros(len(points))
        for nodes, head in zip(chains.nodes[probed], chains.heads[probed], strict=True):
            along = points @ head[:-1] + head[-1]
            edges = np.diff(nodes)[nodes[1:-1].searchsorted(along)]
            beyond = np.abs(along - along.clip(nodes[0], nodes[-1]))
            sizes += (edges + 2 * beyond) / (np.linalg.norm(head[:-1]) * len(probed))
        return sizes


def _is_sound(block: Block, axes: int) -> bool:
    maps, ramps, nodes = block
    return bool(
        nodes.ndim == 2
        and nodes.shape[1] > 2
        and maps.shape == (len(nodes), 2, axes + 1)
        and ramps.shape == (len(nodes), 4)
        and all(np.isfinite(array).all() for array in block)
        and (np.diff(nodes) >= 0).all()
        and (np.sign(nodes[:, [0, (nodes.shape[1] - 1) // 2, -1]]) == (-1, 0, 1)).all()
    )


def _fits(blocks: Array, layers: int, nodes: Array) -> bool:
    if blocks.shape != (layers + 1, 3) or blocks.min() < 0 or blocks.max() > layers * nodes.size:
        return False
    firsts, counts, columns = blocks.T
    width = columns[0] + counts[0] * (nodes.shape[1] - 1)
    return bool((firsts + counts).max() <= len(nodes) and (layers > 1 or width <= columns[-1]))


def _roots(nodes: Array) -> Array:
    return nodes[:, (nodes.shape[1] - 1) // 2, None]


def chains_along(directions: Array, positions: Array, tails: Array | None = None, slices: int = 0) -> Block:
    """Chains with nodes at `positions` along `directions`, each weighing 1 / `slices` or else equally.

    Without `tails`, points start from the root.
    """
    (count, axes), slices, roots = directions.shape, slices or len(directions), _roots(positions)
    maps = np.zeros((count, 2, axes + 1))
    maps[:, 0] = np.hstack([directions, -roots])
    if tails is not None:
        maps[:, 1] = np.hstack([tails, -roots])
    return Block(maps / slices, np.tile(WHOLE, (count, 1)), (positions - roots) / slices)


def one_layer(block: Block) -> ChainEmbedding:
    """The embedding of clouds on the chains of `block`."""
    count, nodes = block.nodes.shape
    return _embedding(block, np.array([[0, count, 0], [0, 0, count * (nodes - 1)]]))


def in_layers(own: dict[int, Block], plane: Block, line: Block) -> ChainEmbedding:
    """The embedding of diagrams, of which some layers have their `own` chains.

    The other layers come in columns further on, and share the chains of `plane` if finite, or else of `line`.
    """
    seen, edges = sorted(own), plane.nodes.shape[1] - 1
    grown = [*(own[layer] for layer in seen), plane, line]
    starts = offsets_of([len(block.nodes) for block in grown])
    layers = np.array([*dict.fromkeys(seen + PLACED_LAYERS)])
    numbers = np.append(np.arange(len(seen)), len(seen) + (layers[len(seen) :] % KINDS > 0))
    counts, blocks = np.diff(starts)[numbers], np.zeros((LAYERS + 1, 3), np.int64)
    blocks[layers] = np.column_stack([starts[numbers], counts, offsets_of(counts)[:-1] * edges])
    blocks[-1, -1] = max(starts[len(seen)], 1) * edges
    return _embedding(Block(*map(np.concatenate, zip(*grown, strict=True))), blocks)


def _embedding(chains: Block, blocks: Array) -> ChainEmbedding:
    axes = chains.maps.shape[2] - 1
    return ChainEmbedding(Bundle(chains._asdict() | {"blocks": blocks}), axes, len(blocks) - 1)
