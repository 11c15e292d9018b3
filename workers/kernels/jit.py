"""How kernels are compiled: without the GIL, and cached on disk."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function whose floating-point results follow IEEE rules, NaN included."""
    return _cached(function, nogil=True, error_model="numpy")


def kernel_for(function: Function, *constants: int) -> Function:
    """Compile a closure, under a name of its own for these values of its constants.

    numba's symbol for a function is its name and a count that starts anew in each process. Two
    closures that separate runs have cached could otherwise share a symbol.
    """
    function.__qualname__ += "".join(f"_{constant}" for constant in constants)
    return kernel(function)


def fast_kernel(function: Function) -> Function:
    """Compile a function of finite numbers, whose sums LLVM may reorder to vectorize them."""
    return _cached(function, nogil=True, error_model="numpy", fastmath=True)


def inlined(function: Function) -> Function:
    """Compile a part of other kernels, whose vectors then stay in registers."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy"))


def _cached(function: Function, **options: Any) -> Function:
    """Cache where numba would, or else in a temporary folder of this user's, or else not at all.

    Whoever can write to the cache can run code in this process, so a shared folder will not do.
    """
    if numba.config.DISABLE_JIT:
        return function
    # numba raises RuntimeError if it can write to none of its folders.
    with suppress(RuntimeError):
        compiled = numba.njit(function, cache=True, **options)
        if _is_trusted(Path(compiled.stats.cache_path), function):
            return cast(Function, compiled)
    configured = numba.config.CACHE_DIR
    with suppress(RuntimeError, OSError):
        folder = Path(tempfile.gettempdir()).resolve() / f"irisgrid.kernels.{os.geteuid()}"
        folder.mkdir(mode=0o700, exist_ok=True)
        if _is_private(folder):
            # numba reads this setting only as it wraps a function.
            numba.config.CACHE_DIR = str(folder)
            try:
                compiled = numba.njit(function, cache=True, **options)
            finally:
                numba.config.CACHE_DIR = configured
            if Path(compiled.stats.cache_path).is_relative_to(folder):
                return cast(Function, compiled)
    return cast(Function, numba.njit(function, **options))


def _is_trusted(folder: Path, function: Callable[..., Any]) -> bool:
    """Python itself runs code from beside the source, and NUMBA_CACHE_DIR is the user's choice.

    A home directory needs a look, as containers often set it to /tmp.
    """
    if folder.parent == Path(function.__code__.co_filename).parent:
        return True
    if numba.config.CACHE_DIR and folder.is_relative_to(numba.config.CACHE_DIR):
        return True
    return _is_private(folder.resolve())


def _is_private(folder: Path) -> bool:
    """Whether only this user and root can change what the folder holds, or put another there."""
    for path in (folder, *folder.parents):
        status = path.lstat()
        # In a sticky folder such as /tmp, others may add entries but not replace ours.
        sticky = path != folder and status.st_mode & stat.S_ISVTX
        shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not sticky
        if shared or status.st_uid not in (0, os.geteuid()) or not stat.S_ISDIR(status.st_mode):
            return False
    return True
