"""Telling whether a file is as it was when it was read."""

import os
import time
from contextlib import suppress

from xxhash import xxh3_64

from ..core.origins import Origin

_SECOND = 10**9


def status_of(path: str) -> str:
    """A hash of a file's size and times; "" if it changed so lately that another change could leave them."""
    status = os.stat(path)
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    tick = _SECOND // 20 if status.st_mtime_ns % _SECOND else 2 * _SECOND  # FAT keeps even seconds
    if 0 <= time.time_ns() - changed < tick:
        return ""
    return xxh3_64(b"%d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns)).hexdigest()


def digest_of(path: str) -> str:
    digest = xxh3_64()
    with open(path, "rb", buffering=0) as file:
        while content := file.read(2**18):
            digest.update(content)
    return digest.hexdigest()


def is_unchanged(path: str, origin: Origin) -> bool:
    """The bytes are compared only if the size or the times differ, as they do after a copy or a checkout."""
    with suppress(OSError):
        if origin.status and origin.status == status_of(path):
            return True
        return bool(origin.digest) and origin.digest == digest_of(path)
    return False
