"""Named arrays that never change, and so are written once."""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from xxhash import xxh3_128_hexdigest

from ..errors import StorageError
from ..measures import Array
from .mapping import map_bytes, release

_ALIGNMENT = 64
DTYPES = frozenset(["|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"])


class Entry(NamedTuple):
    """What a manifest says of one array."""

    dtype: str
    shape: tuple[int, ...]
    checksum: str

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


Layout = Mapping[str, Entry]
"""The arrays of a file, from first to last. Each is padded with zeros to a multiple of 64 bytes."""


class Bundle(Mapping[str, Array]):
    """Numeric arrays, in memory or mapped from a file. A mapped one is verified when first asked for."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = dict(arrays)
        self._layout: Layout | None = None
        self._unverified: set[str] = set()
        self._mapped: Array | None = None
        self._origin = "an index in memory"
        self._copy: tuple[int, ...] | None = None
        """Identifies the file that this bundle was last read from or written to."""

    @classmethod
    def open(cls, file: BinaryIO, layout: Layout) -> "Bundle":
        """Map a file that `write` made. It may then be closed, or even removed."""
        status = os.fstat(file.fileno())
        size = sum(_padded(entry.size) for entry in layout.values())
        if status.st_size != size:
            fault = "cut short" if status.st_size < size else "damaged"
            raise StorageError(f"{file.name} is {fault}: it has {status.st_size:,} bytes, not {size:,}")
        mapped, arrays, start = map_bytes(file, size), {}, 0
        for name, entry in layout.items():
            arrays[name] = mapped[start : start + entry.size].view(entry.dtype).reshape(entry.shape)
            start += _padded(entry.size)
        bundle = cls(arrays)
        bundle._layout, bundle._unverified, bundle._mapped = layout, set(layout), mapped
        bundle._origin, bundle._copy = str(file.name), _identity(status)
        return bundle

    def __getitem__(self, name: str) -> Array:
        if name in self._unverified:
            self._verify(name)
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (dict(self),)

    def shape(self, name: str) -> tuple[int, ...]:
        """The shape of an array, without reading it."""
        return self._arrays[name].shape

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    @property
    def layout(self) -> Layout:
        """It is computed at most once, so damage can never get a checksum of its own."""
        if self._layout is None:
            self._layout = {name: _entry(name, array) for name, array in self._arrays.items()}
        return self._layout

    def write(self, file: BinaryIO) -> None:
        for name, array in self._arrays.items():
            self._verify(name)
            file.write(_bytes(array).data)
            file.write(bytes(_padded(array.nbytes) - array.nbytes))
        file.flush()
        self._copy = _identity(os.fstat(file.fileno()))
        if self._mapped is not None:
            release(self._mapped)

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds this bundle. The file that it came from, or went to, is not read."""
        if not path.is_file():
            return False
        if _identity(path.stat()) != self._copy:
            try:
                with path.open("rb") as file:
                    found = Bundle.open(file, self.layout)
                for name in found:
                    found._verify(name)
            except StorageError:
                return False
            self._copy = found._copy
        return True

    def _verify(self, name: str) -> None:
        if xxh3_128_hexdigest(_bytes(self._arrays[name]).data) != self.layout[name].checksum:
            raise StorageError(f"{self._origin} is damaged: the checksum of its array {name!r} is wrong")
        self._unverified.discard(name)


Parts = Mapping[str, Sequence[Bundle]]
"""Lists of bundles, by name."""


def digest(layout: Layout) -> str:
    """A name that only a bundle with this content has."""
    return xxh3_128_hexdigest(json.dumps(layout).encode())


def _entry(name: str, array: Array) -> Entry:
    if array.dtype.str not in DTYPES:
        raise TypeError(f"array {name!r} has dtype {array.dtype}; only little-endian numbers can be stored")
    return Entry(array.dtype.str, array.shape, xxh3_128_hexdigest(_bytes(array).data))


def _bytes(array: Array) -> Array:
    return array.ravel().view(np.uint8)


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _unpickled(arrays: Mapping[str, Array]) -> Bundle:
    """joblib and Dask hand over read-only arrays, for which numba would compile every kernel again."""
    return Bundle(
        {name: np.require(array, requirements=["C", "A", "W", "E"]) for name, array in arrays.items()}
    )
