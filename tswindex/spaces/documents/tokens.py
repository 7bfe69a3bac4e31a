"""Splitting text into words: runs of letters and digits, and the symbols that carry meaning."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from .symbols import without_punctuation

Cut = Callable[[str], Iterable[str]]
"""Divides a run of letters from a script without spaces into words."""

_CHINESE_AND_KANA = (
    "\u3005\u3041-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
_THAI_LAO_BURMESE_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED = re.compile(f"[{_CHINESE_AND_KANA}]+|[{_THAI_LAO_BURMESE_KHMER}]+")

LETTER = re.compile(r".\W*")
"""A letter of such a run, with its marks."""

_RAISED = re.compile(r"(?<=\d)(?:([⁰¹²³⁴-⁹⁻])|(?=[¼-¾⅐-⅞]))")
"""Where NFKC would run numbers together, and make 102 of 10² or 11/2 of 1½."""

_LOOK_ALIKES = {"’": "'", "−": "-", "⁄": "/", "İ": "I"}


class _Spacer(dict[int, str | None]):
    """A table for `str.translate` that puts spaces between words beyond ASCII. It fills as it is used."""

    def __missing__(self, code: int) -> str | None:
        character = chr(code)
        category, name = unicodedata.category(character), unicodedata.name(character, "")
        result: str | None
        if (category == "Cf" and name != "ZERO WIDTH SPACE") or name.startswith("VARIATION SELECTOR"):
            result = None
        elif character.isascii():
            result = character
        elif character == "\ufffd":
            result = " "
        elif category in ("Sc", "Sm", "So", "Cn") or character == "‰":  # Cn: newer than Python's tables
            result = f" {character} "
        else:
            result = character if category[0] in "LMN" else " "
        self[code] = result
        return result


_SPACER = _Spacer()


def normalised(text: str) -> str:
    """One spelling for characters that mean the same (NFKC). Case is kept."""
    if text.isascii():
        return text
    text = _RAISED.sub(lambda raised: f"^{raised[1]}" if raised[1] else " ", text)
    text = unicodedata.normalize("NFKC", text)
    for character, plain in _LOOK_ALIKES.items():
        text = text.replace(character, plain)
    return text


def by_letters(run: str) -> Iterable[str]:
    """Each Chinese character or kana is a word. A letter of Thai says too little, so each pair is."""
    if run[0] > "\u3000":
        return run
    letters = LETTER.findall(run)
    return [first + second for first, second in pairwise(letters)] or letters


def split(text: str, cut: Cut = by_letters) -> list[str]:
    """The words of a `normalised` text.

    >>> split("can't log_in to c++ 3.1 > 2: 退款🙂")
    ['can', 'not', 'log', 'in', 'to', 'c++', '3.1', '>', '2', '退', '款', '🙂']
    """
    return spaced(text, cut).split()


def spaced(text: str, cut: Cut) -> str:
    """The words of a `normalised` text, with one or more spaces between them."""
    if "n't" in text:
        text = text.replace("can't", "can not").replace("won't", "will not").replace("n't", " not")
    if text.isascii():
        return without_punctuation(text)
    text = without_punctuation(text.translate(_SPACER))
    return _UNSPACED.sub(lambda run: f" {' '.join(cut(run[0]))} ", text)


_PART = re.compile(r"(?s).{1,65536}(?:[^\n]{0,4096}\n|\S{0,256}(?=\s)|[^\s,;:!?/\u4e00-\u9fff。，]{0,65536})")


def parts(text: str) -> Iterator[str]:
    """Short parts of `text`, cut between words unless 65,536 characters pass without a space or a comma."""
    return (part[0] for part in _PART.finditer(text))
