"""The array type, and the decorator that compiles loops over arrays."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba, cache on disk and release the GIL.

    numba notices edits to a kernel's own file only, so a kernel uses no kernel or constant from
    another file, except the class values, which are fixed. `test_layout.py` checks this.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def inlined(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return numba.njit(inline="always", error_model="numpy")(function)
