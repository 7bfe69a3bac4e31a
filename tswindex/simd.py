"""Vector registers for kernels, where numba's own vectoriser does not get there.

Every operation is generic LLVM, which compiles for any x86-64 or Arm processor; `dot4` and `sad`
also name the x86 instruction where there is one. Nothing checks bounds, integers wrap, and an index
counts elements from the start of a C-contiguous array of any shape.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

BYTES = 64
"""The size of a vector unless `lanes` says otherwise. Narrower processors split it."""


def aligned(size: int, dtype: type) -> Any:
    """An empty flat array, made outside kernels, in which no whole vector straddles cache lines."""
    length = size * np.dtype(dtype).itemsize
    memory = np.empty(length + BYTES, np.uint8)
    return memory[-memory.ctypes.data % BYTES :][:length].view(dtype)


class Vector(types.Type):
    """`lanes` numbers of one type."""

    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype, self.lanes = dtype, lanes or 8 * BYTES // dtype.bitwidth
        self.kind = "f" if isinstance(dtype, types.Float) else "s" if dtype.signed else "u"
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if vector.kind == 'f' else 'i'}{vector.dtype.bitwidth}"


def _pick(builder: Any, value: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, to: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _lanes(lanes: Any) -> int | None:
    return lanes.literal_value if isinstance(lanes, types.IntegerLiteral) else None


@intrinsic(prefer_literal=True)
def _load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    vector = Vector(array.dtype, _lanes(lanes))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        to = context.get_value_type(vector)
        return builder.load(_address(context, builder, array, args[0], args[1], to), align=1, typ=to)

    return vector(array, types.intp, lanes), emit


def load(array: Any, index: Any, lanes: Any = None) -> Any:
    """The vector that starts at `array.flat[index]`. `lanes` is a constant."""
    raise NotImplementedError("only for kernels")


@overload(load, prefer_literal=True, jit_options={"forceinline": True})
def _(array, index, lanes=None):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    return lambda array, index, lanes=None: _load(array, index, lanes)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` from `array.flat[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], args[2].type), align=1)

    return (types.void(array, types.intp, vector), emit) if vector.dtype == array.dtype else None


@intrinsic
def splat4(typing: Any, array: Any, index: Any) -> Any:
    """The four bytes from `array.flat[index]` on, repeated to fill a vector."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four = ir.VectorType(ir.IntType(32), 1)
        value = builder.load(_address(context, builder, array, args[0], args[1], four), align=1, typ=four)
        return builder.bitcast(_pick(builder, value, [0] * (BYTES // 4)), context.get_value_type(vector))

    return vector(array, types.intp), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    vector = Vector(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(vector), None)
        return _pick(builder, builder.insert_element(blank, args[0], cgutils.int32_t(0)), [0] * vector.lanes)

    return vector(value), emit


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same lanes as numbers of type `dtype`; floats round toward zero and must fit."""
    result = Vector(dtype.instance_type, vector.lanes)
    growth = result.dtype.bitwidth - vector.dtype.bitwidth
    if vector.kind == "f":
        name = ("fpext" if growth > 0 else "fptrunc") if result.kind == "f" else f"fpto{result.kind}i"
    elif result.kind == "f":
        name = f"{vector.kind}itofp"
    else:
        name = "trunc" if growth <= 0 else "sext" if vector.kind == "s" else "zext"

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, name)(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of type `dtype`."""
    result = Vector(dtype.instance_type, vector.lanes * vector.dtype.bitwidth // dtype.instance_type.bitwidth)
    return result(vector, dtype), lambda c, builder, s, args: builder.bitcast(
        args[0], c.get_value_type(result)
    )


def _lanewise(build: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        if isinstance(a, Vector) and a == b:
            return a(a, b), lambda context, builder, signature, args: build(builder, a, *args)
        return None

    return operation


def _compare(builder: Any, vector: Vector, sign: str, a: Any, b: Any) -> Any:
    name = {"f": "fcmp_ordered", "s": "icmp_signed", "u": "icmp_unsigned"}[vector.kind]
    return getattr(builder, name)(sign, a, b)


minimum = _lanewise(lambda builder, v, a, b: builder.select(_compare(builder, v, "<", a, b), a, b))
maximum = _lanewise(lambda builder, v, a, b: builder.select(_compare(builder, v, ">", a, b), a, b))


def _operator(name: str, *symbols: Any) -> None:
    apply = _lanewise(lambda builder, v, a, b: getattr(builder, "f" * (v.kind == "f") + name)(a, b))
    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(
            lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Vector) else None
        )


_operator("add", operator.add, operator.iadd)
_operator("sub", operator.sub, operator.isub)
_operator("mul", operator.mul, operator.imul)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, for floats."""
    name = f"llvm.fmuladd.{_suffix(a)}"
    return a(a, a, a), lambda context, builder, signature, args: _call(builder, name, args[0].type, *args)


@intrinsic
def at_most(typing: Any, a: Any, b: Any) -> Any:
    """A uint64 whose bit i says a[i] <= b[i]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(_compare(builder, a, "<=", *args), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(a, a), emit


def _reduction(name: str) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, lanes = args[0], vector.lanes
            while lanes > 1:
                lanes //= 2
                low, high = (
                    _pick(builder, value, range(lanes)),
                    _pick(builder, value, range(lanes, 2 * lanes)),
                )
                if name == "+":
                    value = builder.fadd(low, high) if vector.kind == "f" else builder.add(low, high)
                else:
                    value = builder.select(_compare(builder, vector, name, low, high), low, high)
            return builder.extract_element(value, cgutils.int32_t(0))

        return vector.dtype(vector), emit

    return reduce


total, least, greatest = _reduction("+"), _reduction("<"), _reduction(">")


def _add_runs(builder: Any, sums: Any, terms: Any) -> Any:
    """Add to each lane of `sums` its run of consecutive `terms`."""
    run = terms.type.count // sums.type.count
    for start in range(run):
        part = _pick(builder, terms, range(start, terms.type.count, run))
        sums = builder.add(sums, builder.zext(part, sums.type))
    return sums


@intrinsic
def dot4(typing: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each of 16 int32 `sums` the dot product of its four uint8 and four int8."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = args[0].type
        if _has(context, "avx512vnni"):
            packed = [builder.bitcast(arg, words) for arg in args]
            return _call(builder, "llvm.x86.avx512.vpdpbusd.512", words, *packed)
        wide = ir.VectorType(ir.IntType(32), BYTES)
        return _add_runs(
            builder, args[0], builder.mul(builder.zext(args[1], wide), builder.sext(args[2], wide))
        )

    return Vector(types.int32)(sums, unsigned, signed), emit


@intrinsic
def sad(typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """Add the absolute differences of 64 pairs of uint8 to the `total` of 8 int64 `sums`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, x, y = args
        if _has(context, "avx512bw"):
            return builder.add(sums, _call(builder, "llvm.x86.avx512.psad.bw.512", sums.type, x, y))
        gaps = builder.select(builder.icmp_unsigned(">", x, y), builder.sub(x, y), builder.sub(y, x))
        wide = builder.zext(gaps, ir.VectorType(ir.IntType(32), BYTES))
        whole = builder.zext(
            _call(builder, "llvm.vector.reduce.add.v64i32", ir.IntType(32), wide), ir.IntType(64)
        )
        return builder.add(
            sums, builder.insert_element(ir.Constant(sums.type, None), whole, cgutils.int32_t(0))
        )

    return Vector(types.int64)(sums, a, b), emit


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    """The square root of each lane."""
    name = f"llvm.sqrt.{_suffix(vector)}"
    return vector(vector), lambda context, builder, signature, args: _call(builder, name, args[0].type, *args)


@intrinsic
def lookup(typing: Any, array: Any, indices: Any) -> Any:
    """`array.flat[i]` for each lane i of an unsigned vector."""
    vector = Vector(array.dtype, indices.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), None)
        for lane in map(cgutils.int32_t, range(vector.lanes)):
            index = builder.zext(builder.extract_element(args[1], lane), cgutils.intp_t)
            address = _address(context, builder, array, args[0], index, result.type.element)
            result = builder.insert_element(result, builder.load(address, typ=result.type.element), lane)
        return result

    return vector(array, indices), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Begin to bring `array.flat[index]` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(cgutils.int32_t, (0, 3, 1)))

    return types.void(array, types.intp), emit


@intrinsic
def fence(typing: Any) -> Any:
    """Between two writes, or two reads, keeps their order as other threads see it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("acq_rel")

    return types.void(), emit


@intrinsic
def trailing_zeros(typing: Any, bits: Any) -> Any:
    """The number of the lowest set bit of a uint64."""
    return types.int64(types.uint64), lambda context, builder, s, args: builder.cttz(
        args[0], cgutils.true_bit
    )
