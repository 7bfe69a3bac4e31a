"""Running work where the shards are. Dask remakes a lost shard from the tasks that made it."""

import time
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from ..errors import require
from .sealing import Work, sealed
from .shard import Shard

PATIENCE = 60.0
"""How many seconds a call waits in a cluster that has no workers."""


class ShardError(RuntimeError):
    """A shard is lost and cannot be made again as it was, or there is no worker to ask."""


@dataclass(frozen=True)
class Shards:
    """The futures of all shards at one moment, with the stamp and the number of items that each must have."""

    client: Any
    futures: Sequence[Any]
    stamps: Sequence[str]
    sizes: Sequence[int]

    @classmethod
    def made(cls, client: Any, makers: Sequence[Work], holders: Sequence[Any] = ()) -> "Shards":
        """The shards that `makers` return: on the workers of `holders`, or else dealt out to all in turn."""
        addresses = sorted(client.nthreads())
        if not addresses:
            raise ShardError("the cluster has no workers; call client.wait_for_workers() first")
        holders = holders or [[addresses[i % len(addresses)]] for i in range(len(makers))]
        return cls.of(
            client, [submit(client, make, workers=own) for make, own in zip(makers, holders, strict=True)]
        )

    @classmethod
    def of(cls, client: Any, futures: Sequence[Any]) -> "Shards":
        outlines = gather(client, [submit(client, _outline, future) for future in futures])
        return cls(client, futures, *zip(*outlines, strict=True))

    def __len__(self) -> int:
        return len(self.futures)

    def holders(self) -> list[Any]:
        """The workers that have each shard."""
        by_key = self.client.who_has(self.futures)
        return [by_key.get(future.key) for future in self.futures]

    def start(self, shard: int, work: Work, *futures: Any, workers: Any = None) -> Any:
        """A future of `work(shard, *results of futures)`."""
        checked = partial(_checked, work, self.stamps[shard])
        return submit(self.client, checked, self.futures[shard], *futures, workers=workers)

    def ask(self, work: Work | Sequence[Work]) -> list[Any]:
        """What `work`, or its own work, gives for every shard."""
        works = [sealed(work)] * len(self) if callable(work) else work
        futures = [self.start(shard, own) for shard, own in enumerate(works)]
        return self.blaming_losses(partial(gather, self.client, futures))

    def changed(self, futures: Sequence[Any]) -> "Shards":
        """The shards that `futures` give, once all have succeeded."""
        return self.blaming_losses(partial(Shards.of, self.client, futures))

    def blaming_losses(self, call: Work) -> Any:
        """Tell a fault of the call, which is raised as it is, from a fault in remaking a shard."""
        try:
            return call()
        except ShardError:
            raise
        except Exception:
            for shard in range(len(self)):
                try:
                    gather(self.client, [self.start(shard, _outline)])
                except Exception as cause:
                    raise ShardError(f"shard {shard} was lost and cannot be made again: {cause}") from cause
            raise


def submit(client: Any, work: Work, *futures: Any, workers: Any = None) -> Any:
    """Each task is a group of its own, since Dask places the tasks of large groups far from their data."""
    with warnings.catch_warnings():  # what is sent must be in the graph, or a lost shard could not be remade
        warnings.filterwarnings("ignore", "Sending large graph")
        restriction = {"workers": list(workers), "allow_other_workers": True} if workers else {}
        return client.submit(sealed(work), *futures, key=(f"tswindex-{uuid4().hex}", 0), **restriction)


def gather(client: Any, futures: Sequence[Any]) -> list[Any]:
    """All the results, or an error."""
    distributed, last_worker_seen = require("distributed", "dask"), time.monotonic()
    try:
        for future in futures:
            while True:
                try:
                    future.exception(timeout=min(1, PATIENCE))
                    break
                except TimeoutError:
                    if client.nthreads():
                        last_worker_seen = time.monotonic()
                    elif time.monotonic() - last_worker_seen > PATIENCE:
                        raise ShardError(f"the cluster has had no workers for {PATIENCE:g} s") from None
        return client.gather(futures)
    except (distributed.KilledWorker, CancelledError) as error:
        raise ShardError(f"the cluster could not finish a task: {error}") from error


def _outline(shard: Shard) -> tuple[str, int]:
    return shard.stamp, len(shard.state)


def _checked(work: Work, stamp: str, shard: Shard, *others: Any) -> Any:
    if shard.stamp != stamp:
        raise ShardError("a shard was lost, and the input that it was made from has changed since")
    return work(shard, *others)
