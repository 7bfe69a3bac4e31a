"""JSON Lines: an object, or a bare item, on each line. A `.json` file may hold one array of them instead."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..measures import Measure
from .files import FormatError, numbered_lines, place, suffix
from .records import Layout, Record
from .tables import require_name


def json_records(
    path: str, layout: Layout, fields: Sequence[str], weighted: bool = False
) -> Iterator[Record]:
    """A record a value. The item is in the chosen fields, or else in the first of `fields` that is there."""
    for value, where in _values(path, layout.encoding):
        named = isinstance(value, dict)
        yield _record(value, where, layout, fields, weighted) if named else Record(value, where)


def _values(path: str, encoding: str) -> Iterator[tuple[Any, str]]:
    for number, line in (lines := numbered_lines(path, encoding)):
        if suffix(path) == ".json" and line.lstrip().startswith("["):
            array = _parsed(line + "".join(rest for _, rest in lines), path, number)
            yield from ((value, f"{place(path)}, item {i}") for i, value in enumerate(array))
        elif not line.isspace():
            yield _parsed(line.rstrip(), path, number), place(path, number)


def _parsed(text: str, path: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = (
            f"not JSON ({error.msg}, column {error.colno}); give a value a line, or one array in a .json file"
        )
        raise FormatError(place(path, line + error.lineno - 1), cause) from None
    except RecursionError:
        raise FormatError(place(path, line), "JSON that is nested too deeply") from None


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
