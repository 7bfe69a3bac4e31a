"""Exact ℓ1 search in sparse rows: ‖q − x‖₁ = ‖q‖₁ + ‖x‖₁ − 2 Σ min(q_c, x_c), over shared columns only.

Values are rounded up to whole steps, so the sum gives a lower bound with a known error. A *list* holds the
positive or the negative values of one column, as postings of 16 bits of row and 16 of value. A crowded list
has a byte for every row instead, which counts *strides* of several steps, and postings only for what exceeds
255 strides. Its bytes are read only for the blocks of rows that they could still bring among the nearest.
"""

from collections.abc import Mapping

import numpy as np

from ..base.jit import jit
from ..base.rows import Rows
from ..base.topk import Top
from ..measures import Array, offsets_of
from .inverted_scan import BLOCK, BYTE, MOST, margin_of, scan
from .searcher import Recheck, Searcher, Source

CROWDED = 1 / 12
"""The share of the rows above which a list gets a byte for each."""

_STEPS_A_VALUE, _STRIDES_A_VALUE = 256, 64
"""How many steps the mean value of a typical row has, and at most how many strides that of a list."""

_MAX_WIDTH = 2**30

_TYPES = {
    "keys": np.int32,
    "starts": np.int64,
    "peaks": np.uint16,
    "postings": np.uint32,
    "bytes": np.uint8,
    "strides": np.uint8,
    "norms": np.float32,
}


class InvertedSearcher(Searcher):
    """List i is for `keys[i]`: a column, plus `width` for its negative values. Crowded lists come first."""

    @staticmethod
    def build(count: int, rows: Source, points: float) -> dict[str, Array]:
        own = rows(0, count).sparse()
        stored = own.offsets, own.columns, own.values
        sizes, totals, norms, largest = _survey(*stored, own.width)
        filled = norms > 0
        typical = np.median(norms[filled]) / np.diff(own.offsets)[filled].mean() if filled.any() else 1.0
        step = max(typical / _STEPS_A_VALUE, np.sort(largest)[count * 99 // 100] / MOST, 1e-300)

        keys = np.flatnonzero(sizes != 0)
        is_crowded = sizes[keys] > max(count, BLOCK) * CROWDED
        crowded = keys[is_crowded]
        needed = totals[crowded] / sizes[crowded] / (step * _STRIDES_A_VALUE)
        strides = (2 ** np.ceil(np.log2(needed.clip(1, 128)))).astype(np.uint8)
        by_stride = strides.argsort(kind="stable")
        keys, strides = np.concatenate([crowded[by_stride], keys[~is_crowded]]), strides[by_stride]
        lists = sizes  # reused: from here on, the list of each key
        lists[keys] = np.arange(len(keys))

        bytes_, peaks = np.zeros((len(crowded), _padded(count)), np.uint8), np.zeros(len(keys), np.uint16)
        ends, nothing = np.zeros(len(keys), np.int64), np.empty(0, np.uint32)
        _fill(stored, own.width, step, lists, strides, bytes_, peaks, ends, nothing)
        starts = offsets_of(ends)
        postings = np.empty(starts[-1], np.uint32)
        _fill(stored, own.width, step, lists, strides, bytes_, peaks, starts[:-1].copy(), postings)
        padded = np.full(_padded(count), np.inf, np.float32)
        padded[:count] = np.minimum(norms, 1e30 * step) / step
        arrays: tuple[Array, ...] = keys.astype(np.int32), starts, peaks, postings, bytes_, strides, padded
        scalars: dict[str, Array] = {"step": np.array([step]), "width": np.array([own.width])}
        return dict(zip(_TYPES, arrays, strict=True)) | scalars

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        keys, starts, peaks, postings, bytes_, strides, norms = found = [arrays[name] for name in _TYPES]
        step, width = float(arrays["step"].item()), int(arrays["width"].item())
        if not (
            [(array.dtype, array.ndim) for array in found]
            == [(dtype, 2 if name == "bytes" else 1) for name, dtype in _TYPES.items()]
            and count <= MOST + 1
            and 0 < step < np.inf
            and 0 <= width <= _MAX_WIDTH
            and len(keys) == len(peaks) == len(starts) - 1 >= len(bytes_) == len(strides)
            and bytes_.shape[1] == len(norms) == _padded(count)
            and strides.all()
            and (starts[0], starts[-1]) == (0, len(postings))
            and (starts[:-1] <= starts[1:]).all()
            and keys.view(np.uint32).max(initial=0) < max(2 * width, 1)
        ):
            raise ValueError("the arrays of an inverted index do not fit together")
        lists = np.zeros(keys.max(initial=0) + 1, np.int32)
        lists[keys] = np.arange(1, len(keys) + 1)
        margin = margin_of(strides)
        lowered = norms * np.float32(1 - margin)
        errors = np.where(norms < 1e29, norms * np.float32(4 * margin), np.float32(np.inf))
        self._arrays = lists, starts, peaks, postings, strides, bytes_, lowered, errors
        self._step, self._margin, self._width = step, margin, width

    def search(
        self, queries: Rows, allowed: Array, start: int, top: Top, recheck: Recheck, effort: float
    ) -> None:
        own = queries.sparse()
        rows = own.offsets, own.columns, own.values
        recheck(*scan(self._arrays, self._step, self._margin, self._width, rows, allowed, top[0]))


def _padded(count: int) -> int:
    """An odd number of blocks, so that the bytes of different lists do not fight for one cache set."""
    return (-(-count // BLOCK) | 1) * BLOCK


@jit
def _survey(offsets: Array, columns: Array, values: Array, width: int) -> tuple[Array, Array, Array, Array]:
    """How many rows have each key, and their sum; and each row's norm and largest value."""
    sizes, totals = np.zeros(2 * width, np.int32), np.zeros(2 * width)
    norms, largest = np.empty(len(offsets) - 1), np.empty(len(offsets) - 1)
    for row in range(len(norms)):
        norm = peak = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            key, value = columns[entry] + width * (values[entry] < 0), abs(values[entry])
            sizes[key] += 1
            totals[key] += value
            norm, peak = norm + value, max(peak, value)
        norms[row], largest[row] = norm, peak
    return sizes, totals, norms, largest


@jit
def _fill(
    rows: tuple[Array, Array, Array],
    width: int,
    step: float,
    lists: Array,
    strides: Array,
    bytes_: Array,
    peaks: Array,
    ends: Array,
    postings: Array,
) -> None:
    """Write `bytes_`, each list's peak, and its `postings` from `ends` on; with none, only advance `ends`."""
    offsets, columns, values = rows
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            own = lists[columns[entry] + width * (values[entry] < 0)]
            steps = int(min(np.ceil(abs(values[entry]) * (1 / step)), MOST))
            peaks[own] = max(peaks[own], steps)
            if own < len(strides):
                bytes_[own, row] = min(np.ceil(steps / strides[own]), BYTE)
                steps -= BYTE * int(np.int64(strides[own]))
            if steps > 0:
                if len(postings):
                    postings[ends[own]] = steps << 16 | row
                ends[own] += 1
