"""Word vectors in the formats of word2vec (text and binary), GloVe and fastText."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

import numpy as np

from .errors import FormatError, PathLike, place
from .files import open_bytes
from .numbers import is_number
from .signatures import suffix

_BLOCK_LINES = 4096
_BLOCK_BYTES = 1 << 22

_CUT_AT = 48
"""word2vec cuts words at 50 or 100 bytes or so, which can fall inside a character."""

_LONGEST_WORD = 4096
_RECORD = rb"(?s)\n*([^\x00-\x08\x0e-\x1f ]{0,%d}) (.{%d})"
_ENDED_RECORD = rb"(?s)\n*([^\x00-\x08\x0e-\x1f\n]{0,%d}?) (.{%d})\n"
"""Control characters in a word are the rest of a vector that was taken to start too early."""

_Block = tuple[list[bytes], bytes]


def read_vectors(path: PathLike, encoding: str = "utf-8") -> tuple[list[str], np.ndarray]:
    """The words of a file, and their vectors as a (V, d) float32 array.

    A name that ends in `.bin` is word2vec's binary format. Any other is text, with a word and its
    numbers on each line, after a line `count dimension` that GloVe leaves out. Either may be gzipped (`.gz`).
    A word that is listed twice keeps its first vector, as in gensim.
    """
    _check_encoding(encoding)
    with open_bytes(path) as stream:
        first = stream.readline(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        fields = first.split()
        count = None
        if len(fields) == 2 and fields[0].isdigit() and fields[1].isdigit():
            count, dimension = map(int, fields)
        else:
            dimension = len(fields) - 1
        binary = suffix(path) == ".bin"
        if binary and count is None:
            raise FormatError(place(path), "not a word2vec binary file; for fastText, give the .vec file")
        if dimension < 1:
            raise FormatError(place(path, 1), "expected 'count dimension', or a word and its numbers")
        if binary:
            blocks = _binary_blocks(stream, dimension, path)
        else:
            rest = iter(lambda: stream.readline(_BLOCK_BYTES), b"")
            lines = enumerate(chain([first if count is None else b""], rest), 1)
            blocks = _text_blocks(lines, dimension, path, count is not None)
        words, vectors = _joined(blocks, dimension, encoding, path)
    if count is not None and count != len(words):
        raise FormatError(place(path, 1), f"announces {count:,} words, but the file holds {len(words):,}")
    if not words:
        raise FormatError(place(path), "holds no word vectors")
    return _first_of_each(words, vectors)


def _check_encoding(encoding: str) -> None:
    try:
        if b"0 -1.5e\n".decode(encoding, "replace") == "0 -1.5e\n":
            return
    except LookupError:
        pass
    raise ValueError(f"encoding is {encoding!r}; it must be one that extends ASCII, such as utf-8 or latin-1")


def _decoded(word: bytes, encoding: str) -> str:
    try:
        return word.decode(encoding)
    except UnicodeDecodeError as error:
        if len(word) < _CUT_AT or error.end < len(word):
            raise
        return word.decode(encoding, "replace")


def _joined(
    blocks: Iterable[_Block], dimension: int, encoding: str, path: PathLike
) -> tuple[list[str], np.ndarray]:
    words: list[str] = []
    values = bytearray()  # grows in place, so the vectors are never held twice
    for block_words, block_values in blocks:
        for word in block_words:
            try:
                words.append(_decoded(word, encoding))
            except UnicodeDecodeError:
                after = f", after {words[-1]!r:.80}," if words else ""
                advice = "give its encoding, such as latin-1"
                raise FormatError(place(path), f"{word!r:.80}{after} is not {encoding}; {advice}") from None
        values += block_values
    return words, np.frombuffer(values, "<f4").reshape(-1, dimension)


def _first_of_each(words: list[str], vectors: np.ndarray) -> tuple[list[str], np.ndarray]:
    first = dict(zip(reversed(words), range(len(words) - 1, -1, -1), strict=True))
    if len(first) == len(words):
        return words, vectors
    rows = sorted(first.values())
    return [words[row] for row in rows], vectors[rows]


def _text_blocks(
    lines: Iterable[tuple[int, bytes]], dimension: int, path: PathLike, announced: bool
) -> Iterator[_Block]:
    filled = ((number, line) for number, line in lines if line and not line.isspace())
    while block := list(islice(filled, _BLOCK_LINES)):
        try:
            yield _regular_block([line for _, line in block], dimension)
        except ValueError:
            yield from (_one_line(line, dimension, place(path, number), announced) for number, line in block)


def _regular_block(lines: list[bytes], dimension: int) -> _Block:
    """Parse at once lines that each hold one word and `dimension` finite numbers."""
    words, numbers = zip(*(line.split(None, 1) for line in lines), strict=True)
    vectors = np.loadtxt(numbers, "<f4", comments=None, ndmin=2)
    if vectors.shape != (len(lines), dimension) or not np.isfinite(vectors).all():
        raise ValueError("irregular lines")
    return list(words), vectors.tobytes()


def _one_line(line: bytes, dimension: int, where: str, announced: bool) -> _Block:
    """Parse a line whose word may contain spaces, as some of GloVe's do, or say what is wrong with it.

    A word may end in a whole number, as route 66 does, only if the file `announced` its dimension.
    """
    word, *numbers = line.rsplit(None, dimension)
    try:
        with np.errstate(over="ignore"):
            vector = np.array([float(number) for number in numbers], "<f4")
    except ValueError as error:
        raise FormatError(where, f"{error!s:.80} (a binary file's name must end in .bin)") from None
    first, *rest = word.split()
    extra_number = rest and is_number(rest[-1]) and not (announced and rest[-1].isdigit())
    if len(vector) != dimension or extra_number:
        found = f"{first.decode(errors='replace')!r:.80} and {len(rest) + len(vector)} more fields"
        raise FormatError(where, f"expected a word and {dimension} numbers, found {found}")
    _check_finite([word], vector[None], where)
    return [word], vector.tobytes()


def _check_finite(words: list[bytes], vectors: np.ndarray, where: str) -> None:
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        word = words[int(finite.argmin())].decode(errors="replace")
        raise FormatError(where, f"the vector of {word!r} is not finite")


def _binary_blocks(stream: IO[bytes], dimension: int, path: PathLike) -> Iterator[_Block]:
    """Records of a word, a space and float32 values, with or without a newline after each.

    Only with the newlines can the end of a word that has a space in it be told.
    """
    size, last = 4 * dimension, b""
    pending = stream.read(size + _LONGEST_WORD + 2)
    ended = re.match(rb"(?s)[^ ]* .{%d}\n" % size, pending)
    record = re.compile((_ENDED_RECORD if ended else _RECORD) % (_LONGEST_WORD, size))
    while True:
        more = stream.read(_BLOCK_BYTES)
        pending += more or b"\n"
        words, vectors, start = [], [], 0
        while (found := record.match(pending, start)) and (more or found.end(2) < len(pending)):
            words.append(last := found[1])
            vectors.append(found[2])
            start = found.end()
        pending, values = pending[start:], b"".join(vectors)
        _check_finite(words, np.frombuffer(values, "<f4").reshape(-1, dimension), place(path))
        yield words, values
        if not more or len(pending) > size + _LONGEST_WORD + 2:
            break
    if pending.strip():
        word = last.decode(errors="replace")
        cause = f", or the word {word!r:.80} goes on after a space" if last else ""
        raise FormatError(place(path), f"ends in the middle of a vector{cause}")
