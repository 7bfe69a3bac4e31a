"""Compiled kernels on disk.

A kernel holds the code of those it calls in other files, but numba's own cache notices a change only in the
kernel's file. So each version of the whole package's source has a folder.
"""

import os
import pickle
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

import llvmlite
import numba
import numpy as np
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


def _make_folder(folder: Path) -> None:
    """Make a version's folder if it is new, and remove those of the versions that were used longest ago."""
    if folder.is_dir():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        for stale in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            if stale != folder:
                shutil.rmtree(stale, ignore_errors=True)


def _is_covered(function: Callable[..., Any]) -> bool:
    """Whether the digest of the source accounts for all of a kernel's code."""
    return function.__module__.startswith(f"{_PACKAGE.name}.") and not function.__closure__


_redirecting = Lock()


def njit_cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Plain `numba.njit`, with numba's own cache in this version's folder, or else with no cache.

    numba chooses a function's folder as it is decorated, so its setting is changed only for that moment.
    """
    config: Any = numba.config
    with _redirecting, suppress(Exception):
        if _is_covered(function) and (folder := _writable_folder(function.__module__)):
            chosen, config.CACHE_DIR = config.CACHE_DIR, str(folder)
            try:
                kernel = numba.njit(function, cache=True, **options)
            finally:
                config.CACHE_DIR = chosen
            if Path(str(kernel.stats.cache_path)).is_relative_to(folder):
                return kernel
    return numba.njit(function, **options)


@cache
def _writable_folder(module: str) -> Path | None:
    """The folder for a `module` that is being imported, unless the package was upgraded since it started."""
    for folder in _folders() if _version() == _VERSION else []:
        with suppress(OSError):
            _make_folder(folder)
            os.utime(folder)
            return folder
    return None


def can_save() -> bool:
    """Whether another process that compiles a kernel now can leave it for this one."""
    return _writable_folder(__name__) is not None


class KernelCache:
    """What `dispatcher.Kernel` asks of its cache, by numba's private protocol. Unlike numba's own cache, it
    turns damage, a full disk or a race between processes into no more than compiling again.

    There is a file for each kernel, signature and processor: a digest, then numba's pickle. A file is renamed
    into place and none refers to another, so processes need no lock.
    """

    cache_path = None

    def __init__(self, function: Callable[..., Any], options: Iterable[str]) -> None:
        self._kernel = function.__module__, function.__qualname__, sorted(options)
        self._covered = _is_covered(function)

    def has(self, signature: Any, context: Any) -> bool:
        return any(map(os.path.exists, self._paths(signature, context)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own also imports all that compiling needs. Machine code refers only to these two."""
        from numba.core.compiler import CompileResult
        from numba.core.runtime import rtsys

        import_module("numba.cpython.hashing")
        rtsys.initialize(context)
        for path in self._paths(signature, context):
            with suppress(Exception):
                content = path.read_bytes()
                if content[:16] == _digest(path, content[16:]):
                    with suppress(OSError):
                        os.utime(path.parent)
                    return CompileResult._rebuild(context, *pickle.loads(content[16:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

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
    _make_folder(path.parent)
    partial = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        partial.write_bytes(_digest(path, pickled) + pickled)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
