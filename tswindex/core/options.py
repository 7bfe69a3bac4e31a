"""The settings of a search, checked once."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..backends.choice import is_exact
from ..base.checks import as_float, check_choice
from ..measures import Array
from ..spaces.space import checked_order
from .records import checked_ids
from .state import State


class Options(NamedTuple):
    k: int
    """At most the number of allowed items."""
    order: float | None
    """None for TSW."""
    candidates: int | None
    allowed: list[Array]
    """For each run, a bool for each item."""
    effort: float


def checked_options(
    state: State, k: Any, distance: Any, order: Any, candidates: Any, only: Any, effort: Any
) -> Options:
    """`k` may be None, for as many as there are."""
    if k is not None:
        check_count("k", k, 1)
    if candidates is not None:
        if distance == "tsw":
            raise ValueError("candidates applies only to distance='wasserstein'")
        check_count("candidates", candidates, k or 1)
    if effort is not None:
        if is_exact(state.backend):
            raise ValueError(
                f"effort applies only to an approximate back end, and {state.backend!r} is exact"
            )
        if not isinstance(effort, int | float | np.number) or not 0 < as_float(effort) < np.inf:
            raise ValueError(f"effort is {effort!r}; it must be a finite number above 0")
    if only is None:
        allowed, count = [run.alive for run in state.segments], len(state)
    else:
        allowed = _masks(state, only)
        count = sum(int(np.count_nonzero(mask)) for mask in allowed)
    if candidates is not None:
        count = candidates = min(int(candidates), count)
    return Options(
        min(int(k or count), count), order_of(distance, order), candidates, allowed, float(effort or 1)
    )


def order_of(distance: Any, order: Any) -> float | None:
    """The order of a Wasserstein distance, or None for TSW."""
    if distance == "tsw":
        if order is not None:
            raise ValueError("order applies only to distance='wasserstein'; TSW is always of order 1")
        return None
    check_choice("distance", distance, ("tsw", "wasserstein"))
    return 1.0 if order is None else checked_order(order)


def checked_radii(radius: Any, several: bool = True) -> Array:
    """One radius, or one for each of `several` queries."""
    radii = np.asarray(radius)
    if radii.dtype.kind not in "iuf" or radii.ndim > several or not (radii >= 0).all():
        raise ValueError(
            f"radius is {radius!r}; it must be a number >= 0{', or one for each query' * several}"
        )
    return radii.astype(np.float64)


def check_radius_count(radii: Array | None, queries: int) -> None:
    if radii is not None and radii.ndim and len(radii) != queries:
        raise ValueError(f"there are {len(radii)} radii for {queries} queries")


def check_count(setting: str, value: Any, least: int) -> None:
    if not (type(value) is int or isinstance(value, Integral)) or value is True or value < least:
        raise ValueError(f"{setting} is {value!r}; it must be a whole number >= {least}")


def _masks(state: State, only: Any) -> list[Array]:
    ids, masks = set(checked_ids(only)), []
    for run in state.segments:
        masks.append(np.zeros_like(run.alive))
        masks[-1][run.find(ids)] = True
    return masks
