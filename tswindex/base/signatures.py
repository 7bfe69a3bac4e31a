"""A kernel and the types of its arguments as one line of text, from which another process can compile it."""

import json
from collections.abc import Callable
from typing import Any

from numba import typeof, types

_SIMPLE = {
    str(kind): kind
    for kind in (*types.number_domain, types.boolean, types.none, typeof(b""), typeof(bytearray()))
}

ModuleFinder = Callable[[str], Any]


def describe(kernel: Any, signature: Any) -> str:
    return f"{_name(kernel.py_func)} {json.dumps(list(map(_described, signature)))}"


def module_of(line: str) -> str:
    return line.partition(" ")[0].rpartition(".")[0]


def compile_described(line: str, find_module: ModuleFinder) -> None:
    name, _, arguments = line.partition(" ")
    kernel = _named(name, find_module)
    signature = tuple(_type(argument, find_module) for argument in json.loads(arguments))
    getattr(kernel, "kernel", kernel).compile(signature)


def _name(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__qualname__}"


def _named(name: str, find_module: ModuleFinder) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(find_module(module), attribute)


def _described(kind: Any) -> Any:
    if isinstance(kind, types.NamedTuple | types.NamedUniTuple):
        return {_name(kind.instance_class): list(map(_described, kind.types))}
    if isinstance(kind, types.Tuple | types.UniTuple):
        return list(map(_described, kind.types))
    if isinstance(kind, types.ListType):
        return {"list": _described(kind.item_type)}
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout} {'rw' if kind.mutable else 'r'}"
    return str(kind)


def _type(described: Any, find_module: ModuleFinder) -> Any:
    if isinstance(described, dict):
        ((name, fields),) = described.items()
        if name == "list":
            return types.ListType(_type(fields, find_module))
        return types.BaseTuple.from_types(_type(fields, find_module).types, _named(name, find_module))
    if isinstance(described, list):
        return types.BaseTuple.from_types([_type(field, find_module) for field in described])
    if described in _SIMPLE:
        return _SIMPLE[described]
    dtype, axes, layout, access = described.split()
    return types.Array(_SIMPLE[dtype], int(axes), layout, readonly=access == "r")
