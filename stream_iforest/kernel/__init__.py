"""The decorators with which every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from stream_iforest.kernel.compiler import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk.

    There is no `fastmath`: NaN means missing, and a row must score the same in any batch.
    """
    return cast(Function, Kernel(function, nogil=True, _nrt=True))


def no_alloc(function: Function) -> Function:
    """A kernel that allocates no array, and so is compiled without reference counting."""
    return cast(Function, Kernel(function, nogil=True, _nrt=False))


def inlined(function: Function) -> Function:
    """A small helper of kernels, compiled into each caller."""
    return cast(Function, Kernel(function, forceinline=True))
