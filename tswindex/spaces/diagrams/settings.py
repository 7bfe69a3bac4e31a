"""Checks of the settings of a space of diagrams. Each gives the setting in its standard form."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ...base.checks import as_float
from ...base.diagram_layout import DIMENSIONS
from ...domains import LARGEST

Dimensions = tuple[int, ...] | dict[int, float] | None


def checked_norm(norm: Any) -> float:
    if _number(norm) not in (1, 2, np.inf):
        raise ValueError(f"norm is {norm!r}; it must be 1, 2 or inf")
    return float(norm)


def checked_dimensions(dimensions: Any) -> Dimensions:
    """Ascending, and with their weights unless those are all 1."""
    if dimensions is None:
        return None
    chosen = list(dimensions) if np.iterable(dimensions) else [dimensions]
    if not chosen or not all(isinstance(d, Integral) and 0 <= int(d) < DIMENSIONS for d in chosen):
        raise ValueError(
            f"dimensions is {dimensions!r}; give one or more whole numbers from 0 to {DIMENSIONS - 1}"
        )
    if not isinstance(dimensions, Mapping):
        return tuple(sorted(set(map(int, chosen))))
    weights = {int(dimension): _number(dimensions[dimension]) for dimension in sorted(chosen)}
    if not all(0 < weight <= LARGEST for weight in weights.values()):
        raise ValueError(
            f"dimensions is {dimensions!r}; each weight must be a number above 0 and at most {LARGEST:g}"
        )
    return tuple(weights) if set(weights.values()) == {1} else weights


def checked_infinite(infinite: Any, heaviest: float) -> str | float:
    """A cap must stay in range when it is multiplied by the `heaviest` weight."""
    if isinstance(infinite, str) and infinite in ("match", "drop"):
        return infinite
    if not abs(_number(infinite)) * max(heaviest, 1) <= LARGEST:
        raise ValueError(f"infinite is {infinite!r}; it must be 'match', 'drop' or a finite number to cap at")
    return float(infinite)


def checked_min_persistence(persistence: Any) -> float:
    if not 0 <= _number(persistence) < np.inf:
        raise ValueError(f"min_persistence is {persistence!r}; it must be a finite number >= 0")
    return float(persistence)


def _number(value: Any) -> float:
    """NaN for what is no number."""
    return as_float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
