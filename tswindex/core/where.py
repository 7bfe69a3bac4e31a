"""Filters on metadata, in the notation of MongoDB and Chroma."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..hits import FILE_FIELD
from ..measures import Array
from .fields import KINDS, NULL, NUMBER, OTHER, STRING, Value, value_of
from .records import MAX_DEPTH
from .segment import Segment
from .state import State

_OPERATORS = ("$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin")
_FIELDS_NAMED, _FILTERS_KEPT = 20, 8


class Comparison(NamedTuple):
    """A `field` is `$eq`, `$gt`, `$gte`, `$lt` or `$lte` to any of `values`; or, if `negated`, it is not."""

    field: str
    operator: str
    values: list[Value]
    negated: bool

    def mask(self, segment: Segment) -> Array:
        column = segment.column(self.field)
        if len(self.values) == 1:  # the usual case, which needs no grouping
            column = column.seen_as(self.values[0][0])
            mask = column.matching([column.span(self.operator, self.values[0])])
        else:
            mask = np.zeros(segment.count, bool)
            for kind in {kind for kind, _ in self.values}:
                own = column.seen_as(kind)
                mask |= own.matching(
                    [own.span(self.operator, value) for value in self.values if value[0] == kind]
                )
        return ~mask if self.negated else mask

    def comparisons(self) -> Iterator["Comparison"]:
        yield self


class Junction(NamedTuple):
    """Any of the `parts` holds if `is_or`, and else all of them do. There is at least one."""

    is_or: bool
    parts: list["Filter"]

    def mask(self, segment: Segment) -> Array:
        mask, join = self.parts[0].mask(segment), np.logical_or if self.is_or else np.logical_and
        for part in self.parts[1:]:
            join(mask, part.mask(segment), out=mask)
        return mask

    def comparisons(self) -> Iterator[Comparison]:
        for part in self.parts:
            yield from part.comparisons()


Filter = Comparison | Junction


def parse_where(where: Any, depth: int = 0) -> Filter | None:
    """None for an empty mapping, which every item matches."""
    if not isinstance(where, Mapping):
        raise TypeError(f"where has {where!r:.80}; a filter is a dict, such as {{'label': 'cars'}}")
    if depth > MAX_DEPTH:
        raise ValueError(f"where is nested more than {MAX_DEPTH} deep")
    parts: list[Filter] = []
    for key, value in where.items():
        if not isinstance(key, str):
            raise TypeError(f"where has the key {key!r}; the name of a field is a string")
        if key in ("$and", "$or"):
            parts.append(_junction(key, value, depth))
        elif key.startswith("$"):
            raise ValueError(f"where has {key!r} where a field, '$and' or '$or' is expected")
        elif isinstance(value, Mapping) and value:
            parts += [_comparison(key, operator, operand) for operator, operand in value.items()]
        else:
            parts.append(_comparison(key, "$eq", value))
    return Junction(False, parts) if len(parts) > 1 else next(iter(parts), None)


def _junction(operator: str, filters: Any, depth: int) -> Junction:
    parts = [parse_where(own, depth + 1) for own in filters] if isinstance(filters, list | tuple) else []
    if not parts or None in parts:
        raise ValueError(f"{operator} has {filters!r:.80}; it takes a list of filters, none of them empty")
    return Junction(operator == "$or", [part for part in parts if part])


def _comparison(field: str, operator: Any, operand: Any) -> Comparison:
    if operator not in _OPERATORS:
        raise ValueError(
            f"where has the operator {operator!r} for {field!r}; it must be one of {', '.join(_OPERATORS)}"
        )
    if operator in ("$in", "$nin"):
        if isinstance(operand, str | bytes | Mapping) or not np.iterable(operand):
            raise TypeError(f"{operator} has {operand!r:.80} for {field!r}; it takes a list")
        return Comparison(field, "$eq", [_value(field, own) for own in operand], operator == "$nin")
    value = _value(field, operand)
    if operator in ("$eq", "$ne"):
        return Comparison(field, "$eq", [value], operator == "$ne")
    if value[0] not in (NUMBER, STRING):
        raise TypeError(f"{operator} has {operand!r} for {field!r}; it takes a number or a string")
    return Comparison(field, operator, [value], False)


def _value(field: str, operand: Any) -> Value:
    is_plain_numpy = isinstance(operand, np.generic) and operand.dtype.kind in "biufU"
    value = value_of(operand.item() if is_plain_numpy else operand)
    if value[0] == OTHER:
        raise TypeError(
            f"where compares {field!r} with {operand!r:.80}; give a string, a number, a boolean or None, "
            "or for several of them {'$in': [...]}"
        )
    return value


def matching(where: Filter, state: State) -> tuple[list[Array], int]:
    """The mask of each segment's live items that match, and their count. The state keeps the latest few."""
    latest = state.derived.get("filters", [])
    for earlier, found in latest:
        if earlier == where:
            return found
    masks = [where.mask(live.segment) for live in state.segments]
    for mask, live in zip(masks, state.segments, strict=True):
        if live.size < len(mask):
            mask &= live.alive
    found = masks, sum(int(np.count_nonzero(mask)) for mask in masks)
    state.derived["filters"] = [(where, found), *latest[: _FILTERS_KEPT - 1]]
    return found


def kinds_held(state: State, field: str) -> set[int]:
    """The kinds of value that the stored items have in a field. It is empty if none has the field."""
    key = f"kinds in {field}"
    if key not in state.derived:
        columns = [(live.segment.column(field), live.alive) for live in state.segments]
        state.derived[key] = {
            kind for kind in range(len(KINDS)) if any(column.has(kind, alive) for column, alive in columns)
        }
    return state.derived[key]


def some_fields(state: State) -> list[str]:
    """The fields of the first and the last items, for a message."""
    names: dict[str, Any] = {}
    for live in (*state.segments[:1], *state.segments[-1:]):
        alive = np.flatnonzero(live.alive)
        for metadata in live.segment.metadata([*alive[:50].tolist(), *alive[-50:].tolist()]):
            names |= metadata if isinstance(metadata, dict) else {}
    return [name for name in names if name != FILE_FIELD]


def check_where(where: Filter, state: State) -> None:
    """Refuse a comparison that could only be a slip. An empty index has nothing to tell that by."""
    for comparison in where.comparisons() if state.segments else ():
        kinds = kinds_held(state, comparison.field)
        for live in () if kinds else state.segments:  # misspelt fields must not fill a service's memory
            live.segment.columns.pop(comparison.field, None)
        check_comparison(comparison, kinds, () if kinds else some_fields(state))


def check_comparison(comparison: Comparison, kinds: set[int], fields: Iterable[str]) -> None:
    """`kinds` are those that the items hold in its field, and `fields` some that they have."""
    if not kinds:
        known = ", ".join(f"{name!r:.40}" for name in islice(fields, _FIELDS_NAMED))
        raise ValueError(
            f"no item has the field {comparison.field!r} in its metadata"
            + f"; some have {known}" * bool(known)
        )
    held, asked = kinds - {NULL, OTHER}, {kind for kind, _ in comparison.values} - {NULL}
    if held and asked and held.isdisjoint(asked):
        kind, value = max(comparison.values)
        raise ValueError(
            f"where compares {comparison.field!r} with the {KINDS[kind]} {value!r:.80}, "
            f"but that field holds only {' and '.join(f'{KINDS[own]}s' for own in sorted(held))}"
        )
