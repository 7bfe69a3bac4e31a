"""Opening a file, a gzipped file or standard input, as bytes or as numbered lines."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

PathLike = str | os.PathLike[str]

STANDARD_INPUT = "-"
ENCODING = "utf-8-sig"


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
    """Each line with its number from 1. Every kind of line end becomes `\\n`."""
    number = 0
    with open_bytes(path) as stream:
        # Undecodable bytes pass as lone surrogates, so that the fault is found on its own line.
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        try:
            for number, line in enumerate(text, 1):
                if "\0" in line:
                    raise FormatError(place(path, number), _not_text(encoding))
                if not line.isascii():
                    line.encode()
                yield number, line
        except UnicodeError as error:
            number += not isinstance(error, UnicodeEncodeError)
            raise FormatError(place(path, number), _not_text(encoding)) from None
        finally:
            text.detach()


def _not_text(encoding: str) -> str:
    name = encoding.upper().removesuffix("-SIG")
    return f"not {name} text; if it is text, name its encoding, such as cp1252 or utf-16 (--encoding)"
