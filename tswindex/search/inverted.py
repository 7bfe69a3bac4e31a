"""Exact ℓ1 search in sparse rows: ‖q − x‖₁ = ‖q‖₁ + ‖x‖₁ − 2 Σ min(q_c, x_c), over shared columns only.

Values are rounded up to whole steps, so the sum gives a lower bound with a known error. A *list* holds the
positive or the negative values of one column, as postings of 16 bits of row and 16 of value. A crowded list
keeps its first 255 steps in a byte for every row instead, and these are read only for the blocks of rows
that they could still bring among the nearest.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ..jit import kernel
from ..measures import Array, offsets_of
from ..rows import Rows
from .inverted_scan import BLOCK, BYTE, MOST, scan
from .searcher import Recheck, Searcher, Top

CROWDED = 1 / 16
"""The share of the rows above which a list gets a byte for each."""

_STEPS_A_VALUE = 128
"""How many steps the mean value of a typical row has."""

_MAX_WIDTH = 2**30

_TYPES = {
    "keys": np.int32,
    "starts": np.int64,
    "peaks": np.uint16,
    "postings": np.uint32,
    "bytes": np.uint8,
    "norms": np.float32,
}


class InvertedSearcher(Searcher):
    """List i is for `keys[i]`: a column, plus `width` for its negative values. Crowded lists come first."""

    @staticmethod
    def build(count: int, rows: Callable[[int, int], Rows], points: float) -> dict[str, Array]:
        own = rows(0, count).sparse()
        stored = own.offsets, own.columns, own.values
        sizes, norms, largest = _survey(*stored, own.width)
        filled = norms > 0
        typical = np.median(norms[filled]) / np.diff(own.offsets)[filled].mean() if filled.any() else 1.0
        step = max(typical / _STEPS_A_VALUE, np.sort(largest)[count * 99 // 100] / MOST, 1e-300)

        keys = np.flatnonzero(sizes != 0)
        is_crowded = sizes[keys] > max(count, BLOCK) * CROWDED
        crowded = keys[is_crowded]
        keys = np.concatenate([crowded[np.argsort(-sizes[crowded], kind="stable")], keys[~is_crowded]])
        lists = sizes  # reused: from here on, the list of each key
        lists[keys] = np.arange(len(keys))

        blocks = -(-count // BLOCK)
        bytes_, peaks = np.zeros((blocks, len(crowded), BLOCK), np.uint8), np.zeros(len(keys), np.uint16)
        ends, nothing = np.zeros(len(keys), np.int64), np.empty(0, np.uint32)
        _fill(*stored, own.width, step, lists, bytes_, peaks, ends, nothing)
        starts = offsets_of(ends)
        postings = np.empty(starts[-1], np.uint32)
        _fill(*stored, own.width, step, lists, bytes_, peaks, starts[:-1].copy(), postings)
        padded = np.full(blocks * BLOCK, np.inf, np.float32)
        padded[:count] = np.minimum(norms, 1e30 * step) / step
        arrays = keys.astype(np.int32), starts, peaks, postings, bytes_, padded
        return dict(zip(_TYPES, arrays, strict=True)) | {
            "step": np.array([step]),
            "width": np.array([own.width]),
        }

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        keys, starts, peaks, postings, bytes_, norms = found = [arrays[name] for name in _TYPES]
        step, width, blocks = float(arrays["step"].item()), int(arrays["width"].item()), -(-count // BLOCK)
        if not (
            [(array.dtype, array.ndim) for array in found]
            == [(dtype, 3 if name == "bytes" else 1) for name, dtype in _TYPES.items()]
            and count <= MOST + 1
            and 0 < step < np.inf
            and 0 <= width <= _MAX_WIDTH
            and len(keys) == len(peaks) == len(starts) - 1 >= bytes_.shape[1]
            and (len(bytes_), bytes_.shape[2], len(norms)) == (blocks, BLOCK, blocks * BLOCK)
            and (starts[0], starts[-1]) == (0, len(postings))
            and (starts[:-1] <= starts[1:]).all()
            and keys.view(np.uint32).max(initial=0) < max(2 * width, 1)
        ):
            raise ValueError("the arrays of an inverted index do not fit together")
        lists = np.zeros(keys.max(initial=0) + 1, np.int32)
        lists[keys] = np.arange(1, len(keys) + 1)
        errors = np.where(norms < 1e29, norms * np.float32(2.0**-18), np.float32(np.inf))
        self._arrays = lists, starts, peaks, postings, bytes_, norms * np.float32(1 - 2.0**-20), errors
        self._step, self._width = step, width

    def search(
        self, queries: Rows, allowed: Array, start: int, top: Top, recheck: Recheck, effort: float
    ) -> None:
        own = queries.sparse()
        recheck(
            *scan(
                self._arrays, self._step, self._width, own.offsets, own.columns, own.values, allowed, top[0]
            )
        )


@kernel
def _survey(offsets: Array, columns: Array, values: Array, width: int) -> tuple[Array, Array, Array]:
    """How many rows have each key, and each row's norm and largest value."""
    sizes, norms, largest = (
        np.zeros(2 * width, np.int32),
        np.empty(len(offsets) - 1),
        np.empty(len(offsets) - 1),
    )
    for row in range(len(norms)):
        norm = peak = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            sizes[columns[entry] + width * (values[entry] < 0)] += 1
            norm, peak = norm + abs(values[entry]), max(peak, abs(values[entry]))
        norms[row], largest[row] = norm, peak
    return sizes, norms, largest


@kernel
def _fill(
    offsets: Array,
    columns: Array,
    values: Array,
    width: int,
    step: float,
    lists: Array,
    bytes_: Array,
    peaks: Array,
    ends: Array,
    postings: Array,
) -> None:
    """Write `bytes_`, each list's peak, and its `postings` from `ends` on; with none, only advance `ends`."""
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            own = lists[columns[entry] + width * (values[entry] < 0)]
            steps = int(min(np.ceil(abs(values[entry]) * (1 / step)), MOST))
            peaks[own] = max(peaks[own], steps)
            if own < bytes_.shape[1]:
                bytes_[row // BLOCK, own, row % BLOCK] = min(steps, BYTE)
                steps -= BYTE
            if steps > 0:
                if len(postings):
                    postings[ends[own]] = steps << 16 | row
                ends[own] += 1
