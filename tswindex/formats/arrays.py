"""NumPy's `.npy` and `.npz` files, read without pickle."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..measures import Measure
from .files import FormatError, open_bytes, place
from .records import Record, file_record

_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)


def array_records(path: str, axes: int) -> Iterator[Record]:
    """The items of a file, each an array with that many `axes`.

    An array is one item, or a stack of them. An archive holds one such array, or an item under each name, or
    a scipy sparse matrix, `points` and `weights`, or `points` and `offsets` with optional `weights`, `ids`
    and `labels`.
    """
    source: Any = path
    mapped = os.path.isfile(path) and path.lower().endswith((".npy", ".npz"))
    if not mapped:
        with open_bytes(path) as stream:
            source = io.BytesIO(stream.read())
    try:
        loaded = np.load(source, mmap_mode="r" if mapped else None, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            yield from _stack(np.asarray(loaded), path, axes)
        else:
            with loaded:
                yield from _archive(loaded, path, axes)
    except FormatError:
        raise
    except _DAMAGE:
        cause = "not a whole NumPy file of plain arrays (pickles and arrays of objects are not read)"
        raise FormatError(place(path), cause) from None


def _stack(array: np.ndarray, path: str, axes: int) -> Iterator[Record]:
    if array.ndim == axes:
        yield file_record(np.array(array), path)  # a copy, so that the file is not held open
    elif array.ndim == axes + 1:
        yield from (Record(item, f"{place(path)}, item {i}") for i, item in enumerate(array))
    else:
        raise FormatError(place(path), f"an array of shape {array.shape}; expected {axes} or {axes + 1} axes")


def _archive(archive: Any, path: str, axes: int) -> Iterator[Record]:
    names = archive.files
    if {"points", "offsets"} <= set(names):
        yield from _ragged(archive, place(path))
    elif set(names) == {"points", "weights"}:
        yield file_record(Measure(archive["points"], archive["weights"]), path)
    elif {"format", "shape", "data"} <= set(names):
        yield from _sparse_rows(archive, place(path))
    elif len(names) == 1 and np.ndim(archive[names[0]]) != axes:
        yield from _stack(np.asarray(archive[names[0]]), path, axes)
    else:
        yield from (Record(archive[name], f"{place(path)}, array {name!r}", name) for name in names)


def _ragged(archive: Any, where: str) -> Iterator[Record]:
    points, offsets = np.atleast_1d(archive["points"], archive["offsets"])
    rising = offsets.ndim == 1 and offsets.dtype.kind in "iu" and (offsets[1:] >= offsets[:-1]).all()
    if not (rising and len(offsets) and offsets[0] == 0 and offsets[-1] == len(points)):
        raise FormatError(where, f"'offsets' must be integers that rise from 0 to {len(points):,}")
    count = len(offsets) - 1
    weights = _optional(archive, "weights", len(points), where)
    ids, labels = (_optional(archive, name, count, where) for name in ("ids", "labels"))
    for i in range(count):
        span = slice(offsets[i], offsets[i + 1])
        yield Record(
            points[span] if weights is None else Measure(points[span], weights[span]),
            f"{where}, item {i}",
            None if ids is None else ids[i].item(),
            {} if labels is None else {"label": labels[i].item()},
        )


def _optional(archive: Any, name: str, length: int, where: str) -> np.ndarray | None:
    array = archive.get(name)
    if array is not None and array.shape != (length,):
        raise FormatError(where, f"{name!r} has shape {array.shape}; expected ({length},)")
    return array.astype(str) if array is not None and array.dtype.kind == "S" else array


def _sparse_rows(archive: Any, where: str) -> Iterator[Record]:
    from scipy.sparse import csr_array

    if archive["format"].astype(str) != "csr":
        raise FormatError(where, "save a sparse matrix in CSR form: save_npz(path, matrix.tocsr())")
    rows = csr_array((archive["data"], archive["indices"], archive["indptr"]), tuple(archive["shape"]))
    rows.check_format()
    for i in range(rows.shape[0]):
        span = slice(rows.indptr[i], rows.indptr[i + 1])
        yield Record(np.bincount(rows.indices[span], rows.data[span], rows.shape[1]), f"{where}, item {i}")
