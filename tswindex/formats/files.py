"""Opening a file, a gzipped file or standard input, as bytes or as text."""

import codecs
import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, NamedTuple, cast

import numpy as np

from .errors import STANDARD_INPUT, FormatError, PathLike, Unreadable, check_size, place
from .signatures import not_text, other_format

ENCODING = "utf-8"
_BLOCK = 2**20
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class Text(NamedTuple):
    """A part of a file that starts on `line`, counted from 1. Every kind of line end has become `\\n`."""

    line: int
    text: str


def _gzipped(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".gz")


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed if its name ends in `.gz`. The name `-` is standard input."""
    if path == STANDARD_INPUT:
        yield sys.stdin.buffer
        return
    try:
        with gzip.open(path) if _gzipped(path) else open(path, "rb") as stream:
            yield cast(IO[bytes], stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Unreadable(place(path), f"damaged or cut short ({error})") from None


@contextmanager
def open_seekable(path: PathLike) -> Iterator[IO[bytes]]:
    """`open_bytes`, for a format that is not read from front to back."""
    with open_bytes(path) as stream:
        if path != STANDARD_INPUT and not _gzipped(path) and stream.seekable():
            yield stream
            return
        with temporary_copy(stream) as file:
            yield file


def temporary_copy(stream: IO[bytes]) -> IO[bytes]:
    """The rest of a stream, in a file without a name."""
    file = TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, file)
    file.seek(0)
    return file


def text_blocks(path: PathLike, encoding: str | None = None, size: int | None = None) -> Iterator[Text]:
    """A file in blocks of about `size` characters. Each ends with a line, unless that line is very long."""
    with open_bytes(path) as stream:
        yield from decoded_blocks(stream, path, encoding, size)


def decoded_blocks(
    stream: IO[bytes], path: PathLike, encoding: str | None, size: int | None = None
) -> Iterator[Text]:
    """`text_blocks` of a file that is already open."""
    buffered = stream if hasattr(stream, "peek") else io.BufferedReader(cast(io.RawIOBase, stream))
    head, line = buffered.peek(512)[:512], 1
    if cause := other_format(path, head):
        raise Unreadable(place(path), cause)
    encoding = codecs.lookup(encoding or ENCODING).name
    if encoding == ENCODING:
        encoding = "utf-16" if head.startswith(_UTF16_MARKS) else "utf-8-sig"
    if b"\0" in head and not encoding.startswith(("utf-16", "utf-32")):  # a folder may hold thousands such
        cause = not_text(path, head, encoding, True)
        raise Unreadable(
            place(path, 1 + head.count(b"\n", 0, head.index(0)) if "NUL" in cause else None), cause
        )
    # Undecodable bytes pass as lone surrogates, so that the fault is found on its own line.
    with io.TextIOWrapper(buffered, encoding, errors="surrogateescape") as file:
        try:
            while text := file.read(_BLOCK if size is None else size) + file.readline(_BLOCK):
                if (fault := _first_fault(text)) >= 0:
                    where = place(path, line + text.count("\n", 0, fault))
                    raise Unreadable(where, not_text(path, head, encoding, text[fault] == "\0"))
                yield Text(line, text)
                line += _line_ends(text)
        except UnicodeError:
            raise Unreadable(place(path, line), not_text(path, head, encoding, False)) from None


def _line_ends(text: str) -> int:
    """In a block, numpy counts them several times as fast as `str.count`."""
    if len(text) < 2**12:
        return text.count("\n")
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _first_fault(text: str) -> int:
    """The position of a byte that could not be decoded or of a NUL, or −1."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            return error.start
    return text.find("\0")


def whole_lines(blocks: Iterable[Text], path: PathLike) -> Iterator[Text]:
    """Blocks that end with a line, unless one is too long for an item."""
    begun = Text(0, "")
    for line, text in blocks:
        if begun.text:
            rest = text.find("\n")
            check_size(place(path, begun.line), len(begun.text) + (len(text) if rest < 0 else rest))
            line, text = begun.line, begun.text + text
        end = text.rfind("\n") + 1
        if end:
            yield Text(line, text[:end])
        begun = Text(line + text.count("\n") if end < len(text) else 0, text[end:])
    if begun.text:
        yield Text(begun.line, begun.text + "\n")


def filled_lines(blocks: Iterable[Text], path: PathLike) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers and without their ends."""
    for first, text in whole_lines(blocks, path):
        for number, line in enumerate(text.split("\n"), first):
            if line and not line.isspace():
                yield number, line


def numbered_lines(path: PathLike, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """The `filled_lines` of a file. Those of standard input are given as they come."""
    return filled_lines(text_blocks(path, encoding, 0 if path == STANDARD_INPUT else None), path)


def of_one_item(blocks: Iterable[Text], path: PathLike) -> str:
    """The whole text, unless it is too long for the one item that it holds."""
    parts, characters = [], 0
    for line, text in blocks:
        parts.append(text)
        characters += len(text)
        check_size(place(path), characters, line - 1 + text.count("\n"))
    return "".join(parts)


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The whole text of a file that is no item, such as a tree."""
    return "".join(block.text for block in text_blocks(path, encoding))


@contextmanager
def parsed_as(format_name: str, path: PathLike) -> Iterator[None]:
    """Report whatever another library's parser raises as a fault of the file."""
    try:
        yield
    except (FormatError, ImportError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise FormatError(place(path), f"not a whole {format_name} file ({error!s:.120})") from error
