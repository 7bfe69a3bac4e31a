"""Compiled kernels on disk. Whatever is wrong with this cache, the only cost is compiling again.

A kernel holds the code of those it calls in other files, so each version of the whole package's source has a
folder. In it is a file for each kernel, signature and processor: a digest, then numba's pickle. A file is
renamed into place and none refers to another, so processes need no lock.
"""

import os
import pickle
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from xxhash import xxh3_128

_PACKAGE = Path(__file__).parents[1]

_KEPT = 8
"""How many versions stay, the last used. Several installs may share one cache."""


def _version() -> str | None:
    """A digest of the source and of what compiles it, or None if the source cannot be read."""
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    digest, found = xxh3_128(repr(versions).encode()), False
    for folder, folders, names in os.walk(_PACKAGE):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith(".py") and name[:-3].isidentifier():
                path = os.path.join(folder, name)
                try:
                    with open(path, "rb", buffering=0) as file:
                        digest.update(os.fsencode(path[len(str(_PACKAGE)) :]) + b"\0" + file.read() + b"\0")
                except OSError:
                    return None
                found = True
    return digest.hexdigest() if found else None


_VERSION = _version()


def _folders() -> list[Path]:
    """Where this version's files may be: all are read, and the first that takes a file is written."""
    user = os.getenv("XDG_CACHE_HOME") or os.getenv("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    usual: list[str | Path] = [_PACKAGE / "__pycache__", *filter(os.path.isabs, [user])]
    chosen = getattr(numba.config, "CACHE_DIR", "")
    return [Path(root, "tswindex-kernels", _VERSION) for root in ([chosen] if chosen else usual) if _VERSION]


class KernelCache:
    """What a numba dispatcher asks of its cache. Only the package's own kernels are kept."""

    cache_path = None

    def __init__(self, function: Callable[..., Any], options: Iterable[str]) -> None:
        self._kernel = function.__module__, function.__qualname__, sorted(options)
        self._covered = function.__module__.startswith(f"{_PACKAGE.name}.") and not function.__closure__

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for path in self._paths(signature, context):
            with suppress(Exception):
                content = path.read_bytes()
                if content[:16] == _digest(path, content[16:]):
                    with suppress(OSError):
                        os.utime(path.parent)
                    return CompileResult._rebuild(context, *pickle.loads(content[16:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that only this process has
            return
        if _version() != _VERSION:  # upgraded while it runs, so its modules may be of either version
            return
        for path in self._paths(signature, result.target_context):
            with suppress(Exception):
                _write(path, dumps(result._reduce()))
                return

    def flush(self) -> None:
        """Nothing here is ever out of date."""

    def _paths(self, signature: Any, context: Any) -> list[Path]:
        key = self._kernel, str(signature), context.codegen().magic_tuple()
        name = xxh3_128(repr(key).encode()).hexdigest()
        return [folder / name for folder in _folders() if self._covered]


def _digest(path: Path, pickled: bytes) -> bytes:
    """It covers the file's name and version too, so a file in the wrong place counts as damaged."""
    return xxh3_128(f"{path.parent.name}/{path.name}".encode() + pickled).digest()


def _write(path: Path, pickled: bytes) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            for stale in sorted(path.parent.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
                if stale != path.parent:
                    shutil.rmtree(stale, ignore_errors=True)
    partial = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        partial.write_bytes(_digest(path, pickled) + pickled)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
