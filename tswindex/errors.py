"""The errors that a caller may want to tell apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class ItemError(ValueError):
    """The item at `position` of a batch is at fault, for a `reason`. `name` is its id, if it has one."""

    def __init__(self, position: int, reason: str, name: int | str | None = None) -> None:
        super().__init__(position, reason, name)
        self.position, self.reason, self.name = int(position), reason, name

    def __str__(self) -> str:
        return f"item {self.position if self.name is None else self.name!r}: {self.reason}"


class StorageError(OSError):
    """A path does not hold a whole index that this release can read, or may not be written."""


class ConflictError(StorageError):
    """The saved index changed after this one was loaded from it or last saved to it."""


class MissingVectorsWarning(UserWarning):
    """Much of the text that was inserted had no word vector, and so is not in the index."""


class InfinitePointsWarning(UserWarning):
    """Some diagrams of an index differ in their counts of infinite points, so are infinitely far apart."""


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Report stored values that are missing, or not of the expected kind, as damage."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise StorageError(f"the saved index is damaged, in {what}: {error}") from error


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"{module} is not installed; run: pip install 'tswindex[{extra}]'") from error
