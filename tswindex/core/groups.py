"""Groups of diagrams that are infinitely far apart, since they differ in their counts of infinite points."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import InfinitePointsWarning
from .segment import LiveSegment


def group_sizes(segments: Iterable[LiveSegment]) -> Counter[int]:
    """How many items are in each group. Group 0 has those with no infinite point."""
    sizes: Counter[int] = Counter()
    for live in segments:
        if live.segment.groups is None:
            sizes[0] += live.size
        else:
            groups, counts = np.unique(live.segment.groups[live.alive], return_counts=True)
            sizes.update(dict(zip(groups.tolist(), counts.tolist(), strict=True)))
    return sizes


def has_group(segments: Iterable[LiveSegment], group: int) -> bool:
    return any(
        group == 0 if live.segment.groups is None else (live.alive & (live.segment.groups == group)).any()
        for live in segments
    )


def warn_if_split(before: Sequence[LiveSegment], after: Sequence[LiveSegment], stacklevel: int) -> None:
    """If an insert has brought a further group. Only then are all the items counted."""
    old = {live.segment for live in before}
    brought = group_sizes(live for live in after if live.segment not in old)
    if not all(has_group(before, group) for group in brought):
        warn_of_groups(group_sizes(after), stacklevel + 1)


def warn_of_groups(sizes: Counter[int], stacklevel: int) -> None:
    if len(sizes) > 1:
        count = sizes.total()
        apart = sum(size * (count - size) for size in sizes.values()) / (count * (count - 1))
        share = f"{apart:.0%}" if apart >= 0.01 else "under 1%"
        warnings.warn(
            f"Their counts of infinite points split the {count:,} diagrams into {len(sizes):,} groups, so"
            f" {share} of the pairs are infinitely far apart and are never each other's hits. To compare them"
            " all, build the index with infinite='drop' or a number to cap at (--infinite in the command)",
            InfinitePointsWarning,
            stacklevel + 1,
        )
