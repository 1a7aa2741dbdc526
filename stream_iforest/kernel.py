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


def inlined(function: Function) -> Function:
    """A small helper of kernels, compiled into each caller."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
