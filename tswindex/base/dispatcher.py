"""Kernels built on numba's private parts. Only `jit.py` imports this, and only on a tested version."""

import atexit
import threading
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .cache import KernelCache
from .compiler import Compiler
from .second_compiler import before_compiling
from .threads import in_this_thread, off_main_thread


class _Callee(CPUDispatcher):
    """A kernel as other kernels call it: compiled for the types of constants, not for each value too."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class Kernel(CPUDispatcher):
    """A kernel as Python calls it. The wrapper for that can take longer to compile than the body, so other
    kernels see a `callee` that has none, and which is cached as a part of them.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any], allocates: bool) -> None:
        options = options | {"nopython": True, "no_cfunc_wrapper": True}
        if not allocates:
            options["_nrt"] = False
        super().__init__(function, {}, options, pipeline_class=Compiler)
        self.callee = _Callee(function, {}, options | {"no_cpython_wrapper": True})
        self._cache = KernelCache(function, options)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.callee)

    def compile(self, sig: Any) -> Any:
        """An interrupt inside the compiler may be lost in a callback, or leave it unusable."""
        return off_main_thread(self._compile, sig)

    def _compile(self, signature: Any) -> Any:
        before_compiling(self, signature, self._cache.has(signature, self.targetctx))
        with global_compiler_lock:
            return in_this_thread(super().compile, signature)


@atexit.register
def _finish_compiling() -> None:
    """LLVM crashes if the process ends while an abandoned thread is inside it."""
    if threading.active_count() > 1:  # in a forked child, the lock may belong to a thread that is gone
        with global_compiler_lock:
            pass
