"""Persistence diagrams as GUDHI, Ripser, DIPHA, Perseus and Hera write them."""

import io
import math
import re
import struct

import numpy as np

from ..base.limits import MAX_CHARACTERS
from .files import (
    ENCODING,
    FormatError,
    PathLike,
    check_size,
    decoded_parts,
    of_one_item,
    open_bytes,
    place,
    whole_lines,
)
from .numbers import matrix, number_rows, parse_numbers

_DIPHA_MAGIC = struct.pack("<q", 8067171840)
_DIPHA_HEADER = struct.Struct("<8xqq")
_DIPHA_DIAGRAM = 2
_DIPHA_PAIR = np.dtype([("dimension", "<i8"), ("birth", "<f8"), ("death", "<f8")])
_RIPSER_HEADING = re.compile(r"\s*persistence\s+intervals\s+in\s+dim\s+(\d+):", re.IGNORECASE)
_RIPSER_INTERVAL = re.compile(r"\s*\[([^,]+),([^,)]*)\)")

_Lines = list[tuple[int, str]]


def read_diagram(path: PathLike, *, perseus: bool | None = None, encoding: str = ENCODING) -> np.ndarray:
    """One diagram: rows of (birth, death), or of (birth, death, dimension) if the file gives dimensions.

    The content tells the format: DIPHA's binary, Ripser's output, or lines of `[[field] dimension] birth
    death`, as GUDHI, Hera and Perseus write. A class that never dies has an infinite death. Perseus writes
    that as −1, which elsewhere is a value like any other, so a file that reads both ways needs `perseus`.
    """
    with open_bytes(path) as stream:
        content = stream.read(MAX_CHARACTERS + 1)
    check_size(place(path), len(content), unit="bytes")
    if content.startswith(_DIPHA_MAGIC):
        return _dipha(content, place(path))
    parts = decoded_parts(io.BufferedReader(io.BytesIO(content)), path, encoding)
    lines = list(of_one_item(whole_lines(parts, path), path))
    if any(_RIPSER_HEADING.match(line) for _, line in lines):
        return _ripser(lines, path)
    return _columns(lines, path, perseus)


def _dipha(content: bytes, where: str) -> np.ndarray:
    if len(content) < _DIPHA_HEADER.size:
        raise FormatError(where, "a DIPHA file that is cut short")
    kind, count = _DIPHA_HEADER.unpack_from(content)
    if kind != _DIPHA_DIAGRAM:
        raise FormatError(where, f"a DIPHA file of type {kind}, not a persistence diagram")
    if len(content) != _DIPHA_HEADER.size + count * _DIPHA_PAIR.itemsize:
        raise FormatError(where, f"announces {count:,} DIPHA pairs, but has {len(content):,} bytes")
    pairs = np.frombuffer(content, _DIPHA_PAIR, offset=_DIPHA_HEADER.size)
    essential = pairs["dimension"] < 0  # dimension d is then stored as −d − 1
    deaths = np.where(essential, np.inf, pairs["death"])
    dimensions = np.where(essential, -pairs["dimension"] - 1, pairs["dimension"])
    return np.column_stack([pairs["birth"], deaths, dimensions])


def _ripser(lines: _Lines, path: PathLike) -> np.ndarray:
    rows, dimension = [], None
    for number, line in lines:
        if heading := _RIPSER_HEADING.match(line):
            dimension = int(heading[1])
        elif dimension is None:
            if _RIPSER_INTERVAL.match(line):
                raise FormatError(place(path, number), "an interval before 'persistence intervals in dim N:'")
        elif line.strip():
            interval = _RIPSER_INTERVAL.match(line)
            if not interval:
                raise FormatError(place(path, number), f"expected [birth,death), found {line.strip()[:40]!r}")
            ends = parse_numbers([interval[1], interval[2].strip() or "inf"], place(path, number))
            rows.append([*ends, dimension])
    return matrix(rows, 3)


def _columns(lines: _Lines, path: PathLike, perseus: bool | None) -> np.ndarray:
    numbered = list(number_rows(lines, path))
    for number, row in numbered:
        if not 2 <= len(row) <= 4:
            raise FormatError(
                place(path, number), f"expected [dimension] birth death, not {len(row)} numbers"
            )
        if any(map(math.isnan, row)):
            raise FormatError(place(path, number), "nan is not a birth or a death")
        if len(row) > 2 and (row[-3] < 0 or not row[-3].is_integer()):
            cause = f"expected dimension birth death, but {row[-3]} is not a dimension"
            raise FormatError(place(path, number), cause)
    rows = matrix([row for _, row in numbered], 2)
    if rows.shape[1] > 2:
        return rows[:, [-2, -1, -3]]
    never = rows[:, 1] == -1
    if perseus:
        rows[never, 1] = np.inf
    elif perseus is None and never.any() and (rows == rows.round()).all() and (rows[:, 0] >= 0).all():
        raise FormatError(
            place(path, numbered[never.argmax()][0]),
            "a death of -1 means 'never' only if Perseus wrote the file; "
            "say which with --perseus or --no-perseus (in Python, perseus=)",
        )
    return rows
