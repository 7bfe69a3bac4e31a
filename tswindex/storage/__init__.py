"""Named arrays and a manifest, to and from disk."""

from .bundle import Bundle, Parts
from .ledger import Ledger

__all__ = ["Bundle", "Ledger", "Parts"]
