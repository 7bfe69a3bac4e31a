"""Text for terminals: harmless, short and in columns."""

import re
import unicodedata
from collections.abc import Container, Sequence

# Control characters, line separators, marks that reorder text, and halves of characters.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """The text on one line, with whatever a terminal would act on spelled out: ESC becomes `\\x1b`."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def display_width(text: str) -> int:
    """The cells that a terminal gives it: two for Chinese or emoji, none for an accent."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Equally long lines with the cells in columns. Those at the positions `right` are flush right."""
    columns = []
    for position, cells in enumerate(zip(*rows, strict=True)):
        width = max(map(display_width, cells))
        gaps = [(" " * (width - display_width(cell)), cell) for cell in cells]
        columns.append([gap + cell if position in right else cell + gap for gap, cell in gaps])
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def shortened(text: str, width: int) -> str:
    """The text, or as much as fits in `width` cells with three dots."""
    if display_width(text) <= width:
        return text
    text = text[:width]
    while display_width(text) > width - 3:
        text = text[:-1]
    return text + "..."
