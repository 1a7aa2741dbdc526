"""How every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHED = {"cache": True, "nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk.

    There is no `fastmath`: NaN means missing, and a row must score the same in any batch.
    """
    # numba would inherit `_nrt` from whichever caller is compiled first, and a frugal one has none.
    return cast(Function, numba.njit(**_CACHED, _nrt=True)(function))


def frugal(function: Function) -> Function:
    """A kernel that makes no array, and so need not count references for each view and helper."""
    return cast(Function, numba.njit(**_CACHED, _nrt=False)(function))


def inlined(function: Function) -> Function:
    """A small helper of kernels, compiled into each caller."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
