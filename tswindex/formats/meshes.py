"""The vertices of OFF and PLY files, read by trimesh."""

import io
from collections.abc import Iterator

import numpy as np

from ..base import limits
from ..errors import require
from .errors import FormatError, check_size, place
from .files import open_bytes, parsed_as
from .point_tables import cloud_rows
from .records import Record, Source
from .table import ArrayTable

_AXES = ("x", "y", "z")


def mesh_records(source: Source) -> Iterator[Record]:
    """The one cloud of a file. The vertices of a PLY file may have other properties, which can be chosen."""
    with open_bytes(source.path) as stream:
        content = stream.read(8 * limits.MAX_CHARACTERS + 1)
    check_size(place(source.path), -(-len(content) // 8), unit="numbers")
    is_ply = content.lstrip()[:3].lower() == b"ply"
    with parsed_as("PLY" if is_ply else "OFF", source.path):
        columns = _ply_vertices(content, source) if is_ply else _off_vertices(content, source)
    return cloud_rows(ArrayTable(source, columns), _AXES)


def _ply_vertices(content: bytes, source: Source) -> dict[str, np.ndarray]:
    load = require("trimesh.exchange.ply", "mesh").load_ply
    elements = load(io.BytesIO(content), fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"]
    vertices = elements.pop("vertex")
    source.notes.add("left out", (f"the {name}s" for name, element in elements.items() if element["length"]))
    if not vertices["length"]:
        return {name: np.empty(0) for name in _AXES}
    columns = {name: np.ravel(vertices["data"][name]) for name in vertices["properties"]}
    if any(len(column) != vertices["length"] for column in columns.values()):
        raise FormatError(place(source.path), f"announces {vertices['length']:,} vertices, but is cut short")
    return columns


def _off_vertices(content: bytes, source: Source) -> dict[str, np.ndarray]:
    first = next((line for line in io.BytesIO(content) if line.strip()[:1] not in b"#"), b"")
    if first.strip().startswith((b"nOFF", b"4")):  # trimesh would take the first three coordinates
        raise FormatError(place(source.path), "an OFF file in other than three dimensions, which is not read")
    mesh = require("trimesh.exchange.off", "mesh").load_off(io.BytesIO(content))
    source.notes.add("left out", ["the faces"] if len(mesh["faces"]) else [])
    return dict(zip(_AXES, mesh["vertices"].T, strict=True))
