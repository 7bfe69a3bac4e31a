"""Opening a file, a gzipped file or standard input, as bytes or as numbered lines."""

import fnmatch
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from ..base.limits import MAX_CHARACTERS, MAX_LINES
from ..storage import is_index

PathLike = str | os.PathLike[str]

STANDARD_INPUT = "-"
ENCODING = "utf-8-sig"
_PART = 2**20
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class FormatError(ValueError):
    """A file that does not hold what its format requires."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(where, cause)

    def __str__(self) -> str:
        return ": ".join(self.args)


def place(path: PathLike, line: int | None = None) -> str:
    """How a message names a file, or one of its lines."""
    name = "standard input" if path == STANDARD_INPUT else os.fspath(path)
    return name if line is None else f"{name}, line {line}"


def plain_name(path: PathLike) -> Path:
    """The path without a last `.gz`."""
    return Path(path).with_suffix("") if _gzipped(path) else Path(path)


def suffix(path: PathLike) -> str:
    """The ending that tells the format: `.csv` for `Notes.CSV.gz`."""
    return plain_name(path).suffix.lower()


def _gzipped(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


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
        raise FormatError(place(path), f"damaged or cut short ({error})") from None


def numbered_lines(path: PathLike, encoding: str = ENCODING) -> Iterator[tuple[int, str]]:
    """Each line of a file with its number from 1. Every kind of line end becomes `\\n`."""
    return whole_lines(numbered_parts(path, encoding), path)


def numbered_parts(path: PathLike, encoding: str = ENCODING) -> Iterator[tuple[int, str]]:
    """`numbered_lines`, but a long line comes in several parts."""
    with open_bytes(path) as stream:
        yield from decoded_parts(stream, path, encoding)


def decoded_parts(stream: IO[bytes], path: PathLike, encoding: str) -> Iterator[tuple[int, str]]:
    """`numbered_parts` of a file that is already open."""
    number = 1
    if encoding == ENCODING and hasattr(stream, "peek") and stream.peek(2)[:2] in _UTF16_MARKS:
        encoding = "utf-16"
    # Undecodable bytes pass as lone surrogates, so that the fault is found on its own line.
    with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as text:
        try:
            while part := text.readline(_PART):
                if "\0" in part:
                    raise FormatError(place(path, number), f"a NUL byte, so {_not_text(encoding)}")
                if not part.isascii():
                    part.encode()
                yield number, part
                number += part[-1] == "\n"
        except UnicodeError:
            raise FormatError(place(path, number), _not_text(encoding)) from None


def whole_lines(parts: Iterable[tuple[int, str]], path: PathLike) -> Iterator[tuple[int, str]]:
    """The lines that `parts` make up, unless one is too long for an item."""
    begun: list[str] = []
    for number, part in parts:
        if len(part) < _PART and not begun:
            yield number, part
            continue
        begun.append(part)
        check_size(place(path, number), sum(map(len, begun)) - (part[-1] == "\n"))
        if part[-1] == "\n":
            yield number, _drained(begun)
    if begun:
        yield number, _drained(begun)


def _drained(parts: list[str]) -> str:
    line = "".join(parts)
    parts.clear()
    return line


def of_one_item(lines: Iterable[tuple[int, str]], path: PathLike) -> Iterator[tuple[int, str]]:
    """The same `lines`, unless they are too many or too long for the one item that they hold."""
    characters, where = 0, place(path)
    for number, line in lines:
        characters += len(line)
        check_size(where, characters, number)
        yield number, line


def head_of(texts: Iterable[str], characters: int) -> list[str]:
    """The first of some `texts`, until they have so many `characters`."""
    head = []
    for text in texts:
        head.append(text)
        if (characters := characters - len(text)) <= 0:
            break
    return head


def check_size(where: str, characters: int, lines: int = 0, unit: str = "characters") -> None:
    """Refuse an item of which so much has been read."""
    if characters > MAX_CHARACTERS or lines > MAX_LINES:
        limit = f"{MAX_LINES:,} lines" if lines > MAX_LINES else f"{MAX_CHARACTERS:,} {unit}"
        raise FormatError(where, f"too large for one item; the limit is {limit}")


def read_text(path: PathLike, encoding: str = ENCODING) -> str:
    """The whole text of a file that is no item, such as a tree."""
    return "".join(part for _, part in numbered_parts(path, encoding))


def files_under(folder: PathLike, pattern: str = "*") -> list[str]:
    """The files at any depth whose names match `pattern`, sorted, but no hidden ones and no saved index."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not (name.startswith(".") or is_index(Path(parent, name)))]
        found += [Path(parent, name) for name in fnmatch.filter(names, pattern) if not name.startswith(".")]
    return [path.as_posix() for path in sorted(found) if path.is_file()]


def _raise(error: OSError) -> None:
    raise error


def _not_text(encoding: str) -> str:
    name = encoding.upper().removesuffix("-SIG")
    return f"not {name} text; if it is text, name its encoding, such as cp1252 or utf-16-le (--encoding)"
