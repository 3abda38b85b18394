"""The array type, and the decorator that compiles loops over arrays."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
_VECTORS = zlib.crc32(Path(__file__).with_name("vectors.py").read_bytes())


def kernel(function: Function) -> Function:
    """Compile with numba, cache on disk and release the GIL.

    numba notices edits to a kernel's own file only. So the cache's file name has a checksum of the vectors
    and of the numbers that the file imports, and a kernel uses nothing else from another file.
    `test_layout.py` checks this.
    """
    numbers = [value for value in function.__globals__.values() if isinstance(value, int | float)]
    function.__qualname__ += f"_{zlib.crc32(repr(numbers).encode(), _VECTORS):x}"
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def inlined(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return numba.njit(inline="always", error_model="numpy")(function)


def keep_freed_memory() -> None:
    """Freeing one large block makes glibc keep smaller ones, so that a frame's arrays cause no page faults."""
    np.empty(31 << 20, np.uint8)
