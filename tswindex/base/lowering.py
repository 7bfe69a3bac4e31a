"""numba's translation of typed code to LLVM's, without most of what LLVM would only remove again.

Each instruction is built, printed and parsed before LLVM sees it, and that is half the time of compiling.
"""

import operator
from collections import defaultdict
from functools import cache
from typing import Any

from numba import types
from numba.core import analysis, cgutils, ir, lowering
from numba.np.arrayobj import fix_integer_index, load_item, store_item

_TUPLES = types.Tuple, types.UniTuple


@cache
def holds_memory(model: Any) -> bool:
    """Whether the values of a type refer to anything whose references are counted."""
    return model.contains_nrt_meminfo()


class Lower(lowering.Lower):
    """A variable is *uncounted* if it holds no array, or only arrays that the caller keeps alive.

    It needs no reference of its own, nor to be cleared after its last use.
    """

    def init(self) -> None:
        super().init()
        self._uncounted: set[str] = set()
        if self.generator_info is None:
            values = defaultdict(list)
            for block in self.blocks.values():
                for assignment in block.find_insts(ir.Assign):
                    values[assignment.target.name].append(assignment.value)
            self._uncounted = self._find_uncounted(values)
            assigned_once = {name for name in self._uncounted if len(values[name]) == 1}
            self._singly_assigned_vars |= assigned_once - self._needing_memory()

    def _find_uncounted(self, values: dict[str, list[Any]]) -> set[str]:
        doubtful, uncounted = set(filter(self._holds_memory, values)), set(values)
        while owners := {n for n in doubtful if not all(self._borrows(v, uncounted) for v in values[n])}:
            doubtful -= owners
            uncounted -= owners
        return uncounted

    def _holds_memory(self, name: str) -> bool:
        return self.context.enable_nrt and holds_memory(self.context.data_model_manager[self.typeof(name)])

    def _borrows(self, value: Any, uncounted: set[str]) -> bool:
        """Whether `value` is an argument, or only selects or regroups what `uncounted` variables hold."""
        if isinstance(value, ir.Var):
            return value.name in uncounted
        if not isinstance(value, ir.Expr):
            return isinstance(value, ir.Arg)
        if value.op == "call":
            selects = isinstance(self.typeof(value.func.name), types.NamedTupleClass)
        elif value.op in ("getattr", "getitem", "static_getitem", "exhaust_iter"):
            whole = self.typeof(value.value.name)
            is_view = (
                isinstance(whole, types.Array) and value.op.endswith("getitem") and self._is_basic(value)
            )
            selects = is_view or isinstance(whole, types.BaseTuple)
        else:
            selects = value.op == "build_tuple"
        return selects and all(variable.name in uncounted for variable in value.list_vars())

    def _is_basic(self, item: Any) -> bool:
        """Whether an array's index has only numbers and slices, so that nothing is copied."""
        signature = self.fndesc.calltypes[item]
        kinds = types.Integer, types.SliceType
        return signature is not None and all(isinstance(kind, kinds) for kind in _axes(signature.args[1]))

    def _needing_memory(self) -> set[str]:
        """The variables that may be read before they are assigned, as the code runs or as it is lowered."""
        blocks = self.func_ir.blocks
        dominators = analysis.compute_cfg_from_blocks(blocks).dominators()
        reads, writes = analysis.compute_use_defs(blocks)
        home = {name: label for label, names in writes.items() for name in names}
        return analysis.must_use_alloca(blocks) | {
            name
            for label, names in reads.items()
            for name in names
            if home.get(name, label) >= label or home[name] not in dominators.get(label, ())
        }

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Del) and inst.value in self._uncounted:
            return
        target = inst.target.name if isinstance(inst, ir.Assign) else ""
        borrows = target in self._uncounted and self._holds_memory(target)
        if borrows:
            self.context.enable_nrt = False  # the context is this function's own copy
        super().lower_inst(inst)
        if borrows:
            self.context.enable_nrt = True

    def alloca_lltype(self, name: str, lltype: Any, datamodel: Any = None) -> Any:
        """numba also asks LLVM for the size, which only a debugger needs."""
        if self.context.enable_debuginfo:
            return super().alloca_lltype(name, lltype, datamodel)
        return cgutils.alloca_once(self.builder, lltype, name=name)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """numba squares with a loop, which one round of optimisation removes too late for the vectoriser."""
        is_square = op is operator.pow and type(expr.static_rhs) is int and expr.static_rhs == 2
        if is_square and isinstance(resty, types.Float) and self.typeof(expr.lhs.name) == resty:
            base = self.loadvar(expr.lhs.name)
            return self.builder.fmul(base, base)
        return super().lower_binop(resty, expr, op)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if not self._is_element(value, index):
            return super().lower_getitem(resty, expr, value, index, signature)
        array = self.typeof(value.name)
        element = load_item(self.context, self.builder, array, self._address(value, index, signature))
        return self.context.cast(self.builder, element, array.dtype, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_element(target, index):
            return super().lower_setitem(target, index, value, signature)
        array, given = self.typeof(target.name), signature.args[2]
        element = self.context.cast(self.builder, self._cast_var(value, given), given, array.dtype)
        return store_item(self.context, self.builder, array, element, self._address(target, index, signature))

    def _is_element(self, array: Any, index: Any) -> bool:
        """Whether `array[index]` is one number of a contiguous array."""
        kind, axes = self.typeof(array.name), _axes(self.typeof(index.name))
        return (
            type(kind) is types.Array
            and (kind.layout, kind.ndim) == ("C", len(axes))
            and isinstance(kind.dtype, types.Number | types.Boolean)
            and all(isinstance(axis, types.Integer) for axis in axes)
            and not self.context.enable_boundscheck
        )

    def _address(self, array: Any, index: Any, signature: Any) -> Any:
        builder, fields, kind = self.builder, self.loadvar(array.name), signature.args[1]
        position = self.context.data_model_manager[self.typeof(array.name)].get_field_position
        given = self._cast_var(index, kind)
        indices = cgutils.unpack_tuple(builder, given) if isinstance(kind, _TUPLES) else [given]
        offset = None
        for axis, (number, number_type) in enumerate(zip(indices, _axes(kind), strict=True)):
            length = builder.extract_value(fields, [position("shape"), axis])
            number = fix_integer_index(self.context, builder, number_type, number, length)
            offset = number if offset is None else builder.add(builder.mul(offset, length), number)
        return builder.gep(builder.extract_value(fields, position("data")), [offset])


def _axes(index: Any) -> tuple[Any, ...]:
    """The type of an index for each axis."""
    return index.types if isinstance(index, _TUPLES) else (index,)
