"""What our own processes tell the libraries, before these are imported."""

import os


def prepare() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and its idle threads spin
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(2**26))  # a larger claim is refused before it is unpacked
