"""Numbers written as text."""

from array import array
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .files import FormatError, PathLike, place


def is_number(field: str | bytes) -> bool:
    try:
        float(field.replace("−", "-") if isinstance(field, str) else field)
    except ValueError:
        return False
    return True


def parse_numbers(fields: Sequence[str], where: str, names: Sequence[str] = ()) -> list[float]:
    """The value of each field. `names` are the fields' columns, for the message."""
    fields = [field.replace("−", "-") for field in fields]  # the typeset minus sign
    try:
        return [float(field) for field in fields]
    except ValueError:
        bad = next(i for i, field in enumerate(fields) if not is_number(field))
        column = f" in column {names[bad]!r}" if names else ""
        advice = "; mend it, or choose other columns with --columns" if names else ""
        if not names and {",", ";"} & set(fields[bad]):
            advice = "; put spaces between numbers, or say --format table"
        raise FormatError(where, f"{fields[bad][:40]!r}{column} is not a number{advice}") from None


def number_rows(lines: Iterable[tuple[int, str]], path: PathLike) -> Iterator[tuple[int, list[float]]]:
    """Numbered rows of equally many numbers with spaces between, without blank lines and `#` comments."""
    width = 0
    for number, line in lines:
        if fields := line.partition("#")[0].split():
            row = parse_numbers(fields, place(path, number))
            width = width or len(row)
            if len(row) != width:
                raise FormatError(place(path, number), f"{len(row)} numbers, but earlier lines have {width}")
            yield number, row


def matrix(rows: Iterable[Sequence[float]], width: int) -> np.ndarray:
    """Equally long `rows` as a float64 array; `width` is its number of columns when there are none."""
    values = array("d")
    for row in rows:
        values.extend(row)
        width = len(row)
    return np.array(values).reshape(-1 if width else 0, width)
