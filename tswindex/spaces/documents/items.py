"""Checking the items that are not short strings: long texts, lists of tokens, and mappings to weights."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, cast

import numpy as np

from ...base.limits import MAX_CHARACTERS, MAX_WORDS
from ...errors import ItemError
from ..weighted import is_labelled, labels_and_values
from . import tokens

LONG = 2**16
"""The words of a longer text are counted as it is split, and never held in one list."""


def counted(text: str, split: Callable[[str], list[str]], position: int) -> Counter[str]:
    """How often each word occurs in a text of any length."""
    if len(text) > MAX_CHARACTERS:
        raise ItemError(position, f"it has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    counts: Counter[str] = Counter()
    for part in tokens.parts(text):
        counts.update(split(part))
        _check_distinct(len(counts), position)
    return counts


def checked(item: Any, position: int) -> tuple[list[str], list[float]]:
    """The words of an item that is not a string, and their weights if it gives any."""
    values: list[float] = []
    if type(item) is list:
        words = item
    elif _is_missing(item):
        words = []
    elif isinstance(item, Mapping) or (is_labelled(item) and item.dtype.kind in "iuf"):
        words, values = labels_and_values(item)
    elif isinstance(item, bytes) or hasattr(item, "columns") or not np.iterable(item):
        raise ItemError(position, f"{item!r:.80} is not a string, a list of tokens or a mapping to weights")
    else:
        words = item.tolist() if isinstance(item, np.ndarray) else list(item)
    try:
        "".join(words)
    except TypeError:
        at, token = next((at, token) for at, token in enumerate(words) if not isinstance(token, str))
        raise ItemError(position, f"token {at} is {token!r:.80}; tokens must be strings") from None
    if len(words) > MAX_WORDS:
        _check_distinct(len(set(words)), position)
    if values and (fault := weights_fault(zip(words, values, strict=True))):
        raise ItemError(position, fault)
    return words, values


def weights_fault(weights: Iterable[tuple[Any, Any]]) -> str | None:
    for word, weight in weights:
        if not (
            isinstance(word, str) and isinstance(weight, float | Real) and 0 <= cast(float, weight) <= 1e308
        ):
            return f"the weight of {word!r} is {weight!r}; words must have finite weights >= 0"
    return None


def _is_missing(item: Any) -> bool:
    """Whether `item` is what a data frame has in an empty cell."""
    is_nan = isinstance(item, float | np.floating) and np.isnan(item)
    return item is None or bool(is_nan) or type(item).__name__ in ("NAType", "NaTType")


def _check_distinct(count: int, position: int) -> None:
    if count > MAX_WORDS:
        raise ItemError(position, f"it has {count:,} distinct words or more; the limit is {MAX_WORDS:,}")
