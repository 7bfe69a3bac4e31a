"""Postings as they are saved, in less than half of their size.

Each array is split into planes, of the first byte of each number, then the second and so on, and those are
deflated. An array that mostly ascends first becomes the differences between its rows, wrapping around.
"""

import zlib
from collections.abc import Mapping

import numpy as np

from ..measures import Array
from .postings import BLOCK, START, Postings
from .smoothing import STEMS

_ROWS: dict[str, np.dtype] = {
    "keys": np.dtype("<u8"),
    "numbers": np.dtype("<u4"),
    "lists": np.dtype(("<u4", 4)),
    "items": np.dtype("<u2"),
    "counts": np.dtype("u1"),
    "lengths": np.dtype("<f4"),
    "buckets": np.dtype("<u4"),
    "signatures": np.dtype("<u4"),
    "signature_offsets": np.dtype("<i8"),
}

_ASCENDING = {"keys", "lists", "items", "buckets", "signature_offsets"}


def packed(postings: Postings) -> dict[str, Array]:
    arrays = {}
    for name, array in postings._asdict().items():
        if name in _ASCENDING:
            array = np.concatenate([array[:1], array[1:] - array[:-1]])
        planes = array.reshape(len(array), -1).view(np.uint8).T.tobytes()
        deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
        arrays[name] = np.frombuffer(deflater.compress(planes) + deflater.flush(), np.uint8)
    return arrays


def unpacked(arrays: Mapping[str, Array]) -> Postings:
    """The postings that gave these `arrays`. It raises `ValueError` unless kernels can safely take them."""
    found = {}
    for name, row in _ROWS.items():
        try:
            planes = np.frombuffer(zlib.decompress(arrays[name].data), np.uint8).reshape(row.itemsize, -1)
        except zlib.error as error:
            raise ValueError(f"{name} cannot be inflated ({error})") from None
        array = np.empty(planes.shape[1], row)
        rows = array.view(np.uint8).reshape(-1, row.itemsize)
        for byte, plane in enumerate(planes):
            rows[:, byte] = plane
        found[name] = array.cumsum(axis=0, dtype=array.dtype, out=array) if name in _ASCENDING else array
    postings = Postings(**found)
    if not _is_sound(postings):
        raise ValueError("their arrays do not fit together")
    return postings


def _is_sound(postings: Postings) -> bool:
    keys, numbers, lists, items, counts, lengths, buckets, signatures, offsets = postings
    count = len(lengths)
    return bool(
        (len(numbers), len(counts), len(offsets)) == (len(keys), len(items), count + 1)
        and count <= BLOCK
        and numbers.max(initial=0) < len(lists) - 1
        and items.max(initial=0) < count
        and ((lengths >= 1) & (lengths < np.inf)).all()
        and _divides(lists[:, START], len(items), count)
        and _divides(buckets, len(keys), len(keys))
        and _divides(offsets, len(signatures), STEMS)
    )


def _divides(starts: Array, total: int, most: int) -> bool:
    """Whether `starts` cut `total` entries into runs of at most `most`."""
    if len(starts) < 2 or (starts[0], starts[-1]) != (0, total):
        return False
    return bool((starts[:-1] <= starts[1:]).all() and np.diff(starts).max() <= most)
