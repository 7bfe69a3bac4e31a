"""Private memory maps that hold no file open.

Before Python 3.13 an `mmap.mmap` keeps a descriptor, and a process may be allowed as few as 256 of those.
"""

import ctypes
import mmap
import os
import weakref
from typing import BinaryIO

import numpy as np

from ..measures import Array

if os.name == "posix":
    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    _libc.mmap.restype = ctypes.c_ssize_t
    _libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    _libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class _Pages:
    """Owns a mapped range for as long as an array refers to it."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
        weakref.finalize(self, _libc.munmap, address, size).atexit = False


def map_bytes(file: BinaryIO, size: int) -> Array:
    """The bytes of `file`, copy-on-write, so that numba sees its usual writable array type."""
    if size == 0:
        return np.empty(0, np.uint8)
    if os.name != "posix":
        return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY), np.uint8)
    address = _libc.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE, file.fileno(), 0)
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), file.name)
    return np.asarray(_Pages(address, size))


def release(mapped: Array) -> None:
    """Give back the memory of what `map_bytes` returned. It is read again when next used."""
    if os.name == "posix":
        _libc.madvise(mapped.ctypes.data, len(mapped), mmap.MADV_DONTNEED)
