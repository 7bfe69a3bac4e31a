"""Lists of words as bytes. Lists laid end to end are again a list."""

import json
from collections.abc import Iterable

import numpy as np

from ...measures import Array


def pack(words: Iterable[str]) -> Array:
    """Each word as a JSON string in UTF-8, followed by a comma."""
    text = json.dumps([*words, 0], ensure_ascii=False, separators=(",", ":"))[1:-2]
    return np.frombuffer(bytearray(text, "utf-8", "surrogatepass"), np.uint8)


def unpack(packed: Array, count: int) -> dict[str, int]:
    """The row of each of the `count` distinct words that were packed."""
    words = json.loads(b"[%b]" % packed.tobytes()[:-1])
    rows = {word: row for row, word in enumerate(words) if type(word) is str}
    if not len(rows) == len(words) == count:
        raise ValueError(f"a stored list of words has {len(rows):,} distinct ones, not {count:,}")
    return rows
