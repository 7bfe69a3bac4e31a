"""Spaces by the name that a saved index gives. A name from a file is only looked up, never imported."""

from typing import TypeVar

from ..errors import StorageError
from ..registry import SPACES, resolve
from .space import Space

S = TypeVar("S", bound=type[Space])

_registered: dict[str, type[Space]] = {}


def register_space(kind: S) -> S:
    """Let indexes of your own subclass of a space be saved and loaded, under its `name`.

    Call it, or put it above the class as a decorator, in every process that saves or loads one.
    """
    if not (isinstance(kind, type) and issubclass(kind, Space)):
        raise TypeError(f"{kind!r} is not a subclass of a space, such as PointClouds")
    name = vars(kind).get("name")
    if not isinstance(name, str):
        raise ValueError(f"{kind.__name__} needs a `name` of its own, a string under which it is saved")
    if (owner := _find(name)) and _path(owner) != _path(kind):  # a class may be defined again, in a notebook
        raise ValueError(f"the name {name!r} already belongs to the space {_path(owner)}")
    _registered[name] = kind
    return kind


def space_named(name: str) -> type[Space]:
    if kind := _find(name):
        return kind
    raise StorageError(
        f"the index is of the space {name!r:.80}, which is neither built in nor registered; "
        "call tswindex.register_space with its class before loading"
    )


def check_registered(space: Space) -> None:
    """Refuse to save a space that would not load, or would load as the class that it derives from."""
    kind = _find(space.name)
    if kind is None or _path(kind) != _path(type(space)):
        raise StorageError(
            f"the space {type(space).__name__} is not registered, so its index could not be loaded; "
            "give it a `name` of its own and call tswindex.register_space with it"
        )


def _find(name: str) -> type[Space] | None:
    return resolve(SPACES[name]) if name in SPACES else _registered.get(name)


def _path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
