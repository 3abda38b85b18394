"""The executables. This file imports nothing slow, so that Ctrl-C is quiet from the first moment."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module

from geoseg_ros import environment
from geoseg_ros.errors import InputError


def run(name: str) -> int:
    """A signal ends a starting node at once, and a running one between two callbacks."""
    _on_ending_signals(lambda: os._exit(0))
    environment.prepare()
    import cv2

    from geoseg_ros.nodes.runtime import NODE_PROFILE, executor_of, ros_session

    cv2.setNumThreads(1)
    environment.spare_numba_its_blas()
    try:
        with ros_session(sys.argv, NODE_PROFILE):
            node = getattr(import_module(f"geoseg_ros.nodes.{name}"), name.title().replace("_", ""))()
            gc.freeze()  # a full collection of all that was imported would stall a frame
            executor = executor_of(node)
            endings = list[bool]()
            _on_ending_signals(lambda: endings.append(True))
            while not endings:
                executor.spin_once(timeout_sec=0.2)
            node.finish()
    except (InputError, OSError) as error:
        print(f"{name}: error: {error}", file=sys.stderr)
        return 1
    return 0


def _on_ending_signals(handle: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: handle())


segmentation_node = partial(run, "segmentation_node")
parking_node = partial(run, "parking_node")
rectify_node = partial(run, "rectify_node")
stereo_fusion_node = partial(run, "stereo_fusion_node")

if __name__ == "__main__":
    raise SystemExit(run(sys.argv.pop(1)))
