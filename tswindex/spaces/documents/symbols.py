"""Telling the ASCII symbols that mean something where they stand from those that are punctuation."""

from typing import Any

import numpy as np

from ...base.jit import jit

_MARGIN = 4
"""The rules look at most so many bytes to either side of a symbol."""

_SPACE, _MINUS, _DOT, _PLUS, _EQUALS, _DOLLAR, _A, _B = b" -.+=$ab"

_WORD, _DIGIT, _BLANK, _IN_NUMBER, _BEFORE_SIGN, _SUFFIX, _AFTER_GRADE, _OPERATOR, _COMPARISON = (
    2 ** np.arange(9)
)
_DASH_OR_SLASH, _UNIT, _EYES, _OPEN, _CLOSE, _NOT = 2 ** np.arange(9, 15)

_KINDS = np.zeros(256, np.int64)
"""The bits above that each byte has. Those of characters beyond ASCII count as letters."""

for _kind, _members in {
    _WORD: bytes(byte for byte in range(256) if byte > 127 or chr(byte).isalnum()),
    _DIGIT: b"0123456789",
    _BLANK: bytes(range(33)),
    _IN_NUMBER: b".,:/",
    _BEFORE_SIGN: b"([<=>",
    _SUFFIX: b"+#",
    _AFTER_GRADE: b" .,;)",
    _OPERATOR: b"<>=+*^",
    _COMPARISON: b"<>",
    _DASH_OR_SLASH: b"-/",
    _UNIT: b"$%",
    _EYES: b":;",
    _OPEN: b"(",
    _CLOSE: b")",
    _NOT: b"!",
}.items():
    _KINDS[list(_members)] |= _kind


def without_punctuation(text: str) -> str:
    """`text` with spaces for its ASCII punctuation, and around each symbol that is a word of its own."""
    padded = f"\n\n\n\n{text}    ".encode()
    spaced = bytearray(3 * len(padded))
    return spaced[: _space(padded, spaced)].decode()


@jit(inline=True)
def _is(byte: int, kinds: Any) -> bool:
    return bool(_KINDS[np.uint8(byte)] & kinds)


@jit
def _space(text: Any, spaced: Any) -> int:
    """Write the result to `spaced`, and give its length."""
    at, size = _MARGIN, 0
    while at < len(text) - _MARGIN:
        kept = 1 if _is(text[at], _WORD) else 0 if text[at] == _SPACE else _within_a_word(text, at)
        alone = 0 if kept or text[at] == _SPACE else _word_of_its_own(text, at)
        if not kept:
            spaced[size] = _SPACE
            size += 1
        for step in range(kept + alone):
            spaced[size] = text[at + step]
            size += 1
        if alone:
            spaced[size] = _SPACE
            size += 1
        at += max(kept + alone, 1)
    return size


@jit(allocates=False)
def _within_a_word(text: Any, at: int) -> int:
    """How many symbols from `at` on belong to the word beside them."""
    before, symbol, after, second = text[at - 1], text[at], text[at + 1], text[at + 2]
    if _is(symbol, _IN_NUMBER) and _is(before, _DIGIT) and _is(after, _DIGIT):  # 3.14, 1/2, 10:30
        return 1
    if _is(before, _BLANK | _BEFORE_SIGN):
        if symbol == _MINUS and after == _DOT and _is(second, _DIGIT):  # -.5
            return 2
        if symbol == _MINUS and _is(second if after == _DOLLAR else after, _DIGIT):  # -5, -$5
            return 1
        return int(symbol == _DOT and _is(after, _WORD))  # .5, .net
    if not _is(before, _WORD):
        return 0
    if symbol == _PLUS and after == _PLUS and second != _PLUS:  # c++
        return 2
    if _is(symbol, _SUFFIX):  # c#, 18+
        return int(not _is(after, _WORD | _SUFFIX | _OPERATOR))
    first = at - 2 if text[at - 2] == _A and before == _B else at - 1
    return int(symbol == _MINUS and not _is(text[first - 1], _WORD) and _is(after, _AFTER_GRADE))  # b-, ab-


@jit(allocates=False)
def _word_of_its_own(text: Any, at: int) -> int:
    """How many symbols from `at` on make a word."""
    before, symbol, after = text[at - 1], text[at], text[at + 1]
    if _is(symbol, _OPERATOR) or (_is(symbol, _NOT) and after == _EQUALS):
        end = at + (2 if after == _EQUALS else 1)
        gap = int(text[end] == _SPACE)
        operand = end + gap + int(text[end + gap] in (_MINUS, _DOLLAR, _DOT))
        if _is(symbol, _COMPARISON) and _is(before, _BLANK) and _is(text[operand], _DIGIT):  # >5
            return end - at
        balanced = (before == _SPACE) == gap and _is(text[at - 1 - gap], _WORD | _CLOSE)
        return end - at if balanced and _is(text[operand], _WORD | _OPEN) else 0  # x>y, x >= -y
    if _is(symbol, _DASH_OR_SLASH):  # x - 1, but not a dash
        return int(
            before == after == _SPACE and _is_operand(text, at - 2, -1) and _is_operand(text, at + 2, 1)
        )
    if _is(symbol, _UNIT):  # 5%, $5
        leads = symbol == _DOLLAR and _is(text[at + 1 + (after == _SPACE)], _DIGIT)
        return int(leads or _is(text[at - 1 - (before == _SPACE)], _DIGIT))
    mouth = at + 1 + (after == _MINUS)
    if _is(symbol, _EYES) and _is(before, _BLANK) and _is(text[mouth], _OPEN | _CLOSE):  # :-)
        return 0 if _is(text[mouth + 1], _WORD) else mouth + 1 - at
    return 0


@jit(inline=True, allocates=False)
def _is_operand(text: Any, at: int, outward: int) -> bool:
    """Whether a number or a single letter ends or starts here."""
    return _is(text[at], _DIGIT) or (_is(text[at], _WORD) and not _is(text[at + outward], _WORD))
