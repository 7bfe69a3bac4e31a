"""NumPy's `.npy` and `.npz` files, read without pickle, and an item at a time."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ..measures import Measure
from .errors import FormatError, check_size, place
from .files import open_seekable, temporary_copy
from .records import Record, Source

_DAMAGE = (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error)
_RAGGED = ("points", "offsets", "weights", "ids", "labels")


class _Rows:
    """An array in an open `.npy` stream, which gives its rows in order."""

    def __init__(self, stream: IO[bytes], where: str) -> None:
        read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        self.shape, fortran, self.dtype = read(stream)
        if self.dtype.hasobject:
            raise ValueError("an array of objects")
        self._stream, self._where = stream, where
        self._whole: np.ndarray | None = None
        if fortran and len(self.shape) > 1:  # its rows are not one after the other
            with temporary_copy(stream) as file:
                self._whole = np.asarray(np.memmap(file, self.dtype, "r", shape=self.shape, order="F"))

    def take(self, count: int) -> np.ndarray:
        """The next rows, which are all of one item."""
        shape = count, *self.shape[1:]
        check_size(self._where, math.prod(shape), unit="numbers")
        if self._whole is not None:
            rows, self._whole = self._whole[:count].copy(), self._whole[count:]
            return rows
        content = self._stream.read(math.prod(shape) * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype).reshape(shape).copy()

    def all(self) -> np.ndarray:
        return self.take(self.shape[0] if self.shape else 1).reshape(self.shape)


class _Archive:
    """The arrays of an `.npz` file, by name."""

    def __init__(self, file: zipfile.ZipFile, where: str) -> None:
        self._file, self.where = file, where
        self.names = [name.removesuffix(".npy") for name in file.namelist()]

    def __getitem__(self, name: str) -> _Rows:
        return _Rows(self._file.open(f"{name}.npy"), f"{self.where}, array {name!r}")

    def optional(self, name: str, length: int) -> _Rows | None:
        rows = self[name] if name in self.names else None
        if rows is not None and rows.shape != (length,):
            raise FormatError(self.where, f"{name!r} has shape {rows.shape}; expected ({length},)")
        return rows


def array_records(source: Source, axes: int) -> Iterator[Record]:
    """The items of a file, each an array with that many `axes`. A histogram may also be an image.

    An array is one item, or a stack of them. An archive holds one such array, or an item under each name, or
    a scipy sparse matrix, `points` and `weights`, or `points` and `offsets` with optional `weights`, `ids`
    and `labels`.
    """
    where = place(source.path)
    with open_seekable(source.path) as stream:
        is_archive = stream.read(2) == b"PK"
        stream.seek(0)
        try:
            if is_archive:
                with zipfile.ZipFile(stream) as file:
                    yield from _archive(_Archive(file, where), source, axes)
            else:
                yield from _stack(_Rows(stream, where), source, axes)
        except FormatError:
            raise
        except _DAMAGE:
            cause = "not a whole NumPy file of plain arrays (pickles and arrays of objects are not read)"
            raise FormatError(where, cause) from None


def _stack(rows: _Rows, source: Source, axes: int) -> Iterator[Record]:
    where = place(source.path)
    is_image = axes == 1 and math.prod(rows.shape) == source.bins and rows.shape[-1:] != (source.bins,)
    if len(rows.shape) == axes or is_image:
        yield source.whole(rows.all())
    elif len(rows.shape) == axes + 1 or len(rows.shape) > axes == 1:
        yield from (Record(rows.take(1)[0], f"{where}, item {i}") for i in range(rows.shape[0]))
    else:
        raise FormatError(where, f"an array of shape {rows.shape}; expected {axes} or {axes + 1} axes")


def _archive(archive: _Archive, source: Source, axes: int) -> Iterator[Record]:
    names = archive.names
    if {"points", "offsets"} <= set(names):
        source.notes.add("left out", (name for name in names if name not in _RAGGED))
        yield from _ragged(archive)
    elif set(names) == {"points", "weights"}:
        yield source.whole(Measure(archive["points"].all(), archive["weights"].all()))
    elif {"format", "shape", "data"} <= set(names):
        yield from _sparse_rows(archive)
    elif len(names) == 1 and len(archive[names[0]].shape) != axes:
        yield from _stack(archive[names[0]], source, axes)
    else:
        yield from (Record(archive[name].all(), f"{archive.where}, array {name!r}", name) for name in names)


def _sizes(archive: _Archive, name: str, rows: _Rows) -> list[int]:
    """How many of the `rows` each item has, by the offsets of that `name`."""
    offsets, total = np.atleast_1d(archive[name].all()), rows.shape[0] if rows.shape else 1
    rising = offsets.ndim == 1 and offsets.dtype.kind in "iu" and (offsets[1:] >= offsets[:-1]).all()
    if not (rising and len(offsets) and offsets[0] == 0 and offsets[-1] == total):
        raise FormatError(archive.where, f"{name!r} must be integers that rise from 0 to {total:,}")
    return [stop - start for start, stop in pairwise(offsets.tolist())]


def _ragged(archive: _Archive) -> Iterator[Record]:
    points = archive["points"]
    sizes = _sizes(archive, "offsets", points)
    weights = archive.optional("weights", sum(sizes))
    ids, labels = (archive.optional(name, len(sizes)) for name in ("ids", "labels"))
    for i, size in enumerate(sizes):
        yield Record(
            points.take(size) if weights is None else Measure(points.take(size), weights.take(size)),
            f"{archive.where}, item {i}",
            None if ids is None else _scalar(ids),
            {} if labels is None else {"label": _scalar(labels)},
        )


def _scalar(rows: _Rows) -> Any:
    """The next value. A date becomes text, where `item` might give a bare number."""
    value = rows.take(1)
    return (value.astype(str) if value.dtype.kind in "SMm" else value).item()


def _sparse_rows(archive: _Archive) -> Iterator[Record]:
    if archive["format"].all().astype(str) != "csr":
        raise FormatError(archive.where, "save a sparse matrix in CSR form: save_npz(path, matrix.tocsr())")
    (_, width), columns, values = archive["shape"].all().tolist(), archive["indices"], archive["data"]
    check_size(archive.where, width, unit="numbers")
    for i, size in enumerate(_sizes(archive, "indptr", values)):
        own = columns.take(size)
        if own.dtype.kind not in "iu" or own.max(initial=0) >= width:
            raise ValueError("a column is out of range")
        yield Record(np.bincount(own, values.take(size), width), f"{archive.where}, item {i}")
