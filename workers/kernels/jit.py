"""How kernels are compiled: without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function whose floating-point results follow IEEE rules, NaN included."""
    return cast(Function, numba.njit(function, nogil=True, cache=True, error_model="numpy"))


def fast_kernel(function: Function) -> Function:
    """Compile a function of finite numbers, whose sums LLVM may reorder to vectorize them."""
    compiled = numba.njit(function, nogil=True, cache=True, error_model="numpy", fastmath=True)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a part of other kernels, whose vectors then stay in registers."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy"))
