"""Numbers written as text, with either decimal mark."""

import re
from collections.abc import Sequence

import numpy as np

_THOUSANDS = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_FRACTION = {mark: re.compile(rf"[-+−]?\d*\{mark}\d+([eE][-+]?\d+)?") for mark in ".,"}
_TYPESET = str.maketrans("−－．", "--.")
_OTHER = {".": ",", ",": "."}


class BadCell(ValueError):
    """The cell at `position` is no number, for a `reason` that follows its text in a message."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(position, reason)
        self.position, self.reason = position, reason


def is_number(field: str | bytes) -> bool:
    try:
        float(field.translate(_TYPESET) if isinstance(field, str) else field)
    except ValueError:
        return False
    return True


class NumberReader:
    """Reads the numbers of one table, all of which have the same decimal mark.

    If the user gives that `mark`, the other one may separate thousands. Otherwise it is the point or, between
    `semicolons`, whichever the cells show it to be. 1.200 shows nothing, so it is refused where it may well
    mean 1200: between semicolons, and among `counts` that do not all have a point.
    """

    def __init__(self, mark: str | None, semicolons: bool, counts: bool) -> None:
        self._given, self._semicolons, self._counts = mark is not None, semicolons, counts
        self.mark = mark or (None if semicolons or counts else ".")

    def is_plain(self, text: str) -> bool:
        """Whether a parser that knows only the decimal point reads `text` rightly, if it reads it at all."""
        return self.mark == "." or "." not in text

    def read(self, cells: Sequence[str]) -> np.ndarray:
        """The value of each cell."""
        if self.mark is None:
            self.mark = self._shown_mark(cells)
        if self.mark != ",":
            try:
                return np.fromiter(map(float, cells), np.float64, len(cells))
            except ValueError:
                pass
        return np.array([self._value(cell.strip(), position) for position, cell in enumerate(cells)])

    def _shown_mark(self, cells: Sequence[str]) -> str | None:
        doubtful = None
        for position, cell in enumerate(cells):
            for mark in ".," if self._semicolons else ".":
                if mark in cell and _FRACTION[mark].fullmatch(cell := cell.strip()):
                    if not _THOUSANDS[mark].fullmatch(cell) or (mark == "," and not self._counts):
                        return mark
                    doubtful = doubtful or (position, mark)
        if doubtful and (self._semicolons or not all(cell.count(".") == 1 for cell in cells)):
            position, mark = doubtful
            advice = f"say --decimal {_OTHER[mark]} if {mark!r} separates thousands, or else --decimal {mark}"
            raise BadCell(position, f"can be read in two ways; {advice}")
        return None

    def _value(self, cell: str, position: int) -> float:
        mark = self.mark or "."
        other, whole = _OTHER[mark], cell.partition(mark)[0]
        if other in cell:
            if not _THOUSANDS[other].fullmatch(whole) or other in cell[len(whole) :]:
                advice = f"; if {other!r} is the decimal mark, say --decimal {other}"
                raise BadCell(position, "is not a number" + advice * bool(_FRACTION[other].fullmatch(cell)))
            if not self._given:
                advice = f"if {other!r} separates thousands, say --decimal {mark}"
                raise BadCell(position, f"is not a number with the decimal mark {mark!r}; {advice}")
        try:
            return float(cell.replace(other, "").replace(mark, ".").translate(_TYPESET))
        except ValueError:
            raise BadCell(position, "is not a number") from None
