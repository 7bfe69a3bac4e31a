"""Spelling words from the longest pieces that fit, on a trie of their bytes."""

from typing import Any

import numpy as np

from ...base.jit import jit
from ...measures import Array

_MARK = ord("#")
"""A piece that does not start a word has two of these before it."""


@jit
def trie_of(pieces: Any) -> tuple[Array, Array, Array]:
    """Of pieces that each end in a zero byte: a hash table from edges to nodes, and each node's piece or −1.

    The edge from a node by a byte has the key 256 · node + byte, and the root is node 1.
    """
    keys, children = np.zeros(2 * len(pieces) + 1, np.int32), np.zeros(2 * len(pieces) + 1, np.int32)
    rows, node, count, row = np.full(len(pieces) + 2, -1, np.int32), 1, 2, 0
    for at in range(len(pieces)):
        if pieces[at] == 0:
            rows[node], node, row = row, 1, row + 1
            continue
        slot = _slot_of(keys, node, pieces[at])
        if keys[slot] == 0:
            keys[slot], children[slot], count = 256 * node + pieces[at], count, count + 1
        node = children[slot]
    return keys, children, rows


@jit(inline=True, allocates=False)
def _slot_of(keys: Array, node: int, byte: int) -> int:
    """That of an edge, or the empty one where it would go, whose child is 0."""
    key = 256 * node + byte
    slot = (key * 2654435761 & 0xFFFFFFFF) * len(keys) >> 32
    while keys[slot] and keys[slot] != key:
        slot = slot + 1 if slot + 1 < len(keys) else 0
    return slot


@jit
def spell(letters: Any, wholes: Array, keys: Array, children: Array, rows: Array) -> tuple[Array, Array]:
    """Each word's `letters` end in a zero byte. `wholes` has the piece that it is, or −1."""
    inner = children[_slot_of(keys, children[_slot_of(keys, 1, _MARK)], _MARK)]
    pieces, stops = np.empty(len(letters), np.int64), np.empty((len(wholes), 2), np.int64)
    start = size = 0
    for word in range(len(wholes)):
        first, root = size, 1
        while letters[start] and wholes[word] < 0:
            node, at, piece = root, start, -1
            while node and letters[at]:
                node, at = children[_slot_of(keys, node, letters[at])], at + 1
                if rows[node] >= 0:
                    piece, start = rows[node], at
            if piece < 0:
                size = first
                break
            pieces[size], size, root = piece, size + 1, inner
        if wholes[word] >= 0:
            pieces[size], size = wholes[word], size + 1
        while letters[start]:
            start += 1
        stops[word, 0], stops[word, 1], start = size, wholes[word] < 0, start + 1
    return pieces[:size], stops
