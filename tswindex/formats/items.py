"""Which reader serves which space and format, and which settings each takes."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from . import otu
from .arrays import array_records
from .columns import Columns
from .delimited import DelimitedTable
from .diagrams import NAMES, diagram_file, diagram_table
from .dialect import EmptyTable, Expected
from .errors import Unreadable, place
from .folders import files_under
from .json_lines import json_records
from .meshes import mesh_records
from .parquet import open_parquet
from .point_tables import cloud_rows
from .qiime import biom_records
from .records import Layout, Notes, Record, Source, as_option
from .rows import FIELDS, TEXT, TEXT_COLUMNS, RowReader, document_rows, histogram_rows
from .signatures import suffix
from .table import Table
from .texts import HTML_ENDINGS, file_document, line_documents

_ENDINGS = {
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "table": (".csv", ".tsv"),
    "numpy": (".npy", ".npz"),
    "parquet": (".parquet", ".pq"),
    "html": HTML_ENDINGS,
    "mesh": (".off", ".ply"),
    "biom": (".biom", ".qza"),
}
_FORMAT_OF_ENDING = {ending: name for name, endings in _ENDINGS.items() for ending in endings}

_COLUMNS = {"columns", "id_column", "weight_column", "keep"}
_DIALECT = {"delimiter", "decimal", "skip_rows", "header", "quotes"}
FOLDER_SETTINGS = ("glob", "exclude", "gitignore")


def format_of(path: str, space: str, given: str | None, in_folder: bool) -> str:
    """The format that is `given`, or that the ending tells, or else the usual one of the space."""
    if space not in _READERS:
        raise ValueError(f"files of the space {space!r} are not read; insert its items from Python")
    readers = _READERS[space]
    usual = "file" if in_folder and "file" in readers else next(iter(readers))
    return given or _FORMAT_OF_ENDING.get(suffix(path), usual)


def settings_of(space: str, format_name: str) -> set[str]:
    """The settings of a `Layout` that bear on a file."""
    if format_name == "table" or (format_name in ("lines", "file") and space != "documents"):
        settings = _COLUMNS | _DIALECT | {"perseus"}
    else:
        settings = {
            "jsonl": _COLUMNS,
            "parquet": _COLUMNS,
            "mesh": _COLUMNS,
            "biom": {"columns", "keep"},
        }.get(format_name, set())
    only_for = {
        "weight_column": space == "clouds",
        "perseus": space == "diagrams",
        "decimal": space != "documents",
    }
    text = set() if format_name in ("numpy", "parquet", "mesh", "biom") else {"encoding"}
    return {setting for setting in settings if only_for.get(setting, True)} | text | {"format"}


def check_settings(layout: Layout, space: str, formats: Iterable[str], folders: bool) -> None:
    """Refuse a setting that applies to none of the inputs, which have these `formats`."""
    names = sorted(set(formats))
    usable = {*(FOLDER_SETTINGS if folders else ()), *chain(*(settings_of(space, name) for name in names))}
    for setting in layout.given().keys() - usable:
        if setting in FOLDER_SETTINGS:
            raise ValueError(f"{as_option(setting)} chooses among the files of a folder, and no input is one")
        if names or not folders:
            inputs = (
                f"{space} in the format {' or '.join(names)}" if names else "a command that reads no file"
            )
            raise ValueError(f"{as_option(setting)} does not apply to {inputs}")


def read_file(source: Source, space: str, in_folder: bool = False) -> Iterator[Record]:
    """The items of a space in one file. A file of another kind raises `Unreadable` at once."""
    name, readers = format_of(source.path, space, source.layout.format, in_folder), _READERS[space]
    if name not in readers:
        raise Unreadable(place(source.path), f"{space} are read from {', '.join(readers)}, not from {name}")
    records = iter(readers[name](source))
    return chain(list(islice(records, 1)), records)


def read_records(
    paths: Iterable[str],
    space: str,
    layout: Layout,
    skipped: list[str] | None = None,
    names: Sequence[str] = (),
) -> Iterator[Record]:
    """The items in files and folders. A folder's files of other kinds are listed in `skipped`."""
    for path in paths:
        if not os.path.isdir(path):
            yield from read_file(Source(path, layout, names=names), space)
            continue
        for name in files_under(path, layout, Notes()):
            try:
                source = Source(Path(path, name).as_posix(), layout, names=names)
                records = read_file(source, space, in_folder=True)
            except Unreadable as error:
                if skipped is None:
                    raise
                skipped.append(str(error))
            else:
                yield from records


