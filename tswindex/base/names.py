"""The names of columns: when two spellings are one name, and numbers that carry their names with them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

Names = tuple[str, ...]

_IGNORED = re.compile(r"^\s*#|[\s_]+|(?<=[a-z])-(?=[a-z])")
_ROW_LABELS = re.compile(
    r"|index|idx|no\.|nr\.?|row\.?(names?|id|number)|unnamed:\d+(\.\d+)?|\.\.\.\d+|(index)?level\d+"
)


@dataclass(slots=True, eq=False)
class Labelled:
    """An array whose last axis has `names`: the coordinates of a cloud, or the bins of histograms."""

    values: np.ndarray
    names: Names

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def size(self) -> int:
        return self.values.size

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Labelled":
        return Labelled(self.values[rows], self.names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)


@lru_cache(2**12)
def name_key(name: str) -> str:
    """What two spellings of a name share: `# Doc_ID` and `doc-id` are one. `CD4-` and `CD4` are two."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", name).casefold())


def labels_rows(name: str) -> bool:
    """Whether pandas, R or a spreadsheet gives this name, or none, to the column that numbers the rows."""
    return _ROW_LABELS.fullmatch(name_key(name)) is not None


def listed(names: Iterable[Any], most: int = 12, length: int = 30) -> str:
    """Names in quotation marks, for a message."""
    shown = [repr(str(name)[:length]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


class NameMatcher:
    """Puts the columns of items into the order of the `names` that the first named item gave."""

    def __init__(self, names: Sequence[str] | None, noun: str) -> None:
        self.names = tuple(names) if names else None
        self._noun = noun
        self._last: tuple[Names, list[int] | None] = (), None

    def ordered(self, item: Labelled) -> np.ndarray:
        """The values of `item` in that order. Raises `ValueError` if its names are others."""
        if item.names is not self._last[0] and item.names != self._last[0]:
            self._last = item.names, self._permutation(item.names)
        permutation = self._last[1]
        return item.values if permutation is None else item.values[..., permutation]

    def _permutation(self, names: Names) -> list[int] | None:
        if names == self.names:
            return None
        if numbering := _default_numbering(names):
            return [*map({name: at for at, name in enumerate(names)}.__getitem__, numbering)]
        if self.names is None:
            self.names = names
            return None
        for spelling in str, name_key:
            own, known = [*map(spelling, names)], [*map(spelling, self.names)]
            if Counter(own) == Counter(known):
                break
        else:
            raise ValueError(self._difference(names, self.names))
        if own == known:
            return None
        positions = {name: position for position, name in enumerate(own)}
        if len(positions) < len(own):
            repeated = Counter(own).most_common(1)[0][0]
            raise ValueError(f"its {self._noun} are in another order, and several are named {repeated!r}")
        return [positions[name] for name in known]

    def _difference(self, names: Names, known: Names) -> str:
        own_keys, known_keys = Counter(map(name_key, names)), Counter(map(name_key, known))
        differences = {
            "has": [name for name in names if own_keys[name_key(name)] > known_keys[name_key(name)]],
            "lacks": [name for name in known if known_keys[name_key(name)] > own_keys[name_key(name)]],
        }
        found = " and ".join(f"{verb} {listed(those)}" for verb, those in differences.items() if those)
        return f"it {found}; {self._noun} are matched by name, and those of the others are {listed(known)}"


def _default_numbering(names: Names) -> list[str] | None:
    """The names in the order of their numbers, if they are those that a library gives for want of any."""
    for prefix, first in ("", 0), ("column_", 0), ("column_", 1), ("V", 1):
        numbering = [f"{prefix}{number}" for number in range(first, first + len(names))]
        if set(numbering) == set(names):
            return numbering
    return None
