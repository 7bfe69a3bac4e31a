"""Checking a filter against all shards, of which each may lack a field that another has."""

from functools import partial

from ..core.request import Request
from ..core.where import check_comparison, kinds_held, some_fields
from .cluster import Shards
from .shard import Shard


def checked(shards: Shards, request: Request) -> Request:
    """`request`, which no shard will check again."""
    if request.where is None or not any(shards.sizes):
        return request
    comparisons = list(request.where.comparisons())
    held = shards.ask(partial(_kinds, [comparison.field for comparison in comparisons]))
    for comparison, owns in zip(comparisons, zip(*held, strict=True), strict=True):
        kinds = set().union(*owns)
        fields = [] if kinds else shards.ask(lambda shard: some_fields(shard.state))
        check_comparison(comparison, kinds, dict.fromkeys(name for own in fields for name in own))
    return request._replace(where_is_checked=True)


def _kinds(fields: list[str], shard: Shard) -> list[set[int]]:
    return [kinds_held(shard.state, field) for field in fields]
