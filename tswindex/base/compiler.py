"""numba's compiler, without the work that it repeats.

Its parts are replaced only while one of this package's kernels compiles, and so under numba's global lock.
That way the functions of numba that a kernel calls gain too, and other code is compiled as ever.
"""

import gc
import os
from contextlib import ExitStack, nullcontext
from typing import Any

from numba import types
from numba.core import compiler, errors, postproc, targetconfig, transforms, typing
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.cpu import CPUContext
from numba.core.runtime.context import NRTContext
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.types.functions import BaseFunction
from numba.core.untyped_passes import InlineClosureLikes

from .lowering import Lower, holds_memory


class Compiler(compiler.Compiler):
    """For the kernel that Python calls. Those that it calls are compiled meanwhile."""

    def compile_extra(self, function: Any) -> Any:
        with _undo:
            if gc.isenabled():  # it would go through the growing code again and again
                _undo.callback(gc.enable)
                gc.disable()
            for (owner, name), replacement in _REPLACEMENTS.items():
                _undo.callback(setattr, owner, name, _USUAL[owner, name])
                setattr(owner, name, replacement)
            return super().compile_extra(function)


_undo = ExitStack()
if hasattr(os, "register_at_fork"):  # the child lacks the thread that was compiling
    os.register_at_fork(after_in_child=_undo.close)


class _Library(JITCodeLibrary):
    """The code of one function and of all that it calls.

    numba optimises it and makes machine code, and does both again in each caller. Here only what Python
    calls becomes machine code. Before that only the innermost kernels are optimised: without a round of
    their own, some hot loops are a fifth slower.
    """

    _has_wrapper = _is_kernel = False

    def add_ir_module(self, module: Any) -> None:
        self._has_wrapper |= module.name == "wrapper"
        defined = [function.name for function in module.functions if not function.is_declaration]
        self._is_kernel |= not any(name.startswith("_ZN5numba") for name in defined)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Newer versions of numba set up the passes anew for each function, even if it is only declared."""
        if not hasattr(self._codegen, "_pass_builder"):
            super()._optimize_functions(module)
            return
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration and module.name != "wrapper":
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        calls_kernels = any(getattr(library, "_is_kernel", False) for library in self._linking_libraries)
        if self._has_wrapper or (self._is_kernel and not calls_kernels):
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._has_wrapper:
            super()._finalize_final_module()
        self._finalized = True


def _set_environment(codegen: Any, name: str, environment: Any) -> None:
    """A function without machine code has no place for its Python objects."""
    if codegen._engine.is_symbol_defined(name):
        _USUAL[JITCPUCodegen, "set_env"](codegen, name, environment)


_resolved: dict[Any, Any] = {}


def _call_type(function: Any, context: Any, args: Any, named: Any) -> Any:
    """numba tries each overload of an operator at every use, and compiles `min`, `np.empty` and the like
    again for every option of their caller. Only two options change what they do.
    """
    flags = targetconfig.ConfigStack().top()
    key = function, tuple(args), tuple(dict(named).items()), flags.nrt, frozenset(flags.fastmath.flags)
    if (found := _resolved.get(key)) is None:
        signature = _USUAL[BaseFunction, "get_call_type"](function, context, args, named)
        found = _resolved[key] = signature, function.get_impl_key(signature)
    signature, implementation = found
    function._impl_keys[signature.args] = implementation
    return signature


def _post_process(processor: Any, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
    """numba finds the live variables of each block after most passes, though few need them."""
    code = processor.func_ir
    if code.is_generator or emit_dels:
        _USUAL[postproc.PostProcessor, "run"](processor, emit_dels, extend_lifetimes)
    else:
        code.blocks = transforms.canonicalize_cfg(code.blocks)
        code.variable_lifetime, code.generator_info = postproc.VariableLifetime(code.blocks), None


def _expressions(state: Any, *operations: str) -> list[Any]:
    blocks = state.func_ir.blocks.values()
    return [found for block in blocks for found in block.find_exprs() if found.op in operations]


def _inline_closures(step: Any, state: Any) -> bool:
    """Only a function that has closures or comprehensions needs this pass."""
    is_needed = bool(_expressions(state, "make_function", "build_list"))
    return is_needed and _USUAL[InlineClosureLikes, "run_pass"](step, state)


def _fuse_arrays(step: Any, state: Any) -> bool:
    """Only a function that has arithmetic on whole arrays needs this pass."""
    results = (state.calltypes[found].return_type for found in _expressions(state, "binop", "unary"))
    is_needed = any(isinstance(result, types.Array) for result in results)
    return is_needed and _USUAL[NopythonRewrites, "run_pass"](step, state)


def _meminfos(runtime: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """The blocks of memory that `value` refers to. numba also unpacks the fields that refer to none."""
    models = runtime._context.data_model_manager
    found = [(kind, models[kind].get_nrt_meminfo(builder, value))] if models[kind].has_nrt_meminfo() else []
    for field, get in models[kind].traverse(builder):
        if holds_memory(models[field]):
            found += _meminfos(runtime, builder, field, get(value))
    return found


def _install_additions(context: Any) -> None:
    """numba imports all its implementations again whenever it looks for one in vain."""
    for registry in context._registries:
        context.install_registry(registry)


def _nothing(*_: Any, **__: Any) -> Any:
    return nullcontext()


_REPLACEMENTS: dict[tuple[Any, str], Any] = {
    (JITCPUCodegen, "_library_class"): _Library,
    (JITCPUCodegen, "set_env"): _set_environment,
    (NativeLowering, "lowering_class"): Lower,
    (NRTContext, "get_meminfos"): _meminfos,
    (BaseFunction, "get_call_type"): _call_type,
    (postproc.PostProcessor, "run"): _post_process,
    (InlineClosureLikes, "run_pass"): _inline_closures,
    (NopythonRewrites, "run_pass"): _fuse_arrays,
    (CPUContext, "load_additional_registries"): _install_additions,
    (typing.Context, "load_additional_registries"): _nothing,
    (CPUContext, "create_cfunc_wrapper"): _nothing,  # for calls from C
    (vars(errors)["WarningsFixer"], "catch_warnings"): _nothing,  # it adds line numbers to warnings
}
_USUAL = {(owner, name): vars(owner)[name] for owner, name in _REPLACEMENTS}
