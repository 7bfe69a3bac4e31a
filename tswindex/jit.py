"""The one way in which this package compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import types
from numba.core.registry import CPUDispatcher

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

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.step)


def _compiler(**options: Any) -> Callable[[F], F]:
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

    def decorate(function: F) -> F:
        compiled = _Kernel(function, {}, options)
        with suppress(RuntimeError):  # where no folder is writable, each process compiles for itself
            compiled.enable_caching()
        return cast(F, compiled)

    return decorate


kernel = _compiler()
"""Serial, free of the GIL, cached on disk, with IEEE arithmetic."""

borrowing = _compiler(_nrt=False)
"""A kernel that neither makes nor returns an array, and so need not count references to any."""

summing = _compiler(fastmath={"reassoc", "contract", "nsz"})
"""A kernel whose sums may be reordered, so that they vectorise. Infinities and NaN still behave."""

borrowed_summing = _compiler(_nrt=False, fastmath={"reassoc", "contract", "nsz"})
"""Both of those."""

inlined = _compiler(forceinline=True)
"""A small step of a hot loop, always inlined into its caller."""
