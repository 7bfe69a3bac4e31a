"""Inserts and deletes. Each gives new shards, which the index adopts only if all went well."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from ..core.records import Id
from .cluster import Shards, gather, submit
from .partitions import Partition
from .shard import Shard


def inserted(
    shards: Shards, partitions: Sequence[Any], batch: int, next_id: int, replace: bool, on_empty: str
) -> tuple[Shards, int, int, int]:
    """Give each partition, the first at the turn `batch`, to the shard that has the fewest items.

    Returns the shards, how many items went in, the next turn and the next default id.
    """
    client = shards.client
    outlines = gather(client, [submit(client, Partition.outline, partition) for partition in partitions])
    named = {above is not None for size, above in outlines if size}
    if len(named) > 1:
        raise ValueError("only some partitions have ids; give all items ids, or none")
    futures, sizes, homes, turn = list(shards.futures), list(shards.sizes), shards.homes(), batch
    for partition, (size, above) in zip(partitions, outlines, strict=True):
        shard = sizes.index(min(sizes))
        work = partial(
            Shard.inserted, batch=batch, turn=turn, first_id=next_id, replace=replace, on_empty=on_empty
        )
        if futures[shard] is shards.futures[shard]:
            futures[shard] = shards.start(shard, work, partition, home=homes[shard])
        else:
            futures[shard] = submit(client, work, futures[shard], partition, home=homes[shard])
        sizes[shard] += size
        turn, next_id = turn + size, next_id + size if above is None else max(next_id, above)
    shards = shards.changed(futures)
    if True in named and len(shards) > 1:
        shards = deleted(shards, _clashes(shards, batch, replace, homes))
    return shards, sum(shards.ask(lambda shard: int((shard.turns >= batch).sum()))), turn, next_id


def deleted(shards: Shards, ids: Sequence[Collection[Id]]) -> Shards:
    """Without the `ids` that are given for each shard."""
    return shards.changed(
        [
            shards.start(shard, partial(Shard.deleted, ids=list(own))) if own else shards.futures[shard]
            for shard, own in enumerate(ids)
        ]
    )


def _clashes(shards: Shards, batch: int, replace: bool, homes: Sequence[Any]) -> list[list[Id]]:
    """Each shard checks the new ids of the others, which go straight from worker to worker."""
    new = [shards.start(shard, partial(Shard.ids_since, turn=batch)) for shard in range(len(shards))]
    check = partial(Shard.clashes, batch=batch, replacing=replace)
    checks = [shards.start(i, check, *new[:i], *new[i + 1 :], home=home) for i, home in enumerate(homes)]
    return gather(shards.client, checks)
