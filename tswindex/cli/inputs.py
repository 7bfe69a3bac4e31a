"""From the options to a layout and to ids, and from a faulty item back to its file and line."""

import re
from argparse import Namespace
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields

from ..core.records import Id
from ..errors import ItemError
from ..formats.errors import FormatError, place
from ..formats.files import numbered_lines
from ..formats.records import Layout, Record


def layout_of(options: Namespace) -> Layout:
    """What the options say about reading files."""
    return Layout(**{setting.name: getattr(options, setting.name, None) for setting in fields(Layout)})


def noting(records: Iterable[Record], places: list[str]) -> Iterator[Record]:
    """The same records, with the place of each added to `places`."""
    for record in records:
        places.append(record.where)
        yield record


@contextmanager
def placing_faults(places: Sequence[str]) -> Iterator[None]:
    """Name a faulty item by the place that it was read from."""
    try:
        yield
    except ItemError as error:
        raise FormatError(places[error.position], error.reason) from error


def stored_form(id: Id, index: Container[Id]) -> Id:
    """The id as the index has it. A command line or a CSV file cannot tell 7 from "7"."""
    twin = str(id) if isinstance(id, int) else int(id) if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", id) else id
    return twin if id not in index and twin in index else id


def known_id(text: str, index: Container[Id], where: str) -> Id:
    id = stored_form(text, index)
    if id not in index:
        raise FormatError(where, f"no item has the id {text!r}")
    return id


def known_ids(paths: Iterable[str], index: Container[Id], encoding: str | None) -> list[Id]:
    """The ids in files that have one on each line."""
    return [
        known_id(line.strip(), index, place(path, number))
        for path in paths
        for number, line in numbered_lines(path, encoding)
    ]
