"""From the options to records, ids and settings, and from a faulty item back to its file and line."""

import re
from argparse import Namespace
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from ..core.records import Id
from ..errors import ItemError
from ..formats.files import FormatError, numbered_lines, place
from ..formats.items import read_records
from ..formats.records import Layout, Record


def records_of(paths: Iterable[str], space: str, options: Namespace, **overrides: Any) -> Iterator[Record]:
    """The items of files and folders, read as the options say."""
    given = {field.name: getattr(options, field.name, None) for field in fields(Layout)} | overrides
    return read_records(paths, space, Layout(**{k: v for k, v in given.items() if v is not None}))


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


def known_ids(path: str, index: Container[Id], encoding: str) -> list[Id]:
    """The ids in a file that has one on each line."""
    lines = numbered_lines(path, encoding)
    return [known_id(line.strip(), index, place(path, number)) for number, line in lines if line.strip()]
