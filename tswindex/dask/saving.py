"""A saved sharded index: a new folder for each shard at each save, and one manifest that names them."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from .. import storage
from ..errors import StorageError, reading
from .cluster import Shards
from .shard import Shard


def save(
    shards: Shards, folder: Path, header: Mapping[str, Any], seen: dict[str, str], overwrite: bool | None
) -> Shards:
    """Returns the shards as loaded from `folder`, so that a lost one is reloaded instead of rebuilt."""
    paths = [folder / f"shard-{shard}-{uuid4().hex}" for shard in range(len(shards))]
    with storage.writing(folder, seen, overwrite):
        try:
            shards.ask([partial(Shard.save, folder=path) for path in paths])
            if not all(map(storage.is_index, paths)):
                raise StorageError(f"the client and all workers must share the folder {folder}")
        except BaseException:
            storage.remove(paths)
            raise
        names = {"shards": [path.name for path in paths]}
        storage.save(folder, {**header, **names}, {}, seen=seen, overwrite=overwrite)
        try:
            return Shards.made(shards.client, [partial(Shard.load, path) for path in paths], shards.holders())
        finally:
            storage.remove([path for path in storage.shard_folders(folder) if path not in paths])


def load(client: Any, folder: Path, seen: dict[str, str]) -> tuple[Shards, dict[str, Any]]:
    while True:
        header, _ = storage.load(folder, seen)
        if "shards" not in header:
            raise StorageError(f"{folder} is not sharded; open it with Index.load")
        try:
            with reading("its list of shards"):
                present = {path.name: path for path in storage.shard_folders(folder)}
                makers = [partial(Shard.load, present[name]) for name in header["shards"]]
            return Shards.made(client, makers), header
        except StorageError:
            if storage.load(folder, {})[0] == header:  # else a writer has replaced the shards meanwhile
                raise
