"""One field of a segment's metadata as a column of small integers, which filters compare quickly."""

import copy
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..base.lazy import lazy
from ..measures import Array

KINDS = ("null", "boolean", "number", "string", "other")
NULL, BOOLEAN, NUMBER, STRING, OTHER = range(len(KINDS))

Value = tuple[int, Any]
"""A kind, and a value of that kind. These sort, and True is not 1."""

Span = tuple[int, int]
"""The codes from the first, to before the second."""

_KIND_OF = {bool: BOOLEAN, int: NUMBER, float: NUMBER, str: STRING, type(None): NULL}
_ABSENT = object()
_NUMERAL = re.compile(r"[+-]?(?:([0-9]{1,100})|(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+)(?:[eE][+-]?[0-9]+)?)")

_FEW_SPANS = 8
"""More spans than this take longer to compare with than to look up in a table."""


def value_of(plain: Any) -> Value:
    """NaN stands for a missing value, as in pandas. All lists and mappings are one value."""
    kind = _KIND_OF.get(type(plain), OTHER) if plain == plain else NULL
    return kind, 0 if kind in (NULL, OTHER) else plain


class Column:
    """A value's code is its rank among the distinct ones, so a comparison selects one span of codes."""

    def __init__(self, metadata: Iterable[Any], field: str) -> None:
        numbers: dict[Value, int] = {}
        codes, present, elements, owners = [], [], [], []
        for item, own in enumerate(metadata):
            found = _at_path(own, field)
            present.append(found is not _ABSENT)
            codes.append(numbers.setdefault(value_of(None if found is _ABSENT else found), len(numbers)))
            if type(found) is list:
                elements += [numbers.setdefault(value_of(element), len(numbers)) for element in found]
                owners += [item] * len(found)
        self._values, ranks = _ranked(list(numbers))
        self._codes, self._element_codes = ranks[codes], ranks[elements]
        self._owners = np.array(owners, np.int64)
        self._present = np.array(present, bool)

    @lazy
    def _with_numbers(self) -> "Column | None":
        values = [_as_number(value) for value in self._values]
        if values == self._values:
            return None
        column = copy.copy(self)
        column._values, ranks = _ranked(values)
        vars(column).pop("_of_kind", None)
        column._codes, column._element_codes = ranks[self._codes], ranks[self._element_codes]
        return column

    def seen_as(self, kind: int) -> "Column":
        """Beside a number, a string that spells one is that number: the cells of a CSV file have no types."""
        return (self._with_numbers or self) if kind == NUMBER else self

    def span(self, operator: str, value: Value) -> Span:
        """The codes of the values that are `$eq`, `$gt`, `$gte`, `$lt` or `$lte` to one of their kind."""
        if operator == "$eq":
            return bisect_left(self._values, value), bisect_right(self._values, value)
        cut = (bisect_left if operator in ("$gte", "$lt") else bisect_right)(self._values, value)
        least, end = self._of_kind[value[0]]
        return (cut, end) if operator in ("$gt", "$gte") else (least, cut)

    def has(self, kind: int, among: Array) -> bool:
        """Whether any of some items has a value of this kind."""
        column = self.seen_as(kind)
        return bool((column.matching([column._of_kind[kind]]) & among & self._present).any())

    @lazy
    def _of_kind(self) -> list[Span]:
        return list(pairwise(bisect_left(self._values, (kind,)) for kind in range(len(KINDS) + 1)))

    def matching(self, spans: Sequence[Span]) -> Array:
        """A new mask of the items whose value, or any element of whose list, is in one of `spans`."""
        mask = self._within(self._codes, spans)
        if len(self._owners):
            mask[self._owners[self._within(self._element_codes, spans)]] = True
        return mask

    def _within(self, codes: Array, spans: Sequence[Span]) -> Array:
        if len(spans) > _FEW_SPANS:
            wanted = np.zeros(len(self._values), bool)
            for start, stop in spans:
                wanted[start:stop] = True
            return wanted.take(codes)
        mask = None
        for start, stop in spans:
            if stop == len(self._values):
                own = codes >= start
            elif start == 0:
                own = codes < stop
            else:  # codes are unsigned, so one that is below `start` wraps round to a large one
                own = codes == start if stop == start + 1 else codes - start < stop - start
            mask = own if mask is None else mask | own
        return np.zeros(len(codes), bool) if mask is None else mask


def _ranked(values: list[Value]) -> tuple[list[Value], Array]:
    """The distinct values in order, and the code of each of `values`."""
    codes = {value: code for code, value in enumerate(sorted(set(values)))}
    return list(codes), np.array([codes[value] for value in values], np.min_scalar_type(len(codes)))


def _as_number(value: Value) -> Value:
    numeral = value[0] == STRING and _NUMERAL.fullmatch(value[1].strip())
    return (NUMBER, int(numeral[0]) if numeral[1] else float(numeral[0])) if numeral else value


def _at_path(metadata: Any, field: str) -> Any:
    """The value of a key; or else, if it has dots, that of the keys between them, one inside the other."""
    if type(metadata) is not dict:
        return _ABSENT
    if field in metadata or "." not in field:
        return metadata.get(field, _ABSENT)
    outer, _, inner = field.partition(".")
    return _at_path(metadata.get(outer), inner)


def field_of(metadata: Any, field: str) -> Any:
    """The value that a filter sees in one item's metadata, or None."""
    found = _at_path(metadata, field)
    return None if found is _ABSENT else found
