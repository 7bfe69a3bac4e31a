"""Vector registers for kernels, where numba's own vectoriser does not get there.

Every operation is generic LLVM, which compiles for any x86-64 or Arm processor; `dot4` also names the
processor's own instruction where there is one. Nothing checks bounds, integers wrap, and an index
counts elements from the start of a C-contiguous array of any shape.
Of numba, this uses only the interface for extensions.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic
"""Callers leave out the first parameter of what this decorates, which a type checker cannot know."""

BYTES = 64
"""The size of a vector unless `lanes` says otherwise. Narrower processors split it."""

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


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
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), args)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if vector.kind == 'f' else 'i'}{vector.dtype.bitwidth}"


def _pick(builder: Any, value: Any, lanes: Any, more: Any = None) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(value, more or value, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, to: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any = None) -> Any:
    """The vector that starts at `array.flat[index]`. `lanes` is a constant."""
    vector = Vector(array.dtype, lanes.literal_value if lanes else None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        to = context.get_value_type(vector)
        return builder.load(_address(context, builder, array, args[0], args[1], to), align=1, typ=to)

    return vector(array, types.intp, lanes or types.none), emit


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
        four = ir.VectorType(_INT32, 1)
        value = builder.load(_address(context, builder, array, args[0], args[1], four), align=1, typ=four)
        return builder.bitcast(_pick(builder, value, [0] * (BYTES // 4)), context.get_value_type(vector))

    return vector(array, types.intp), emit


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any = None) -> Any:
    """`value` in every lane. `lanes` is a constant."""
    vector = Vector(types.unliteral(value), lanes.literal_value if lanes else None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(vector), None)
        return _pick(builder, builder.insert_element(blank, args[0], _INT32(0)), [0] * vector.lanes)

    return vector(vector.dtype, lanes or types.none), emit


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


def _compare(builder: Any, vector: Vector, sign: str, a: Any, b: Any) -> Any:
    name = {"f": "fcmp_ordered", "s": "icmp_signed", "u": "icmp_unsigned"}[vector.kind]
    return getattr(builder, name)(sign, a, b)


def _choice(sign: str, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_compare(builder, a, sign, *args), *args)

    return (a(a, b), emit) if isinstance(a, Vector) and a == b else None


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """`a if a < b else b` in each lane. So where either is NaN, the result is `b`, on every processor."""
    return _choice("<", a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """`a if a > b else b` in each lane. So where either is NaN, the result is `b`, on every processor."""
    return _choice(">", a, b)


@intrinsic
def select(typing: Any, bits: Any, a: Any, b: Any) -> Any:
    """Lane i of `a` where bit i of a uint64 is set, and of `b` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.trunc(args[0], ir.IntType(a.lanes))
        return builder.select(builder.bitcast(mask, ir.VectorType(ir.IntType(1), a.lanes)), *args[1:])

    return a(types.uint64, a, a), emit


def _operator(name: str, *symbols: Any) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, "f" * (signature.return_type.kind == "f") + name)(*args)

    for symbol in symbols:
        type_callable(symbol)(lambda context: lambda a, b: a if isinstance(a, Vector) and a == b else None)
        lower_builtin(symbol, Vector, Vector)(emit)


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
        return builder.zext(bits, _INT64)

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
            return builder.extract_element(value, _INT32(0))

        return vector.dtype(vector), emit

    return reduce


total, least, greatest = _reduction("+"), _reduction("<"), _reduction(">")


