"""BIOM tables, read by the biom package, and the tables and trees in QIIME 2's `.qza` archives."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from ..base.frames import biom_samples
from ..errors import require
from .errors import PathLike, Unreadable, place
from .files import open_seekable, parsed_as, read_text, temporary_copy
from .records import Record, Source
from .signatures import suffix

_HDF5 = b"\x89HDF"


def biom_records(source: Source) -> Iterator[Record]:
    """The samples of a BIOM 1 or 2 file, or of the feature table in a `.qza`, with their metadata."""
    biom = require("biom", "biom")
    with open_seekable(source.path) as stream, parsed_as("BIOM", source.path):
        if _starts_with(stream, b"PK"):
            with _member(stream, "feature-table.biom", source.path) as member, temporary_copy(member) as file:
                table = _table(biom, file)
        else:
            table = _table(biom, stream)
    names = [str(name) for name in table.ids()]
    for name in set(source.layout.columns or ()).difference(names):
        raise Unreadable(place(source.path), f"no sample is named {name!r}")
    wanted, keep = set(source.layout.columns or names), source.setting("keep")
    source.notes.add("left out", (name for name in names if name not in wanted))
    taxon_fields = (table.metadata(axis="observation") or [{}])[0] or {}
    source.notes.add("left out", (f"the taxa's {field}" for field in taxon_fields))
    for name, counts, fields in zip(
        names, biom_samples(table), table.metadata() or [{}] * len(names), strict=True
    ):
        if name in wanted:
            metadata = {field: value for field, value in fields.items() if keep is None or field in keep}
            source.notes.add("kept", metadata)
            source.notes.add("left out", fields.keys() - metadata.keys())
            yield Record(counts, f"{place(source.path)}, sample {name!r}", name, metadata)


def newick_text(path: PathLike, encoding: str | None = None) -> str:
    """The text of a tree in a plain or gzipped file, or in a `.qza`."""
    if suffix(path) != ".qza":
        return read_text(path, encoding)
    with (
        open_seekable(path) as stream,
        parsed_as("QIIME 2", path),
        _member(stream, "tree.nwk", path) as member,
    ):
        return member.read().decode()


def _table(biom: Any, stream: IO[bytes]) -> Any:
    if _starts_with(stream, _HDF5):
        with require("h5py", "biom").File(stream) as file:
            return biom.Table.from_hdf5(file)
    return biom.Table.from_json(json.load(stream))


def _starts_with(stream: IO[bytes], signature: bytes) -> bool:
    head = stream.read(len(signature))
    stream.seek(0, io.SEEK_SET)
    return head == signature


@contextmanager
def _member(stream: IO[bytes], name: str, path: PathLike) -> Iterator[IO[bytes]]:
    """A file of an artifact, which keeps them in UUID/data/."""
    with zipfile.ZipFile(stream) as archive:
        members = {
            own.partition("/data/")[2]: own for own in archive.namelist() if own.split("/")[1:2] == ["data"]
        }
        if name not in members:
            held = ", ".join(filter(None, members)) or "no data"
            raise Unreadable(place(path), f"a QIIME 2 artifact with {held:.80}, not with {name}")
        with archive.open(members[name]) as member:
            yield member
