"""Inserts and deletes. Each gives new shards, which the index adopts only if all went well."""

import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial, reduce
from typing import Any

from ..core.groups import group_sizes, warn_of_groups
from ..core.records import Id
from ..spaces.space import Coverage
from .cluster import Shards, gather, submit
from .partitions import Partition
from .sealing import sealed
from .shard import Shard


def inserted(
    shards: Shards, partitions: Sequence[Any], batch: int, next_id: int, replacing: bool, skip_empty: bool
) -> tuple[Shards, int, int, int]:
    """Give each partition to the shard that has the fewest items. Sequence numbers begin at `batch`.

    Returns the shards, how many items went in, the next sequence number and the next default id.
    """
    client, before = shards.client, shards
    outlines = gather(client, [submit(client, Partition.outline, partition) for partition in partitions])
    for message in (message for outline in outlines for message in outline.skipped):
        warnings.warn(f"Skipped {message}", stacklevel=4)
    for batch_with_names in [outline.named for outline in outlines if outline.named is not None][:1]:
        learn = sealed(partial(Shard.with_names, items=batch_with_names))
        shards = shards.changed([shards.start(shard, learn) for shard in range(len(shards))])
    named = {outline.id_after is not None for outline in outlines if outline.size}
    if len(named) > 1:
        raise ValueError("only some partitions have ids; give all items ids, or none")
    futures, sizes, holders, start = list(shards.futures), list(shards.sizes), shards.holders(), batch
    for partition, (size, above, *_) in zip(partitions, outlines, strict=True):
        shard = sizes.index(min(sizes))
        work = partial(
            Shard.inserted,
            batch=batch,
            start=start,
            first_id=next_id,
            replacing=replacing,
            skip_empty=skip_empty,
        )
        if futures[shard] is shards.futures[shard]:
            futures[shard] = shards.start(shard, work, partition, workers=holders[shard])
        else:
            futures[shard] = submit(client, work, futures[shard], partition, workers=holders[shard])
        sizes[shard] += size
        start, next_id = start + size, next_id + size if above is None else max(next_id, above)
    shards = shards.changed(futures)
    if True in named and len(shards) > 1:
        shards = deleted(shards, _clashes(shards, batch, replacing, holders))
    counts, coverages, groups = zip(*shards.ask(partial(_brought, batch)), strict=True)
    reduce(Coverage.joined, coverages).warn(stacklevel=4)
    after: Counter[int] = sum(groups, Counter())
    if len(after) > 1 and after.keys() - sum(before.ask(_groups), Counter()).keys():
        warn_of_groups(after, stacklevel=4)
    return shards, sum(counts), start, next_id


def _brought(batch: int, shard: Shard) -> tuple[int, Coverage, Counter[int]]:
    return int((shard.sequence >= batch).sum()), shard.coverage.get(batch, Coverage()), _groups(shard)


def _groups(shard: Shard) -> Counter[int]:
    return group_sizes(shard.state.segments)


def deleted(shards: Shards, ids: Sequence[Collection[Id]]) -> Shards:
    """Without the `ids` that are given for each shard."""
    return shards.changed(
        [
            shards.start(shard, partial(Shard.deleted, ids=list(own))) if own else shards.futures[shard]
            for shard, own in enumerate(ids)
        ]
    )


def changed_metadata(shards: Shards, ids: Sequence[Collection[Id]], changes: dict[Id, Any]) -> Shards:
    """With the `changes` to the `ids` that are given for each shard."""
    futures = list(shards.futures)
    for shard, own in enumerate(ids):
        if own:
            futures[shard] = shards.start(
                shard, partial(Shard.with_metadata, changes={n: changes[n] for n in own})
            )
    return shards.changed(futures)


def _clashes(shards: Shards, batch: int, replacing: bool, holders: Sequence[Any]) -> list[list[Id]]:
    """Each shard checks the new ids of the others, which go straight from worker to worker."""
    new = [shards.start(shard, partial(Shard.ids_since, start=batch)) for shard in range(len(shards))]
    check = partial(Shard.clashes, batch=batch, replacing=replacing)
    checks = [
        shards.start(i, check, *new[:i], *new[i + 1 :], workers=workers) for i, workers in enumerate(holders)
    ]
    return gather(shards.client, checks)
