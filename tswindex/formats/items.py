"""Which reader serves which space and format."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from .arrays import array_records
from .diagrams import read_diagram
from .files import FormatError, files_under, numbered_lines, numbered_parts, of_one_item, place, suffix
from .json_lines import json_records
from .numbers import matrix, number_rows
from .otu import read_otu_table
from .records import Layout, Record, file_record
from .table_items import TEXT_COLUMNS, cloud_rows, diagram_rows, document_rows, histogram_rows

Reader = Callable[[str, Layout], Iterable[Record]]

_FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "table",
    ".tsv": "table",
    ".npy": "numpy",
    ".npz": "numpy",
}


def read_records(paths: Iterable[str], space: str, layout: Layout) -> Iterator[Record]:
    """The items of a space in files and folders, one at a time."""
    readers = _READERS[space]
    for path in paths:
        folder = os.path.isdir(path)
        for file in files_under(path, layout.glob) if folder else [path]:
            plain = "file" if folder and "file" in readers else next(iter(readers))
            name = layout.format or _FORMATS.get(suffix(file), plain)
            if name not in readers:
                raise FormatError(place(file), f"{space} are read from {', '.join(readers)}, not from {name}")
            try:
                yield from readers[name](file, layout)
            except FormatError as error:
                where, cause = error.args
                advice = "; --glob chooses among a folder's files, and --format says how to read them"
                raise FormatError(where, cause + advice * folder) from None


def read_points(path: str, encoding: str) -> np.ndarray:
    """The points of a file that has one on each row. A flat array is a set of points on a line."""
    rows = np.array([record.item for record in read_records([path], "histograms", Layout(encoding=encoding))])
    return rows.T if len(rows) == 1 and _FORMATS.get(suffix(path)) == "numpy" else rows


def _lines(path: str, layout: Layout) -> Iterator[Record]:
    lines = numbered_lines(path, layout.encoding)
    return (Record(line.strip(), place(path, number)) for number, line in lines if not line.isspace())


def _number_lines(path: str, layout: Layout) -> Iterator[Record]:
    rows = number_rows(numbered_lines(path, layout.encoding), path)
    return (Record(np.array(row), place(path, number)) for number, row in rows)


def _document(path: str, layout: Layout) -> Iterator[Record]:
    lines = of_one_item(numbered_parts(path, layout.encoding), path)
    yield file_record("".join(line for _, line in lines), path)


def _cloud(path: str, layout: Layout) -> Iterator[Record]:
    rows = number_rows(of_one_item(numbered_lines(path, layout.encoding), path), path)
    yield file_record(matrix((row for _, row in rows), 1), path)


def _diagram(path: str, layout: Layout) -> Iterator[Record]:
    yield file_record(read_diagram(path, perseus=layout.perseus, encoding=layout.encoding), path)


def _samples(path: str, layout: Layout) -> Iterator[Record]:
    samples = read_otu_table(path, only=layout.columns, encoding=layout.encoding, quotes=layout.quotes)
    return (Record(counts, f"{place(path)}, sample {name!r}", name) for name, counts in samples.items())


def _arrays(path: str, layout: Layout, axes: int) -> Iterator[Record]:
    return array_records(path, axes)


# The first format of each space serves files whose names tell nothing, and standard input.
_READERS: dict[str, dict[str, Reader]] = {
    "documents": {
        "lines": _lines,
        "file": _document,
        "table": document_rows,
        "jsonl": partial(json_records, fields=[*TEXT_COLUMNS, "tokens"]),
    },
    "histograms": {
        "lines": _number_lines,
        "table": histogram_rows,
        "jsonl": partial(json_records, fields=["weights", "counts", "histogram"]),
        "numpy": partial(_arrays, axes=1),
    },
    "clouds": {
        "file": _cloud,
        "table": cloud_rows,
        "jsonl": partial(json_records, fields=["points"], weighted=True),
        "numpy": partial(_arrays, axes=2),
    },
    "diagrams": {
        "file": _diagram,
        "table": diagram_rows,
        "jsonl": partial(json_records, fields=["points", "diagram"]),
        "numpy": partial(_arrays, axes=2),
    },
    "phylogeny": {"table": _samples, "jsonl": partial(json_records, fields=["counts"])},
}
