"""Splitting text into words."""

import re
import unicodedata
from collections.abc import Iterator

STOP_WORDS = frozenset(
    """a also am an and are as at be been being but by d did do does for from had has have he her him his i
    is it its ll m me my of or our re s she so than that the their them then there these they this those to
    us ve was we were which will with would you your""".split()  # noqa: SIM905
)
"""Words that say little. Negations (not, no) and particles (in, on, out, up) are not among them."""

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA")
"""Scripts without spaces in which one character is worth a word."""


class _Splitter(dict[int, str | None]):
    """A table for `str.translate` that puts spaces between words. It fills as characters are met."""

    def __missing__(self, code: int) -> str | None:
        character = chr(code)
        category, name = unicodedata.category(character), unicodedata.name(character, "")
        result: str | None
        if (category == "Cf" and name != "ZERO WIDTH SPACE") or name.startswith("VARIATION SELECTOR"):
            result = None
        elif category in ("So", "Cn") or name.startswith(_UNSPACED):  # Cn: newer than Python's tables
            result = " " if character == "\ufffd" else f" {character} "
        else:
            result = character if category[0] in "LMN" else " "
        self[code] = result
        return result


_SPLITTER = _Splitter()
_ASCII = "".join(map(chr, range(128))).translate(_SPLITTER).encode().ljust(256)
"""The same table for bytes, which translate several times faster."""


def split(text: str) -> list[str]:
    """The lower-case runs of letters and digits in `text`. Each emoji, Chinese character or kana is a word.

    >>> split("Can't log_in: 退款🙂")
    ['can', 'not', 'log', 'in', '退', '款', '🙂']
    """
    plain = text.isascii()
    text = (text if plain else unicodedata.normalize("NFKC", text).replace("’", "'")).lower()
    if "n't" in text:
        text = text.replace("can't", "can not").replace("won't", "will not").replace("n't", " not")
    return (text.encode().translate(_ASCII).decode() if plain else text.translate(_SPLITTER)).split()


_PART = re.compile(r"(?s).{1,65536}[^\s,;:!?/\u4e00-\u9fff。，]{0,65536}")


def parts(text: str) -> Iterator[str]:
    """Short parts of `text`, cut between words unless 65,536 characters pass without a space or a comma."""
    return (part[0] for part in _PART.finditer(text))
