"""The one file that says what a saved index is made of."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xxhash import xxh3_128_hexdigest

from ..errors import StorageError
from .bundle import DTYPES, Entry, Layout, digest

FORMAT = 2
MAGIC = b'{"tswindex": "'
BODY = len(MAGIC) + 32
"""In every format the magic is followed by 32 hex digits: the checksum of all the bytes after them."""


@dataclass(frozen=True)
class Manifest:
    header: Mapping[str, Any]
    parts: Mapping[str, list[str]]
    """The digests of each part's bundles."""
    layouts: Mapping[str, Layout]
    """By digest."""

    def encode(self) -> bytes:
        fields = {"format": FORMAT, "header": self.header, "parts": self.parts, "layouts": self.layouts}
        body = f'", {json.dumps(fields)[1:]}\n'.encode()
        return MAGIC + xxh3_128_hexdigest(body).encode() + body

    @classmethod
    def decode(cls, text: bytes, path: Path) -> "Manifest":
        if revision(text) != xxh3_128_hexdigest(text[BODY:]):
            fault = "damaged: its checksum is wrong" if text.endswith(b"}\n") else "cut short or damaged"
            raise StorageError(f"{path} is {fault}")
        try:
            fields = json.loads(text)
            if fields["format"] > FORMAT:
                raise StorageError(
                    f"{path} has the newer format {fields['format']}, and this release reads {FORMAT}; "
                    "run: pip install --upgrade tswindex"
                )
            if fields["format"] not in range(1, FORMAT + 1):
                raise ValueError(f"its format is {fields['format']!r}")
            layouts = {name: _layout(name, entries) for name, entries in fields["layouts"].items()}
            parts = {part: list(names) for part, names in fields["parts"].items()}
            if unknown := {name for names in parts.values() for name in names} - layouts.keys():
                raise ValueError(f"it does not describe {unknown.pop()!r}")
            return cls(dict(fields["header"]), parts, layouts)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise StorageError(f"{path} is damaged: {error}") from error


def revision(text: bytes) -> str:
    """What tells one saved state of an index from another: the checksum that its manifest states."""
    return text[len(MAGIC) : BODY].decode("latin-1") if text.startswith(MAGIC) else ""


def _layout(name: str, entries: Mapping[str, Any]) -> Layout:
    """A file's name must be the digest of its layout, so it cannot lead out of the folder."""
    layout = {
        array: Entry(dtype, tuple(shape), checksum) for array, (dtype, shape, checksum) in entries.items()
    }
    if name != digest(layout):
        raise ValueError(f"{name!r} is not the digest of the arrays listed for it")
    for array, (dtype, shape, _) in layout.items():
        if dtype not in DTYPES or len(shape) > 8 or not all(type(n) is int and 0 <= n < 2**48 for n in shape):
            raise ValueError(f"array {array!r} has dtype {dtype!r} and shape {shape}")
    return layout
