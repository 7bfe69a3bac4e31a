"""The one way in which this package compiles a function."""

import atexit
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

from numba import config, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .cache import KernelCache
from .threads import in_this_thread, off_main_thread

F = TypeVar("F", bound=Callable[..., Any])


class _Step(CPUDispatcher):
    """A kernel as other kernels call it: compiled for the types of constants, not for each value too."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Kernel(CPUDispatcher):
    """A kernel as Python calls it. The wrapper for that can take longer to compile than the body, so other
    kernels see a `step` that has none, and which is cached as a part of them.
    """

    def __init__(self, function: Any, locals: Any, options: dict[str, Any]) -> None:
        super().__init__(function, locals, options)
        self.step = _Step(function, locals, options | {"no_cpython_wrapper": True})
        self._cache = KernelCache(function, options)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.step)

    def compile(self, sig: Any) -> Any:
        """An interrupt inside the compiler may be lost in a callback, or leave it unusable."""
        if getattr(config, "DISABLE_JIT", False):
            raise ImportError("tswindex cannot run without numba's compiler; unset NUMBA_DISABLE_JIT")
        return off_main_thread(global_compiler_lock(in_this_thread), super().compile, sig)


class _NamedTupleKernel(_Kernel):
    """numba crashes if a signal handler raises while a kernel returns a named tuple."""

    def __call__(self, *args: Any, **named: Any) -> Any:
        return off_main_thread(partial(super().__call__, *args, **named))


@atexit.register
def _finish_compiling() -> None:
    """LLVM crashes if the process ends while an abandoned thread is inside it."""
    if threading.active_count() > 1:  # in a forked child, the lock may belong to a thread that is gone
        with global_compiler_lock:
            pass


@overload
def jit(function: F, /) -> F: ...
@overload
def jit(*, inline: bool = ..., allocates: bool = ..., reassociate: bool = ...) -> Callable[[F], F]: ...
def jit(
    function: Any = None, /, *, inline: bool = False, allocates: bool = True, reassociate: bool = False
) -> Any:
    """Compile a serial kernel that releases the GIL, is cached on disk and keeps IEEE arithmetic.

    `inline` is for a small step of a hot loop. `allocates=False` is for a kernel that neither makes nor
    returns an array, and so need not count references. `reassociate` lets sums be reordered, so that they
    vectorise; infinities and NaN still behave.
    """
    if function is None:
        return partial(jit, inline=inline, allocates=allocates, reassociate=reassociate)
    options: dict[str, Any] = {
        "nopython": True,
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    if inline:
        options["forceinline"] = True
    if not allocates:
        options["_nrt"] = False
    if reassociate:
        options["fastmath"] = {"reassoc", "contract", "nsz"}
    named = hasattr(function.__annotations__.get("return"), "_fields")
    return (_NamedTupleKernel if named else _Kernel)(function, {}, options)
