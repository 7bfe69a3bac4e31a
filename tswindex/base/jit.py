"""The one way in which this package compiles a function.

On a version of numba that the tests have run on, `dispatcher.py` does it with numba's private parts. On any
other it is plain `numba.njit`, which gives the same results more slowly, so a new numba breaks nothing.
"""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, TypeVar, overload

import numba
from numba.core import event
from numba.extending import typeof_impl

from .cache import njit_cached
from .progress import announce_compilation
from .threads import off_main_thread

F = TypeVar("F", bound=Callable[..., Any])

TESTED_VERSIONS = "0.61.0", "0.68.1"
"""Add a version of numba here, and keep it if the tests pass on it."""

PLAIN = numba.__version__ not in TESTED_VERSIONS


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
    if getattr(numba.config, "DISABLE_JIT", False):
        return update_wrapper(partial(_refuse), function)
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    if inline:
        options["forceinline"] = True
    if reassociate:
        options["fastmath"] = {"reassoc", "contract", "nsz"}
    if PLAIN:
        kernel = njit_cached(function, options)
    else:
        from .dispatcher import Kernel

        kernel = Kernel(function, options, allocates)
    returns_named_tuple = hasattr(function.__annotations__.get("return"), "_fields")
    return _OffMainThread(kernel) if returns_named_tuple else kernel


def _refuse(*args: Any, **named: Any) -> None:
    raise ImportError("tswindex cannot run without numba's compiler; unset NUMBA_DISABLE_JIT")


class _OffMainThread:
    """A kernel that returns a named tuple: numba crashes if a signal handler raises while it builds one.

    Other kernels call it directly. A call from Python's main thread starts a thread, which takes 0.2 ms.
    """

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        update_wrapper(self, kernel)

    def __call__(self, *args: Any, **named: Any) -> Any:
        return off_main_thread(partial(self.kernel, *args, **named))


@typeof_impl.register(_OffMainThread)
def _type_of_kernel(wrapper: _OffMainThread, context: Any) -> Any:
    return typeof_impl(wrapper.kernel, context)


class _Announcer(event.Listener):
    """numba tells it of every function that it compiles, and of none that it loads from a cache."""

    def on_start(self, started: Any) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("tswindex."):
            announce_compilation()

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
