"""The words of many texts at once, as numbers, so that only the distinct ones become Python strings."""

import numpy as np

from ...base.jit import jit
from ...measures import Array

_SPACE, _NEWLINE = b" \n"

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
"""Of the hash FNV-1a."""


def interned(texts: list[str]) -> tuple[list[str], Array, Array]:
    """The distinct words of `texts`, the number of each word among them, and where each text's words start.

    Words are separated by spaces alone.
    """
    joined = "\n".join([*texts, ""]).encode()
    distinct, numbers, offsets = _interned(np.frombuffer(joined, np.uint8), len(texts))
    return distinct.tobytes().decode().split(" ")[:-1], numbers, offsets


@jit
def _interned(text: Array, texts: int) -> tuple[Array, Array, Array]:
    """The distinct words are each followed by a space. A slot of the table is 0, or 1 + a word's number."""
    most = 0
    for at in range(1, len(text)):
        most += (text[at] <= _SPACE) & (text[at - 1] > _SPACE)
    numbers, offsets = np.empty(most, np.int32), np.zeros(texts + 1, np.int64)
    distinct, starts = np.empty(len(text), np.uint8), np.zeros(most + 1, np.int64)
    table = np.zeros(most + most // 2 + 1, np.int32)
    first = size = count = finished = 0
    state = _FNV_START
    for at in range(len(text)):
        if text[at] > _SPACE:
            state = (state ^ np.uint64(text[at])) * _FNV_PRIME
            continue
        if at > first:
            slot = int(np.int64(state % np.uint64(len(table))))
            while table[slot] and not _equal(text, first, at, distinct, starts[table[slot] - 1]):
                slot = slot + 1 if slot + 1 < len(table) else 0
            if not table[slot]:
                starts[count + 1] = starts[count] + at - first + 1
                for step in range(at - first):
                    distinct[starts[count] + step] = text[first + step]
                distinct[starts[count + 1] - 1] = _SPACE
                table[slot] = count = count + 1
            numbers[size] = table[slot] - 1
            size += 1
        first, state = at + 1, _FNV_START
        if text[at] == _NEWLINE:
            finished += 1
            offsets[finished] = size
    return distinct[: starts[count]], numbers, offsets


@jit(inline=True, allocates=False)
def _equal(text: Array, first: int, stop: int, distinct: Array, start: int) -> bool:
    """Whether `text[first:stop]` is the word from `start` on, whose space ends the loop at the latest."""
    while first < stop and text[first] == distinct[start]:
        first, start = first + 1, start + 1
    return bool(first == stop and distinct[start] == _SPACE)
