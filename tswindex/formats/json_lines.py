"""JSON Lines: an object, or a bare item, on each line. A `.json` file may hold one array of them instead."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from typing import Any

from ..base.limits import MAX_CHARACTERS
from ..measures import Measure
from .files import FormatError, check_size, head_of, numbered_parts, place, suffix, whole_lines
from .records import Layout, Record
from .tables import require_name

_DECODER, _FILLED = json.JSONDecoder(), re.compile(r"\S")
_ADVICE = "give a value a line, or one array in a .json file"


def json_records(
    path: str, layout: Layout, fields: Sequence[str], weighted: bool = False
) -> Iterator[Record]:
    """A record a value. The item is in the chosen fields, or else in the first of `fields` that is there."""
    for value, where in _values(path, layout.encoding):
        named = isinstance(value, dict)
        yield _record(value, where, layout, fields, weighted) if named else Record(value, where)


def _values(path: str, encoding: str) -> Iterator[tuple[Any, str]]:
    parts = dropwhile(lambda part: part[1].isspace(), numbered_parts(path, encoding))
    head = list(islice(parts, 1))
    if head and suffix(path) == ".json" and head[0][1].lstrip().startswith("["):
        values = _array((part for _, part in chain(head, parts)), path, head[0][0])
        yield from ((value, f"{place(path)}, item {i}") for i, value in enumerate(values))
        return
    for number, line in whole_lines(chain(head, parts), path):
        if not line.isspace():
            try:
                value = json.loads(line.rstrip())
            except (json.JSONDecodeError, RecursionError) as error:
                raise _fault(error, path, number) from None
            yield value, place(path, number)


def _array(parts: Iterator[str], path: str, line: int) -> Iterator[Any]:
    """The values of the one array in a text that starts on `line`, holding little more than one at a time."""
    text, at, ended, first = next(parts).replace("[", " ", 1), 0, False, True
    column = 0  # of the start of `text`
    while True:
        try:
            start = _past_spaces(text, at)
            empty = first and text.startswith("]", start)
            value, stop = (None, start) if empty else _DECODER.raw_decode(text, start)
            if not text.startswith((",", "]"), stop := _past_spaces(text, stop)):
                raise json.JSONDecodeError("Expecting ',' delimiter", text, stop)
        except (json.JSONDecodeError, RecursionError) as error:
            near_end = getattr(error, "pos", -99) > len(text) - 16  # where a value may be cut short
            if ended or not (near_end or str(error).startswith("Unterminated")):
                raise _fault(error, path, line, column) from None
            column = at - text.rfind("\n", 0, at) - 1 + (0 if "\n" in text[:at] else column)
            line, text, at = line + text.count("\n", 0, at), text[at:], 0
            check_size(place(path, line), len(text))
            more = head_of(parts, min(len(text), MAX_CHARACTERS - len(text)) + 2**16)
            text, ended = "".join([text, *more]), not more
            continue
        if not empty:
            yield value
        at, first = stop + 1, False
        if text[stop] == "]":
            break
    if any(part.strip() for part in chain([text[at:]], parts)):
        raise FormatError(place(path), f"text follows the array; {_ADVICE}")


def _past_spaces(text: str, at: int) -> int:
    found = _FILLED.search(text, at)
    return found.start() if found else len(text)


def _fault(error: Exception, path: str, line: int, column: int = 0) -> FormatError:
    """The error for JSON that starts on `line`, after so many `column`s."""
    if not isinstance(error, json.JSONDecodeError):
        return FormatError(place(path, line), "JSON that is nested too deeply")
    column = error.colno + (column if error.lineno == 1 else 0)
    cause = f"not JSON ({error.msg}, column {column}); {_ADVICE}"
    return FormatError(place(path, line + error.lineno - 1), cause)


def _record(
    value: dict[str, Any], where: str, layout: Layout, fields: Sequence[str], weighted: bool
) -> Record:
    names, values = list(value), list(value.values())
    columns = layout.chosen(names, where) or [require_name(names, fields, where, "--columns")]
    item = values[columns[0]]
    if len(columns) > 1 or (item is None and "text" in fields):  # a text that is null is empty
        parts = [values[column] for column in columns if values[column] is not None]
        if not all(isinstance(part, str) for part in parts):
            raise FormatError(where, "several fields can be joined only if all are strings")
        item = "\n".join(parts)
    weights = layout.weight_position(names, where) if weighted else None
    if weights is not None:
        item = Measure(item, values[weights])
    position = layout.id_position(names, where)
    if position is not None and type(values[position]) not in (int, str):
        raise FormatError(
            where, f"the id is {json.dumps(values[position])[:40]}; ids are integers or strings"
        )
    metadata = {names[i]: values[i] for i in layout.kept(names, [*columns, position, weights], where)}
    return Record(item, where, None if position is None else values[position], metadata)
