"""What the spaces whose points are coordinates share: input checks, and chains to suit a dimension."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..base.frames import frame_numbers, is_frame
from ..base.names import Labelled, NameMatcher
from ..domains import LARGEST as LARGEST
from ..errors import ItemError
from ..measures import Array, offsets_of
from ..trees.chains import Chains


def default_chains(axes: int) -> Chains:
    if axes == 1:
        return Chains(slices=1, nodes=128)
    return Chains() if axes == 2 else Chains(slices=32, nodes=16)


def real_array(value: Any, position: int, name: str) -> Array:
    """`value`, the `name` of the item at `position`, as an array of real numbers."""
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return value
    if type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise ItemError(position, f"some of the {name} are masked; fill them in or leave them out")
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            array = np.array(array.tolist(), np.float64)  # a column of lists comes as an array of arrays
    except (TypeError, ValueError, OverflowError):
        shown = " ".join(reprlib.repr(value).split())
        raise ItemError(position, f"the {name} are not an array of numbers, but {shown}") from None
    if array.dtype.kind not in "biuf":
        raise ItemError(position, f"the {name} are of type {array.dtype}; they must be real numbers")
    return array


def in_known_order(value: Any, matcher: NameMatcher, position: int) -> Any:
    """`value`, with its columns in the order that the `matcher` knows, if they have names."""
    try:
        if isinstance(value, Labelled):
            return matcher.ordered(value)
        return matcher.ordered(frame_numbers(value)) if is_frame(value) else value
    except ValueError as error:
        raise ItemError(position, str(error)) from None


def end_to_end(arrays: list[Array]) -> tuple[Array, Array]:
    """One or more `arrays` as one new float64 array, and the offsets of each in it."""
    return np.ascontiguousarray(np.concatenate(arrays, dtype=np.float64)), offsets_of([*map(len, arrays)])


def holder(offsets: Array, row: int) -> int:
    """The position of the item that holds `row`."""
    return int(offsets.searchsorted(row, "right")) - 1


def fault(offsets: Array, row: int, reason: Callable[[int], str]) -> ItemError:
    """The error for the item that holds `row`. `reason` takes the number of that row in the item."""
    position = holder(offsets, row)
    return ItemError(position, reason(row - offsets[position]))
