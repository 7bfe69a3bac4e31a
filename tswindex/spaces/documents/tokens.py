"""Splitting text into words: runs of letters and digits, and the symbols that carry meaning."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

Cut = Callable[[str], Iterable[str]]
"""Divides a run of letters from a script without spaces into words."""

_CHINESE_AND_KANA = (
    "\u3005\u3041-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
_THAI_LAO_BURMESE_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED = re.compile(f"[{_CHINESE_AND_KANA}]+|[{_THAI_LAO_BURMESE_KHMER}]+")

LETTER = re.compile(r".\W*")
"""A letter of such a run, with its marks."""

_OPERATOR = r"(?: (?<=[<>=+*^]) =? | (?<=!) = )"
_SYMBOL = re.compile(
    rf"""
    ( [-+\#.,:;/<>=!*^$%]                         # Taking the symbol first lets `re` skip to it,
      (?<![-+\#.!*^].) (?<![=>][=>])              # and these two lines dismiss most at once.
      (?! (?<=[.,:;!])\s | (?<=[a-z][.,:/-])[a-z] )
      (?: (?<=\d[.,:/]) (?=\d)                    # Part of a word: 3.14, 1/2, 10:30
        | (?<=-) (?<![^\s(\[<=>,].) (?:\.(?=\d)|(?=[$€£]?\d))     # -5
        | (?<=\.) (?<![^\s(<>].) (?=\w)           # .5, .net
        | (?<=\w[+\#]) (?: \+(?!\+) | (?![\w+\#]) )              # c++, c#, 18+
        | (?<=-) (?: (?<=\b\w-) | (?<=\bab-) ) (?![^ .,;)])      # a grade or a blood group, as in b-
        | ()                                      # A word of its own:
          (?: (?<=[\w)].) {_OPERATOR} (?=-?[\w(])                # x>y
            | (?<=[\w)][ ].) {_OPERATOR} (?=[ ][-\w($])          # x > y
            | (?<=[<>]) (?<!\S.) =? (?=[ ]?[-$.]?\d)             # >5
            | (?: (?<=\d[ ][-/]) | (?<=\b\w[ ][-/]) ) (?=[ ](?:\d|\w\b))  # x - 1, but not a dash
            | (?<=\$) (?=[ ]?\d) | (?<=\d[$%]) | (?<=\d[ ][$%])  # $5, 5%
            | (?<=[:;]) (?<!\S.) -? [()] (?!\w)                  # :-)
          )
      )
    )""",
    re.VERBOSE,
)
"""The ASCII symbols that mean something where they stand. Elsewhere they are punctuation."""

_RAISED = re.compile(r"(?<=\d)(?:([⁰¹²³⁴-⁹⁻])|(?=[¼-¾⅐-⅞]))")
"""Where NFKC would run numbers together, and make 102 of 10² or 11/2 of 1½."""

_LOOK_ALIKES = {"’": "'", "−": "-", "⁄": "/", "İ": "I"}


class _Spacer(dict[int, str | None]):
    """A table for `str.translate` that puts spaces between words. It fills as characters are met."""

    def __missing__(self, code: int) -> str | None:
        character = chr(code)
        category, name = unicodedata.category(character), unicodedata.name(character, "")
        result: str | None
        if (category == "Cf" and name != "ZERO WIDTH SPACE") or name.startswith("VARIATION SELECTOR"):
            result = None
        elif character.isascii() or character == "\ufffd":
            result = character if character.isalnum() else " "
        elif category in ("Sc", "Sm", "So", "Cn") or character == "‰":  # Cn: newer than Python's tables
            result = f" {character} "
        else:
            result = character if category[0] in "LMN" else " "
        self[code] = result
        return result


_SPACER = _Spacer()
_ASCII = "".join(map(chr, range(128))).translate(_SPACER).encode().ljust(256)
"""The same table for bytes, which translate several times faster."""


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
    if "n't" in text:
        text = text.replace("can't", "can not").replace("won't", "will not").replace("n't", " not")
    pieces = _SYMBOL.split(text)
    text = _spaced(text) if len(pieces) == 1 else "".join(_spaced_around_symbols(pieces))
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: f" {' '.join(cut(run[0]))} ", text)
    return text.split()


def _spaced_around_symbols(pieces: list[str]) -> Iterator[str]:
    """After the first, `pieces` come in threes: a symbol, whether it is a word of its own, and more text."""
    yield _spaced(pieces[0])
    for symbol, alone, rest in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield symbol if alone is None else f" {symbol} "
        yield _spaced(rest)


def _spaced(text: str) -> str:
    return text.encode().translate(_ASCII).decode() if text.isascii() else text.translate(_SPACER)


_PART = re.compile(r"(?s).{1,65536}(?:[^\n]{0,4096}\n|\S{0,256}(?=\s)|[^\s,;:!?/\u4e00-\u9fff。，]{0,65536})")


def parts(text: str) -> Iterator[str]:
    """Short parts of `text`, cut between words unless 65,536 characters pass without a space or a comma."""
    return (part[0] for part in _PART.finditer(text))
