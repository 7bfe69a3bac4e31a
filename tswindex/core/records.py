"""Measures with their ids and metadata, on their way into a segment."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import chain
from typing import Any

import numpy as np

from ..base.frames import frame_rows, is_frame, is_missing, python_values
from ..errors import ItemError
from ..measures import Measures

Id = int | str

MAX_DEPTH = 100
"""The most levels of lists and mappings in an item's metadata."""

_SCALARS = frozenset([str, int, float, bool, type(None)])


@dataclass(frozen=True, slots=True)
class Records:
    measures: Measures
    ids: list[Id]
    metadata: list[bytes]
    """Each item's, as `to_json` gives it."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def nbytes(self) -> int:
        return self.measures.nbytes + sum(map(len, self.metadata))

    def span(self, start: int, stop: int) -> "Records":
        return Records(self.measures.span(start, stop), self.ids[start:stop], self.metadata[start:stop])

    @staticmethod
    def join(parts: Iterable["Records"]) -> "Records":
        parts = list(parts)
        return Records(
            Measures.join([part.measures for part in parts]),
            list(chain.from_iterable(part.ids for part in parts)),
            list(chain.from_iterable(part.metadata for part in parts)),
        )


def drained(parts: list[Records]) -> Iterator[Records]:
    """Empty `parts` from the front, so that each can be freed once it has been used."""
    while parts:
        yield parts.pop(0)


def _plain(value: Any) -> Any:
    """What JSON lacks, as what it has. Dates, times and durations become their text in ISO 8601."""
    if isinstance(value, np.generic | np.ndarray) and not _is_time(value):
        return value.tolist()
    if is_missing(value):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return (
            f"{'-' * (value < timedelta(0))}PT{abs(value.total_seconds()):.6f}".rstrip("0").rstrip(".") + "S"
        )
    if type(value).__name__ in ("Decimal", "UUID"):
        return str(value)
    if hasattr(value, "as_py"):
        return value.as_py()
    raise TypeError(f"{value!r:.80} is a {type(value).__name__}, which cannot be written as JSON")


def _is_time(value: Any) -> bool:
    """Whether numpy holds a date or a duration here, which `tolist` may turn into a bare number."""
    dtype = value.dtype
    return any(_is_time(value[name]) for name in dtype.names) if dtype.names else dtype.kind in "Mm"


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain)


def to_json(value: Any) -> bytes:
    """UTF-8 that `json.loads` reads back; nothing at all for None."""
    return b"" if value is None else _ENCODER.encode(value).encode("utf-8", "surrogatepass")


def check_metadata(value: Any, depth: int = 0) -> None:
    """Refuse what JSON would write but not give back: keys that become one string, and deep nesting."""
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        value = value.tolist()
    if isinstance(value, dict):
        if not {*map(type, value)} <= {str}:
            keys = Counter(name for key in value for name in json.loads(to_json({key: 0})))
            for name in (name for name, count in keys.items() if count > 1):
                raise ValueError(f"{keys[name]} of its keys would be written as {name!r}")
        value = value.values()
    elif not isinstance(value, list | tuple):
        return
    if depth == MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    for inner in value:
        if type(inner) not in _SCALARS:
            check_metadata(inner, depth + 1)


def from_json(texts: Sequence[bytes]) -> list[Any]:
    return json.loads(b"[" + b",".join([text or b"null" for text in texts]) + b"]")


def checked_ids(ids: Iterable[Any]) -> list[Id]:
    """`ids` as plain ints and strings."""
    plain = isinstance(ids, np.ndarray) and ids.ndim and not _is_time(ids)
    found = ids.tolist() if plain else list(many(ids, "ids"))  # type: ignore[attr-defined]
    return found if {*map(type, found)} <= {int, str} else [_checked_id(value) for value in found]


def _checked_id(value: Any) -> Id:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, int | np.integer | str):
        raise TypeError(f"id {value!r} is a {type(value).__name__}; ids are whole numbers or strings")
    return str(value) if isinstance(value, str) else int(value)


def id_after(ids: Iterable[Id]) -> int:
    """The least default id that is above every whole number among `ids`."""
    return 1 + max([name for name in ids if isinstance(name, int)], default=-1)


def repeated(position: int, name: Id, *, twice: bool) -> ItemError:
    """The error for an id that comes `twice` in a batch, or else is already stored."""
    fault = "comes twice in this batch" if twice else "is already in the index"
    return ItemError(position, f"the id {name!r} {fault}", name)


def many(values: Any, name: str) -> Iterable[Any]:
    """`values`, unless it is one value where several are expected."""
    if isinstance(values, str | bytes | dict) or not np.iterable(values):
        raise TypeError(f"a list of {name} is expected, not one {type(values).__name__}; put it in a list")
    if is_frame(values):
        raise TypeError(f"a list of {name} is expected, not a table; give a column")
    return python_values(values)


def in_order(values: Any, name: str) -> Iterable[Any]:
    """`many` values that go with the items, one for each. Metadata may be the rows of a data frame."""
    check_ordered(values, name)
    return frame_rows(values) if name == "metadata" and is_frame(values) else many(values, name)


def check_ordered(values: Any, name: str) -> None:
    """Items, ids and metadata are paired by position."""
    if isinstance(values, set | frozenset):
        raise TypeError(f"a set of {name} has no order in which to pair items, ids and metadata; give a list")
