"""Checks of the settings that users give. Each error names the setting, its value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def whole_number(setting: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, if it is an integer of any type but bool, from `least` to `most`."""
    is_whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not is_whole or value < least or (most is not None and value > most):
        allowed = f">= {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{setting} is {value!r}; it must be a whole number {allowed}")
    return int(value)


def positive_number(setting: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < as_float(value) < math.inf:
        raise ValueError(f"{setting} is {value!r}; it must be a finite number > 0")
    return float(value)


def check_choice(setting: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{setting} is {value!r}; it must be one of {', '.join(map(repr, choices))}")


def as_float(number: Any) -> float:
    """`number`, or ±inf if it is too large for a float, so that a check for finite values names it."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
