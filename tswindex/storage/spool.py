"""Keeping an array that grows by much in one call out of memory."""

import weakref
from collections.abc import Callable
from typing import BinaryIO

from ..measures import Array
from .folder import PathLike, nameless_file
from .mapping import map_bytes

_LEAST = 2**23
"""An array that gains fewer bytes than this, or less than a third of its rows, stays where it is."""


class Spool:
    """One array, in a nameless file on the disk of `folder`. Only the thread that made it may use it."""

    def __init__(self, folder: PathLike) -> None:
        self._folder, self._gained = folder, 0
        self._file: BinaryIO | None = None

    def extended(self, size: int, earlier: Callable[[], Array], rows: Array) -> Array | None:
        """All `size` rows, mapped, of which these are the last; or None while it is too soon to move them."""
        self._gained += len(rows)
        if self._file is None:
            if self._gained * rows[0].nbytes < _LEAST or 3 * self._gained < size:
                return None
            self._file = nameless_file(self._folder)
            weakref.finalize(self, self._file.close)  # what was mapped stays valid
            self._file.write(earlier().ravel().data)
        self._file.write(rows.ravel().data)
        self._file.flush()
        mapped = map_bytes(self._file, size * rows[0].nbytes)
        return mapped.view(rows.dtype).reshape(size, *rows.shape[1:])
