"""The words of texts as numbers, so that only those which are not yet known become Python strings."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...base.rows import Fields
from ...measures import Array
from .wordlists import pack

_SPACE, _NEWLINE, _QUOTE, _BACKSLASH = b' \n"\\'

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
"""Of the hash FNV-1a."""

_MIX = np.uint64(0x9E3779B97F4A7C15)


class HashedWords(NamedTuple):
    """A hash table of words. A slot is 0, or 2³² · where a word starts in `packed` + its number."""

    packed: Array
    """The words, each followed by a quotation mark."""
    slots: Array
    known: int
    """Only the words with lesser numbers count."""


def hashed(packed: Array, count: int) -> HashedWords:
    """Of `count` words that `pack` gave. One that it escaped is never found: no text has such a word."""
    slots = np.zeros(2 * count + 1, np.int64)
    _fill(packed, count, slots)
    return HashedWords(packed, slots, count)


def hashed_stop_words(stop_words: Collection[str], names: Collection[str]) -> HashedWords:
    """The `names` are in the table too, but do not count."""
    return hashed(pack([*stop_words, *names]), len(stop_words) + len(names))._replace(known=len(stop_words))


def interned(
    texts: list[str], stop_words: Fields, stored: Fields, first: int
) -> tuple[list[str], Array, Array]:
    """The distinct other words of `texts`, a number for each word, and where each text's numbers start.

    Words are separated by spaces alone. `stop_words` are left out. One that is `stored`, and is no name, has
    its number there; the distinct others are numbered from `first` on.
    """
    joined = "\n".join([*texts, ""]).encode()
    others, offsets = bytearray(len(joined) + 1), np.empty(len(texts) + 1, np.int64)
    numbers, size = _interned(joined, stop_words, stored, first, others, offsets)
    return others[1:size].decode().split('"')[:-1], numbers, offsets


@jit(allocates=False)
def _fill(packed: Array, count: int, slots: Array) -> None:
    at = 0
    for number in range(count):
        while at < len(packed) and packed[at] != _QUOTE:
            at += 1
        start = at = at + 1
        state = _FNV_START
        while at < len(packed) and packed[at] != _QUOTE:
            state = (state ^ np.uint64(packed[at])) * _FNV_PRIME
            at += 2 if packed[at] == _BACKSLASH else 1
        if at < len(packed):
            slot = _home(state, slots)
            while slots[slot]:
                slot = slot + 1 if slot + 1 < len(slots) else 0
            slots[slot], at = (start << 32) + number, at + 1


@jit
def _interned(
    text: Any, stop_fields: Fields, stored_fields: Fields, number: int, others: Any, offsets: Array
) -> tuple[Array, int]:
    """Write the `offsets`, and the `others` from byte 1 and this `number` on.

    Returns the number of each word, and where the others end.
    """
    stop_words, stored = HashedWords(*stop_fields), HashedWords(*stored_fields)
    words = np.empty((len(text) // 2 + 1, 4), np.int64)
    count = _split(text, stop_words, stored.slots, words, offsets)
    numbers, slots = np.empty(count, np.int32), np.zeros(2 * count + 1, np.int64)
    _write_numbers(text, words[:count], stored, numbers)
    size = 1
    for word in range(count):
        if numbers[word] < 0:
            first, stop = words[word, 0], words[word, 1]
            slot = _slot(text, first, stop, np.uint64(words[word, 2]), others, slots)
            if not slots[slot]:
                slots[slot], number = (size << 32) + number, number + 1
                for at in range(first, stop + 1):
                    others[size], size = text[at] if at < stop else _QUOTE, size + 1
            numbers[word] = np.int32(slots[slot])
    return numbers, size


@jit(allocates=False)
def _split(text: Any, stop_words: HashedWords, stored_slots: Array, words: Array, offsets: Array) -> int:
    """Write the start, end and hash of each word that is kept, and whether it is a name; count them."""
    packed, slots, known = stop_words
    first = count = finished = offsets[0] = 0
    state = _FNV_START
    for at in range(len(text)):
        if text[at] > _SPACE:
            state = (state ^ np.uint64(text[at])) * _FNV_PRIME
            continue
        if at > first:
            found = slots[_slot(text, first, at, state, packed, slots)]
            if not found or np.int32(found) >= known:
                simd.prefetch(stored_slots, _home(state, stored_slots))
                words[count, 0], words[count, 1], words[count, 2], words[count, 3] = first, at, state, found
                count += 1
        first, state = at + 1, _FNV_START
        if text[at] == _NEWLINE:
            finished += 1
            offsets[finished] = count
    return count


@jit(allocates=False)
def _write_numbers(text: Any, words: Array, stored: HashedWords, numbers: Array) -> None:
    """That of each of `words` among the `stored`, or −1. A large table is slow to reach, so read ahead."""
    packed, slots, known = stored
    for word in range(len(words)):
        later = np.uint64(words[min(word + 8, len(words) - 1), 2])
        simd.prefetch(packed, slots[_home(later, slots)] >> 32)
        found = slots[_slot(text, words[word, 0], words[word, 1], np.uint64(words[word, 2]), packed, slots)]
        is_stored = found and np.int32(found) < known and not words[word, 3]
        numbers[word] = np.int32(found) if is_stored else -1


@jit(inline=True, allocates=False)
def _home(state: np.uint64, slots: Array) -> int:
    return int(np.int64(state * _MIX >> np.uint64(33)) * len(slots) >> 31)


@jit(inline=True, allocates=False)
def _slot(text: Any, first: int, stop: int, state: np.uint64, packed: Any, slots: Array) -> int:
    """That of the word `text[first:stop]`, whose hash is `state`, or the empty one where it would go."""
    slot = _home(state, slots)
    while slots[slot]:
        at, theirs = first, slots[slot] >> 32
        while at < stop and text[at] == packed[theirs]:  # a quotation mark ends this at the latest
            at, theirs = at + 1, theirs + 1
        if at == stop and packed[theirs] == _QUOTE:
            break
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot
