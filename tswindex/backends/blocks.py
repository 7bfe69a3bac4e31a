"""Matrices that are computed a block at a time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..base.jit import jit
from ..base.progress import tracked
from ..base.rows import DenseRows, Rows, SparseRows
from ..base.threads import parallel_map
from ..measures import Array, join_offsets

Fill = Callable[[Array, int, int, int, int], None]
"""Takes `out`, `top`, `bottom`, `left` and `right`, and computes `out[top:bottom, left:right]`."""


def in_blocks(
    fill: Fill, shape: tuple[int, int], block: tuple[int, int], symmetric: bool, threads: int | None
) -> Array:
    """A matrix filled a `block` at a time, on threads. If `symmetric`, its upper half is mirrored."""
    out = np.empty(shape)

    def blocks() -> Iterator[tuple[int, int, int, int]]:
        for top in range(0, shape[0], block[0]):
            for left in range(top if symmetric else 0, shape[1], block[1]):
                yield top, min(top + block[0], shape[0]), left, min(left + block[1], shape[1])

    def fill_block(bounds: tuple[int, int, int, int]) -> int:
        fill(out, *bounds)
        if symmetric:
            _mirror(out, *bounds)
        return (bounds[1] - bounds[0]) * (bounds[3] - bounds[2])

    tops = range(0, shape[0], block[0])
    total = sum(min(block[0], shape[0] - top) * (shape[1] - top * symmetric) for top in tops)
    for _ in tracked(parallel_map(fill_block, blocks(), threads), "Measuring", "pairs", total, int):
        pass
    return out


@jit
def _mirror(out: Array, top: int, bottom: int, left: int, right: int) -> None:
    for j in range(left, right):
        for i in range(top, min(bottom, j)):
            out[j, i] = out[i, j]


def stacked(parts: Sequence[Rows]) -> Rows:
    """The rows of all `parts`, of which there is at least one, at the greatest of their widths."""
    if len(parts) == 1:
        return parts[0]
    width = max(part.width for part in parts)
    if isinstance(parts[0], DenseRows):
        return DenseRows(np.concatenate([widened(part.dense(), width) for part in parts]))
    sparse = [part.sparse() for part in parts]
    return SparseRows(
        join_offsets([part.offsets for part in sparse]),
        np.concatenate([part.columns for part in sparse]),
        np.concatenate([part.values for part in sparse]),
        width,
    )


def widened(matrix: Array, width: int) -> Array:
    """`matrix`, with further columns of zeros up to `width`."""
    return matrix if matrix.shape[1] == width else np.pad(matrix, ((0, 0), (0, width - matrix.shape[1])))
