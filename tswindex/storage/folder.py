"""A saved index: a folder of immutable files, and a manifest whose renaming commits a save."""

import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import ConflictError, StorageError
from .bundle import Bundle, Layout, Parts, digest
from .manifest import BODY, MAGIC, Manifest, revision

PathLike = str | os.PathLike[str]

_MANIFEST = "manifest.json"
_LOCK = "tswindex.lock"
_PARTIAL = "tswindex.partial"
_DATA = re.compile(r"[0-9a-f]{32}\.arrays")
_SHARD = re.compile(r"shard-[0-9]+-[0-9a-f]{32}")
_OURS = re.compile(rf"{_LOCK}|{_PARTIAL}.*|{_DATA.pattern}|{_SHARD.pattern}")
"""What a first save can leave behind if it is killed."""

_PAUSES = [0.01 * 2**attempt for attempt in range(9)] if os.name == "nt" else []
"""The seconds between attempts on a file that is in use."""

_LOADS = 1000
"""How often a load starts again because a writer has overtaken it."""

_writers: set[tuple[int, int, Path]] = set()
"""The process, thread and folder of each lock that is held."""


def is_index(path: PathLike) -> bool:
    """Whether an index was saved at `path`, though it may since have been damaged."""
    manifest = Path(path, _MANIFEST)
    if not manifest.is_file():
        return False
    with _retried(open, manifest, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC or any(map(_DATA.fullmatch, os.listdir(path)))


def check_target(path: PathLike, overwrite: bool | None, seen: str | None = None) -> None:
    """Raise what `save` would, for an index that has `seen` that revision at `path`."""
    folder = Path(path)
    if not _nearest_existing(folder).is_dir():
        raise StorageError(f"{_nearest_existing(folder)} is a file, not an index; it is left as it is")
    names = os.listdir(folder) if folder.exists() else []  # first, since another writer may commit meanwhile
    if not is_index(folder):
        if not all(map(_OURS.fullmatch, names)):
            raise StorageError(f"{folder} holds other files and is not an index; it is left as it is")
    elif overwrite is None and seen is not None:
        if revision((folder / _MANIFEST).read_bytes()) != seen:
            raise ConflictError(
                f"{folder} was changed by another writer after this index was loaded or saved; "
                "load it again and repeat the change, or save with overwrite=True to discard theirs"
            )
    elif not overwrite:
        raise ConflictError(f"{folder} already holds an index; save with overwrite=True to replace it")


def save(
    path: PathLike, header: Mapping[str, Any], parts: Parts, *, seen: dict[str, str], overwrite: bool | None
) -> None:
    """Write the bundles that `path` lacks, then commit. Until then, what it held is untouched.

    `seen` maps resolved paths to the revision that one index last loaded or saved there, and is updated.
    `overwrite` None allows a new path or that revision; True, any index; False, only a new path.
    """
    folder = Path(path).resolve()
    names = {part: [digest(bundle.layout) for bundle in parts[part]] for part in parts}
    bundles = {name: bundle for part in parts for name, bundle in zip(names[part], parts[part], strict=True)}
    text = Manifest(header, names, {name: bundle.layout for name, bundle in bundles.items()}).encode()
    files = {_data_file(folder, name): bundle for name, bundle in bundles.items()}
    with writing(folder, seen, overwrite):
        _stage(folder, files, text)
        _retried(os.replace, folder / _PARTIAL, folder / _MANIFEST)
        seen[str(folder)] = revision(text)
        _sync(folder)
        remove([file for file in folder.iterdir() if _DATA.fullmatch(file.name) and file not in files])
        if "shards" not in header:  # it may have replaced a sharded index
            remove(shard_folders(folder))


def load(path: PathLike, seen: dict[str, str]) -> tuple[dict[str, Any], dict[str, list[Bundle]]]:
    """The header and parts that were saved. Every file is mapped now, so later saves cannot take it away."""
    folder = _index_folder(path)
    for _ in range(_LOADS):
        with _retried(open, folder / _MANIFEST, "rb") as file:
            text = file.read()
            manifest = Manifest.decode(text, folder / _MANIFEST)
            try:
                bundles = {name: _open(_data_file(folder, name), at) for name, at in manifest.layouts.items()}
            except FileNotFoundError as error:
                if os.path.samestat(os.fstat(file.fileno()), (folder / _MANIFEST).stat()):
                    raise StorageError(f"{folder} is damaged: {error.filename} is missing") from None
                continue  # a writer committed meanwhile, and removed what only the old manifest named
        seen[str(folder.resolve())] = revision(text)
        parts = {part: [bundles[name] for name in names] for part, names in manifest.parts.items()}
        return dict(manifest.header), parts
    raise StorageError(f"{folder} was saved again during each of {_LOADS} attempts to load it")


def has_newer_save(path: PathLike, seen: Mapping[str, str]) -> bool:
    """Whether the index at `path` is another than the one `seen` there. It reads only a few bytes."""
    folder = _index_folder(path)
    with _retried(open, folder / _MANIFEST, "rb") as file:
        return revision(file.read(BODY)) != seen.get(str(folder.resolve()))


@contextmanager
def writing(folder: Path, seen: Mapping[str, str], overwrite: bool | None) -> Iterator[None]:
    """Hold the lock of a resolved `folder`, made if need be, or raise if `save` may not write there."""
    if not is_index(folder):
        check_target(folder, overwrite)  # before even a lock file is put there
        _make_folder(folder)
    with _lock(folder):
        check_target(folder, overwrite, seen.get(str(folder)))
        yield


def shard_folders(folder: Path) -> list[Path]:
    """The indexes that the saves of a sharded index have put in its folder."""
    return [shard for shard in folder.iterdir() if _SHARD.fullmatch(shard.name)]


def remove(paths: list[Path]) -> None:
    """Remove files and folders that no manifest names. Windows keeps those that a process has mapped."""
    from shutil import rmtree

    failures = []
    for path in paths:
        try:
            rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        except OSError as error:
            failures.append(error)
    if failures:
        warnings.warn(
            f"{len(failures)} old files or folders, which may hold deleted items, could not be removed "
            f"({failures[0]}). Save again once no process has them open",
            stacklevel=4,
        )


def locked(path: PathLike) -> AbstractContextManager[None]:
    """Wait for the writers of a saved index, and make others wait: for a load, a change and a save."""
    return _lock(_index_folder(path).resolve())


def spill(folder: PathLike, bundle: Bundle) -> Bundle:
    """`bundle`, moved out of memory to a nameless file on the disk where `folder` is or will be."""
    with nameless_file(folder) as file:
        bundle.write(file)
        return Bundle.open(file, bundle.layout)


def nameless_file(folder: PathLike) -> BinaryIO:
    from tempfile import TemporaryFile

    return TemporaryFile(dir=_nearest_existing(Path(folder)), prefix=_PARTIAL)


def _index_folder(path: PathLike) -> Path:
    folder = Path(path)
    if not is_index(folder):
        fault = f"is not an index: it has no {_MANIFEST} of one" if folder.exists() else "does not exist"
        raise StorageError(f"{folder} {fault}")
    return folder


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    from filelock import FileLock

    writer = os.getpid(), threading.get_ident(), folder
    if writer in _writers:
        yield
        return
    with FileLock(folder / _LOCK):
        try:
            _writers.add(writer)
            yield
        finally:
            _writers.discard(writer)


def _stage(folder: Path, files: Mapping[Path, Bundle], manifest: bytes) -> None:
    """Put all that the commit needs on disk. A failure gives back the space that it took."""
    partial = folder / _PARTIAL
    added = [partial, *(file for file in files if not file.exists())]
    try:
        partial.unlink(missing_ok=True)
        for file, bundle in files.items():
            if not bundle.is_at(file):
                _write(partial, bundle.write)
                _retried(os.replace, partial, file)
        _write(partial, lambda file: file.write(manifest))
        _sync(folder)
    except BaseException as error:
        for file in added:
            with suppress(OSError):
                file.unlink()
        if isinstance(error, OSError) and error.errno and not error.filename:
            error.filename = str(folder)
        raise


def _retried(action: Callable[..., Any], *arguments: Any) -> Any:
    """Windows refuses to replace a file that a reader has open, and to open one that is being replaced."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(pause)
    return action(*arguments)


def _write(path: Path, fill: Callable[[BinaryIO], object]) -> None:
    with path.open("xb") as file:
        fill(file)
        file.flush()
        _flush(file.fileno())


def _flush(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves data in the drive's own cache
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync(folder: Path) -> None:
    if os.name != "posix":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _flush(descriptor)
    finally:
        os.close(descriptor)


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _open(path: Path, layout: Layout) -> Bundle:
    with path.open("rb") as file:
        return Bundle.open(file, layout)


def _data_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.arrays"


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.absolute().parents) if folder.exists())
