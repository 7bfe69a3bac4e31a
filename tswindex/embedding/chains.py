"""Clouds and diagrams on chains, as dense rows."""

from collections.abc import Iterable

import numpy as np

from ..base.diagram_layout import KINDS, as_clouds, finite_part, infinite_groups
from ..base.rows import DenseRows, Rows
from ..base.topk import Top
from ..measures import Array, Measures
from ..storage import Bundle, Parts
from .chain_erasure import Occupancy, evenly
from .chain_rows import embed, push_distances, searchable
from .embedding import Embedding
from .strata import relative_means

Block = dict[str, Array]
"""The `maps`, `ramps` and `nodes` of the chains of one layer."""

ARRAYS = "maps", "ramps", "nodes"

WHOLE = 0.0, 1.0, 0.0, 1.0
"""The ramps of a chain that takes all of every point."""

_PROBED = 3
"""At most so many chains of a layer, in directions far apart, tell how finely it resolves a point."""


class ChainEmbedding(Embedding):
    """The arrays that `chain_rows` describes. The factor 1 / n is in `maps` and `nodes`.

    A last row of `blocks` gives, in place of a first column, the least width of a row.
    """

    def __init__(self, bundle: Bundle, axes: int, layers: int = 1) -> None:
        """Take the one bundle of `parts`, for points with so many `axes` and `layers`."""
        maps, ramps, nodes = (np.array(bundle[name], np.float64, order="C") for name in ARRAYS)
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
        self._bundle, self._layered = bundle, layers > 1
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
        return infinite_groups(measures) if self._layered else None

    def restricted(
        self, stored: Iterable[Measures], vectors: Array | None = None, finite: bool = True
    ) -> "ChainEmbedding":
        """The chains still cover the range of any `vectors`. Those of finite points stay unless `finite`."""
        maps, ramps, nodes, _, blocks = self._chains
        chains, axes = [Occupancy(line) for line in nodes], maps.shape[2] - 1
        corners = [] if vectors is None else [vectors.min(axis=0), vectors.max(axis=0)]
        for measures in (part for part in stored if len(part.weights)):
            points = np.nan_to_num(measures.points[:, :axes], posinf=0, neginf=0)
            corners += [points.min(axis=0), points.max(axis=0)]
            layers = measures.points[:, 2] if self._layered else np.zeros(len(points))
            for layer in np.unique(layers).astype(int):
                own, (first, count) = points[layers == layer], blocks[layer, :2]
                for chain in range(first, first + count):
                    for end in maps[chain, : 1 + (self._layered and layer % KINDS == 0)]:
                        chains[chain].add(own @ end[:-1] + end[-1])
        box = np.array(corners or np.zeros((1, axes)))
        positions, maps = np.empty(nodes.shape), maps.copy()
        for chain, occupancy, head in zip(positions, chains, maps[:, 0], strict=True):
            if vectors is not None and not self._layered and occupancy.edges.any():
                along = vectors @ head[:-1] + head[-1]
                occupancy.add(along[[along.argmin(), along.argmax()]])
            if occupancy.edges.any():
                chain[:] = occupancy.respaced(head[-1])
            else:
                terms = box * head[:-1]
                low, high = terms.min(axis=0).sum(), terms.max(axis=0).sum()
                chain[:] = evenly(len(chain), low + head[-1], high + head[-1], head[-1])
        for first, count, _ in () if finite else blocks[:-1:KINDS]:
            positions[first : first + count] = nodes[first : first + count]
        roots = positions[:, (nodes.shape[1] - 1) // 2, None]
        maps[:, :, -1] -= roots * maps[:, :, :-1].any(axis=2)
        arrays = {"maps": maps, "ramps": ramps, "nodes": positions - roots, "blocks": blocks}
        return ChainEmbedding(Bundle(arrays), axes, len(blocks) - 1)

    def coarseness(self, measures: Measures) -> Array:
        """A point's cell is its edge. Beyond an end, it also takes in the way back and forth."""
        maps, ramps, nodes, _, blocks = self._chains
        clouds, layers = measures, np.zeros(len(measures.weights))
        if self._layered:
            finite = finite_part(measures)
            clouds, layers = as_clouds(finite), finite.points[:, 2].repeat(2)
        cells = np.zeros(len(layers))
        for layer in np.unique(layers).astype(int):
            own, (first, count) = layers == layer, blocks[layer, :2]
            whole = first + np.flatnonzero((ramps[first : first + count] == WHOLE).all(axis=1))
            points, chains = clouds.points[own], whole[:: len(whole) // _PROBED + 1]
            for chain in chains:
                line, direction = nodes[chain], maps[chain, 0, :-1]
                along = points @ direction + maps[chain, 0, -1]
                edges = np.diff(line)[line[1:-1].searchsorted(along)]
                beyond = np.abs(along - along.clip(line[0], line[-1]))
                cells[own] += (edges + 2 * beyond) / (np.linalg.norm(direction) * len(chains))
        return relative_means(cells, clouds)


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
        "ramps": np.tile(WHOLE, (count, 1)),
        "nodes": (positions - roots) / slices,
    }


def one_layer(block: Block) -> ChainEmbedding:
    """The embedding of clouds on the chains of `block`."""
    count, nodes = block["nodes"].shape
    blocks = np.array([[0, count, 0], [0, 0, count * (nodes - 1)]])
    return ChainEmbedding(Bundle(block | {"blocks": blocks}), block["maps"].shape[2] - 1)