def read_points(source: Source) -> tuple[np.ndarray, list[str] | None]:
    """The points of a file that has one on each row, and their names if it gives any that are not numbers.

    A flat array is a set of points on a line.
    """
    records = list(read_file(source, "histograms"))
    rows = np.array([record.item for record in records])
    if len(rows) == 1 and format_of(source.path, "histograms", None, False) == "numpy":
        return rows.T, None
    labels = (record.id or record.metadata.get("bin") or record.metadata.get("name") for record in records)
    names = [str(label or 0) for label in labels]
    return rows, None if all(name.isdecimal() for name in names) else names


def _delimited(source: Source, space: str, plain: bool = False) -> Iterator[Record]:
    layout = source.layout.over(source.earlier)
    chosen = [*(layout.columns or ()), *filter(None, [layout.id_column, layout.weight_column])]
    expected = _EXPECTED[space]
    names = [*expected.names, *chosen, *(source.names if space in ("clouds", "histograms") else ())]
    try:
        table = DelimitedTable(source, replace(expected, names=names, plain=plain))
    except EmptyTable:
        if not plain:
            raise
        return iter([source.whole(np.empty((0, 1)))] if space == "clouds" else [])
    return _TABLE_READERS[space](table)


def _parquet(source: Source, space: str) -> Iterator[Record]:
    """An item on each row if a column holds whole items, as lists or texts; else as in any other table."""
    with open_parquet(source) as table:
        columns, fields = Columns(table.names, table.where, source), FIELDS[space]
        item = next(iter(columns.chosen(Unreadable)), columns.find(fields.names))
        if fields is not TEXT and (item is None or not table.is_nested(item)):
            yield from _TABLE_READERS[space](table)
            return
        columns.check_keep()
        reader = RowReader(table.names, table.where, source, fields, table.binary_columns())
        for row, values in table.rows([] if fields is TEXT else [*reader.item, reader.weights]):
            yield reader.record(values, table.place(row))


_EXPECTED = {
    "documents": Expected(TEXT_COLUMNS, "text"),
    "histograms": Expected(["id"], "counts"),
    "clouds": Expected(["id", "weight", "x"]),
    "diagrams": Expected(["id", *NAMES]),
    "phylogeny": otu.EXPECTED,
}

_TABLE_READERS: dict[str, Callable[[Table], Iterator[Record]]] = {
    "documents": document_rows,
    "histograms": histogram_rows,
    "clouds": cloud_rows,
    "diagrams": diagram_table,
    "phylogeny": otu.sample_records,
}

Reader = Callable[[Source], Iterable[Record]]

_OWN_READERS: dict[str, dict[str, Reader]] = {
    "documents": {"lines": line_documents, "file": file_document, "html": file_document},
    "histograms": {
        "lines": partial(_delimited, space="histograms", plain=True),
        "numpy": partial(array_records, axes=1),
    },
    "clouds": {
        "file": partial(_delimited, space="clouds", plain=True),
        "numpy": partial(array_records, axes=2),
        "mesh": mesh_records,
    },
    "diagrams": {"file": diagram_file, "numpy": partial(array_records, axes=2)},
    "phylogeny": {"table": partial(_delimited, space="phylogeny"), "biom": biom_records},
}

_READERS: dict[str, dict[str, Reader]] = {
    space: {
        **own,
        "table": partial(_delimited, space=space),
        "jsonl": partial(json_records, fields=FIELDS[space]),
        "parquet": partial(_parquet, space=space),
    }
    for space, own in _OWN_READERS.items()
}
"""The first format of each space serves standard input, and files whose names tell nothing."""
