"""One index sharded over the workers of a Dask cluster."""

from .cluster import ShardError
from .sharded import ShardedIndex

__all__ = ["ShardError", "ShardedIndex"]
