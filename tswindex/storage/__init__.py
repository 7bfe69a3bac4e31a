"""Named arrays and a manifest, to and from disk."""

from .append_only import AppendOnlyArray
from .bundle import Bundle, Parts
from .folder import (
    check_target,
    has_newer_save,
    is_index,
    load,
    locked,
    remove,
    save,
    shard_folders,
    spill,
    writing,
)
from .spool import Spool

__all__ = [
    "AppendOnlyArray",
    "Bundle",
    "Parts",
    "Spool",
    "check_target",
    "has_newer_save",
    "is_index",
    "load",
    "locked",
    "remove",
    "save",
    "shard_folders",
    "spill",
    "writing",
]
