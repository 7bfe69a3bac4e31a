"""Word vectors in the formats of word2vec (text and binary), GloVe and fastText."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

import numpy as np

from .files import FormatError, PathLike, open_bytes, place, suffix
from .numbers import is_number

_BLOCK_LINES = 4096
_BLOCK_BYTES = 1 << 22

_Block = tuple[list[bytes], bytes]


def read_vectors(path: PathLike) -> tuple[list[str], np.ndarray]:
    """The words of a file, and their vectors as a (V, d) float32 array.

    A name that ends in `.bin` is word2vec's binary format. Any other is UTF-8 text, with a word and its
    numbers on each line, after a line `count dimension` that GloVe leaves out. Either may be gzipped (`.gz`).
    A word that is listed twice keeps its first vector, as in gensim.
    """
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
            blocks = _text_blocks(lines, dimension, path)
        words, vectors = _joined(blocks, dimension)
    if count is not None and count != len(words):
        raise FormatError(place(path, 1), f"announces {count:,} words, but the file holds {len(words):,}")
    if not words:
        raise FormatError(place(path), "holds no word vectors")
    return _first_of_each(words, vectors)


def _joined(blocks: Iterable[_Block], dimension: int) -> tuple[list[str], np.ndarray]:
    words: list[str] = []
    values = bytearray()  # grows in place, so the vectors are never held twice
    for block_words, block_values in blocks:
        # word2vec cuts long words at a byte count, which can fall inside a character.
        words += [word.decode(errors="replace") for word in block_words]
        values += block_values
    return words, np.frombuffer(values, "<f4").reshape(-1, dimension)


def _first_of_each(words: list[str], vectors: np.ndarray) -> tuple[list[str], np.ndarray]:
    first = dict(zip(reversed(words), range(len(words) - 1, -1, -1), strict=True))
    if len(first) == len(words):
        return words, vectors
    rows = sorted(first.values())
    return [words[row] for row in rows], vectors[rows]


def _text_blocks(lines: Iterable[tuple[int, bytes]], dimension: int, path: PathLike) -> Iterator[_Block]:
    filled = ((number, line) for number, line in lines if line and not line.isspace())
    while block := list(islice(filled, _BLOCK_LINES)):
        try:
            yield _regular_block([line for _, line in block], dimension)
        except ValueError:
            yield from (_one_line(line, dimension, place(path, number)) for number, line in block)


def _regular_block(lines: list[bytes], dimension: int) -> _Block:
    """Parse at once lines that each hold one word and `dimension` finite numbers."""
    words, numbers = zip(*(line.split(None, 1) for line in lines), strict=True)
    vectors = np.loadtxt(numbers, "<f4", comments=None, ndmin=2)
    if vectors.shape != (len(lines), dimension) or not np.isfinite(vectors).all():
        raise ValueError("irregular lines")
    return list(words), vectors.tobytes()


def _one_line(line: bytes, dimension: int, where: str) -> _Block:
    """Parse a line whose word may contain spaces, as some of GloVe's do, or say what is wrong with it."""
    word, *numbers = line.rsplit(None, dimension)
    try:
        with np.errstate(over="ignore"):
            vector = np.array([float(number) for number in numbers], "<f4")
    except ValueError as error:
        raise FormatError(where, f"{error!s:.80} (a binary file's name must end in .bin)") from None
    if len(vector) != dimension or (b" " in word and is_number(word.split()[-1])):
        raise FormatError(where, f"expected a word and {dimension} numbers, found {len(line.split())} fields")
    _check_finite([word], vector[None], where)
    return [word], vector.tobytes()


def _check_finite(words: list[bytes], vectors: np.ndarray, where: str) -> None:
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        word = words[int(finite.argmin())].decode(errors="replace")
        raise FormatError(where, f"the vector of {word!r} is not finite")


def _binary_blocks(stream: IO[bytes], dimension: int, path: PathLike) -> Iterator[_Block]:
    """Records of a word, a space and float32 values, with or without a newline between them."""
    size, pending = 4 * dimension, b""
    while more := stream.read(_BLOCK_BYTES):
        pending += more
        words, vectors, start = [], [], 0
        while 0 <= (space := pending.find(b" ", start)) < len(pending) - size:
            words.append(pending[start:space].lstrip(b"\n"))
            start = space + 1 + size
            vectors.append(pending[space + 1 : start])
        pending, values = pending[start:], b"".join(vectors)
        _check_finite(words, np.frombuffer(values, "<f4").reshape(-1, dimension), place(path))
        yield words, values
    if pending.strip():
        raise FormatError(place(path), "ends in the middle of a vector")
