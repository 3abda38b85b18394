"""What our own processes tell the libraries, before these are imported."""

import os
import sys
from importlib import import_module


def prepare() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and its idle threads spin
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(2**26))  # a larger claim is refused before it is unpacked


def spare_numba_its_blas() -> None:
    """numba loads SciPy's linear algebra with the first kernel, if it can. No kernel of ours needs those 25 MB."""
    blas = "scipy.linalg.cython_blas"
    if blas not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]  # which makes its import fail
        import_module("numba.np.arraymath")
        del sys.modules[blas]
