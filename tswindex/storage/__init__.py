"""Named arrays and a manifest, to and from disk."""

from .bundle import Bundle, Parts
from .folder import check_target, is_index, load, locked, remove, save, shard_folders, spill, writing
from .ledger import Ledger
from .spool import Spool

__all__ = [
    "Bundle",
    "Ledger",
    "Parts",
    "Spool",
    "check_target",
    "is_index",
    "load",
    "locked",
    "remove",
    "save",
    "shard_folders",
    "spill",
    "writing",
]
