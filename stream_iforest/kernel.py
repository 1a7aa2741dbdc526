"""How every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk.

    There is no `fastmath`: NaN means missing, and a row must score the same in any batch.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def frugal(function: Function) -> Function:
    """A kernel that makes no array, and so need not count references for each view and helper."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A small helper of kernels, compiled into each caller."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
