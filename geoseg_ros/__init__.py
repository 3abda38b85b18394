"""Kerb-side parking detection with geodesic pixel neighborhoods."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geoseg_ros.geometry.camera import Camera
    from geoseg_ros.pipeline import Pipeline
    from geoseg_ros.segmentation.segmenter import Segmenter

__all__ = ["Camera", "Pipeline", "Segmenter"]
_HOMES = {"Camera": "geometry.camera", "Pipeline": "pipeline", "Segmenter": "segmentation.segmenter"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `geoseg --help` does not wait for numba."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
