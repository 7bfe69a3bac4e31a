"""JSON Lines: an object, or a bare item, on each line."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..measures import Measure
from .files import FormatError, numbered_lines, place
from .records import Layout, Record
from .tables import require_name


def json_records(
    path: str, layout: Layout, fields: Sequence[str], weighted: bool = False
) -> Iterator[Record]:
    """A record a line. The item is in the chosen fields, or else in the first of `fields` that is there."""
    for number, line in numbered_lines(path, layout.encoding):
        if line.isspace():
            continue
        where = place(path, number)
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            cause = f"not JSON ({error.msg}, column {error.pos + 1}); each line must be one whole value"
            raise FormatError(where, cause) from None
        except RecursionError:
            raise FormatError(where, "JSON that is nested too deeply") from None
        yield (
            _record(value, where, layout, fields, weighted)
            if isinstance(value, dict)
            else Record(value, where)
        )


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
