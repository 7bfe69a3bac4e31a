"""What a user asks of a search, parsed once. It names no index, so the same one goes to every shard."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..base.checks import check_choice, positive_number, whole_number
from ..measures import Array
from ..spaces.space import checked_order
from .distances import Distance, TreeSliced, Wasserstein
from .ingestion import skips_empty
from .records import Id, checked_ids
from .where import Filter, parse_where

TSW = TreeSliced()


class Request(NamedTuple):
    distance: Distance
    k: int | None
    """None for as many as there are."""
    only: set[Id] | None = None
    """The ids that may be hits."""
    radii: Array | None = None
    """One radius, as an array of no axes, or one for each query."""
    effort: float | None = None
    skip_empty: bool = False
    """Does an empty query of a batch get no hits, where it would be an error?"""
    where: Filter | None = None
    where_is_checked: bool = False
    """Were its fields found in the whole index, of which this may be a shard?"""
    without: Id | None = None
    """An id that may not be a hit."""


def parse_request(
    k: Any,
    *,
    distance: Any = "tsw",
    order: Any = None,
    candidates: Any = None,
    only: Iterable[Id] | None = None,
    where: Any = None,
    radius: Any = None,
    effort: Any = None,
    on_empty: Any = "raise",
) -> Request:
    """Check the options of `Index.query_many`."""
    k = None if k is None else whole_number("k", k)
    if candidates is not None:
        candidates = whole_number("candidates", candidates, k or 1)
    ids = None if only is None else set(checked_ids(only))
    radii = None if radius is None else _checked_radii(radius, several=True)
    effort = None if effort is None else positive_number("effort", effort)
    where = None if where is None else parse_where(where)
    return Request(
        parse_distance(distance, order, candidates), k, ids, radii, effort, skips_empty(on_empty), where
    )


def parse_pairing(radius: Any, distance: Any, order: Any, only: Iterable[Id] | None, where: Any) -> Request:
    """Check the options of `Index.pairs`."""
    return parse_request(
        None, distance=distance, order=order, only=only, where=where, radius=one_radius(radius)
    )


def parse_distance(name: Any, order: Any, candidates: int | None = None) -> TreeSliced | Wasserstein:
    """The one place that knows the names of distances."""
    check_choice("distance", name, ("tsw", "wasserstein"))
    if name == "wasserstein":
        return Wasserstein(1.0 if order is None else checked_order(order), candidates)
    if candidates is not None:
        raise ValueError("candidates applies only to distance='wasserstein'")
    if order is not None:
        raise ValueError("order applies only to distance='wasserstein'; TSW is always of order 1")
    return TSW


def one_radius(radius: Any) -> float:
    return float(_checked_radii(radius, several=False))


def _checked_radii(radius: Any, several: bool) -> Array:
    radii = np.asarray(radius)
    if radii.dtype.kind not in "iuf" or radii.ndim > several or not (radii >= 0).all():
        raise ValueError(
            f"radius is {radius!r}; it must be a number >= 0{', or one for each query' * several}"
        )
    return radii.astype(np.float64)
