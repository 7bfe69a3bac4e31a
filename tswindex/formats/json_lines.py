"""JSON Lines: an object, or a bare item, on each line. A `.json` file may hold one array of them instead."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import Any

from msgspec import DecodeError
from msgspec.json import decode

from ..base import limits
from .errors import STANDARD_INPUT, FormatError, Unreadable, check_size, place
from .files import Text, filled_lines, of_one_item, text_blocks
from .records import Record, Source
from .rows import TEXT, Fields, RowReader, checked_document
from .signatures import suffix

_DECODER, _FILLED = json.JSONDecoder(), re.compile(r"\S")
_ADVICE = "give a value a line, or one array in a .json file"
_MOST_READERS = 2**10


def json_records(source: Source, fields: Fields) -> Iterator[Record]:
    """A record a value. The item is in the chosen fields, or else in the first of `fields` that is there."""
    readers: dict[tuple[str, ...], RowReader] = {}
    for value, where in _values(source):
        if not isinstance(value, dict):
            if source.layout.columns:
                raise FormatError(where, "--columns does not apply, since this value has no fields")
            yield Record(checked_document(value, where) if fields is TEXT else value, where)
            continue
        names = tuple(value)
        if names not in readers:
            if len(readers) == _MOST_READERS:
                readers.clear()
            readers[names] = RowReader(names, where, source, fields)
        yield readers[names].record(list(value.values()), where)


def _values(source: Source) -> Iterator[tuple[Any, str]]:
    path, name = source.path, place(source.path)
    blocks: Iterator[Text] = text_blocks(
        path, source.setting("encoding"), 0 if path == STANDARD_INPUT else None
    )
    blocks = dropwhile(lambda block: block.text.isspace(), blocks)
    head = list(islice(blocks, 1))
    blocks = chain(head, blocks)
    start = head[0].text.lstrip()[:200] if head and suffix(path) == ".json" else ""
    count = 0
    try:
        if start.startswith("["):
            for count, value in enumerate(_array((block.text for block in blocks), path, head[0].line), 1):
                yield value, f"{name}, item {count - 1}"
        elif re.match(r"\{\s*\n", start):  # one object, laid out for people
            yield _parsed(of_one_item(blocks, path), path, head[0].line), name
        else:
            for count, (number, line) in enumerate(filled_lines(blocks, path), 1):  # noqa: B007
                yield _parsed(line, path, number), f"{name}, line {number}"
    except FormatError as error:
        if count < 2:  # it does not even start as JSON: settings with comments, say
            raise Unreadable(error.where, error.cause) from None
        raise


def _parsed(text: str, path: str, line: int) -> Any:
    """msgspec is several times as fast. Python's parser also takes NaN and infinity, and words the faults."""
    try:
        return decode(text)
    except (DecodeError, ValueError, RecursionError):
        pass
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise _fault(error, path, line) from None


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
        except (ValueError, RecursionError) as error:
            near_end = getattr(error, "pos", -99) > len(text) - 16  # where a value may be cut short
            if ended or not (near_end or str(error).startswith("Unterminated")):
                raise _fault(error, path, line, column) from None
            column = at - text.rfind("\n", 0, at) - 1 + (0 if "\n" in text[:at] else column)
            line, text, at = line + text.count("\n", 0, at), text[at:], 0
            check_size(place(path, line), len(text))
            more = _head_of(parts, min(len(text), limits.MAX_CHARACTERS - len(text)) + 2**16)
            text, ended = "".join([text, *more]), not more
            continue
        if not empty:
            yield value
        at, first = stop + 1, False
        if text[stop] == "]":
            break
    if any(part.strip() for part in chain([text[at:]], parts)):
        raise FormatError(place(path), f"text follows the array; {_ADVICE}")


def _head_of(texts: Iterable[str], characters: int) -> list[str]:
    """The first of some `texts`, until they have so many `characters`."""
    head = []
    for text in texts:
        head.append(text)
        characters -= len(text)
        if characters <= 0:
            break
    return head


def _past_spaces(text: str, at: int) -> int:
    found = _FILLED.search(text, at)
    return found.start() if found else len(text)


def _fault(error: Exception, path: str, line: int, column: int = 0) -> FormatError:
    """The error for JSON that starts on `line`, after so many `column`s."""
    if not isinstance(error, json.JSONDecodeError):
        return FormatError(place(path, line), "JSON that is nested too deeply, or has a very long number")
    column = error.colno + (column if error.lineno == 1 else 0)
    cause = f"not JSON ({error.msg}, column {column}); {_ADVICE}"
    return FormatError(place(path, line + error.lineno - 1), cause)
