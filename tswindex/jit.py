"""The one way in which this package compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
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