def _in_parts(builder: Any, name: str, size: int, *args: Any) -> Any:
    """The 16 int32 that an instruction on `size` bytes gives, applied to each such part of `args`."""
    parts, found = BYTES // size, []
    for part in range(parts):
        own = [_pick(builder, arg, np.split(np.arange(arg.type.count), parts)[part].tolist()) for arg in args]
        found.append(_call(builder, name, ir.VectorType(_INT32, size // 4), *own))
    while len(found) > 1:
        lanes = range(2 * found[0].type.count)
        found = [_pick(builder, low, lanes, high) for low, high in zip(found[::2], found[1::2], strict=True)]
    return found[0]


def _dot4(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if _has_feature("avx512vnni") or _has_feature("avxvnni"):
        size = 64 if _has_feature("avx512vnni") else 32
        packed = [builder.bitcast(x, sums.type) for x in (unsigned, signed)]
        return _in_parts(builder, f"llvm.x86.avx512.vpdpbusd.{8 * size}", size, sums, *packed)
    if _has_feature("dotprod"):  # Arm's takes two signed bytes: u · s = (u − 128) · s − (−128) · s
        name, low = "llvm.aarch64.neon.sdot.v4i32.v16i8", ir.Constant(signed.type, [-128] * BYTES)
        sums = _in_parts(builder, name, 16, sums, builder.xor(unsigned, low), signed)
        return builder.sub(sums, _in_parts(builder, name, 16, ir.Constant(sums.type, None), low, signed))
    eight = ir.Constant(ir.VectorType(ir.IntType(16), BYTES // 2), [8] * (BYTES // 2))
    pairs = [builder.bitcast(x, eight.type) for x in (unsigned, signed)]
    for x, y in (pairs, [builder.shl(pair, eight) for pair in pairs]):  # the odd bytes, then the even
        x, y = builder.lshr(x, eight), builder.ashr(y, eight)
        for lanes in (range(0, BYTES // 2, 2), range(1, BYTES // 2, 2)):
            sums = builder.add(sums, builder.sext(_pick(builder, builder.mul(x, y), lanes), sums.type))
    return sums


def _has_feature(name: str) -> bool:
    """Whether the processor that numba compiles for has it: this one, unless its settings name another."""
    settings = vars(config)
    if settings.get("CPU_FEATURES") is not None:
        return f"+{name}" in settings["CPU_FEATURES"].split(",")
    if name.startswith("avx") and not settings.get("ENABLE_AVX"):
        return False
    try:
        return binding.get_host_cpu_features().get(name, False)
    except RuntimeError:  # LLVM cannot ask on every system
        return False


def register_bytes() -> int:
    """The width of a register, as far as a kernel that keeps many sums in registers should assume."""
    return BYTES if _has_feature("avx512f") else BYTES // 2


def has_short_sums() -> bool:
    """Whether the quickest products of bytes are summed in pairs, as int16: on AVX2 without VNNI."""
    return _has_feature("avx2") and not _has_feature("avx512vnni") and not _has_feature("avxvnni")


def _pair_sums(builder: Any, unsigned: Any, signed: Any) -> Any:
    """The 32 int16 sums of two products each, which saturate."""
    shorts = ir.VectorType(ir.IntType(16), BYTES // 4)
    halves = [[_pick(builder, x, range(at, at + 32)) for x in (unsigned, signed)] for at in (0, 32)]
    low, high = (_call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, *half) for half in halves)
    return _pick(builder, low, range(BYTES // 2), high)


def _widened(builder: Any, shorts: Any) -> Any:
    ones = ir.Constant(shorts.type, [1] * (BYTES // 2))
    return _in_parts(builder, "llvm.x86.avx2.pmadd.wd", 32, shorts, ones)


@intrinsic
def dot4(typing: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each of 16 `sums` the dot product of its four uint8 and four int8. `widened` reads them.

    If `has_short_sums`, the int8 must be within ±64, and a sum is two int16: of the first two products of
    every four, and of the last two. Those may wrap on the way, but must fit when they are read.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not has_short_sums():
            return _dot4(builder, *args)
        pairs = _pair_sums(builder, *args[1:])
        return builder.bitcast(builder.add(builder.bitcast(args[0], pairs.type), pairs), args[0].type)

    return Vector(types.int32)(sums, unsigned, signed), emit


@intrinsic
def widened(typing: Any, sums: Any) -> Any:
    """The sums of `dot4` as int32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shorts = ir.VectorType(ir.IntType(16), BYTES // 2)
        return _widened(builder, builder.bitcast(args[0], shorts)) if has_short_sums() else args[0]

    return sums(sums), emit


@intrinsic
def small_dot4(typing: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """`dot4` for int8 from 0 to 64, with plain int32 `sums`. With larger ones, a result may be too low."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not has_short_sums():
            return _dot4(builder, *args)
        return builder.add(args[0], _widened(builder, _pair_sums(builder, *args[1:])))

    return Vector(types.int32)(sums, unsigned, signed), emit


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    """The square root of each lane."""
    name = f"llvm.sqrt.{_suffix(vector)}"
    return vector(vector), lambda context, builder, signature, args: _call(builder, name, args[0].type, *args)


@intrinsic
def absolute(typing: Any, vector: Any) -> Any:
    """The absolute value of each lane, for floats."""
    name = f"llvm.fabs.{_suffix(vector)}"
    return vector(vector), lambda context, builder, signature, args: _call(builder, name, args[0].type, *args)


@intrinsic
def lookup(typing: Any, array: Any, indices: Any) -> Any:
    """`array.flat[i]` for each lane i of an unsigned vector."""
    vector = Vector(array.dtype, indices.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), None)
        for lane in map(_INT32, range(vector.lanes)):
            index = builder.zext(builder.extract_element(args[1], lane), _INT64)
            address = _address(context, builder, array, args[0], index, result.type.element)
            result = builder.insert_element(result, builder.load(address, typ=result.type.element), lane)
        return result

    return vector(array, indices), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Begin to bring `array.flat[index]` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(_INT32, (0, 3, 1)))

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
        args[0], ir.IntType(1)(1)
    )
