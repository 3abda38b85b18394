"""The pipeline of the paper's Figure 1."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array, keep_freed_memory
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.segmentation.borders import label_pixels, resampled
from geoseg_ros.segmentation.first_stage import first_stage
from geoseg_ros.segmentation.frame import Frame, nearest, working_shape
from geoseg_ros.segmentation.model import Model
from geoseg_ros.segmentation.neighborhoods import Neighborhoods
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.stumps import Classifier

MOST_THREADS = 64
MOST_CELLS = 5_000_000


class Segmentation(NamedTuple):
    labels: Array  # class indices, 8 bits
    confidence: Array  # 0..1


class Segmenter:
    def __init__(self, model: Model, threads: int = 1, pixels: int | None = None) -> None:
        if not 1 <= threads <= MOST_THREADS:
            raise InputError(f"threads must be from 1 to {MOST_THREADS}, not {threads}")
        self.model = model
        self.classes = model.classes
        self.threads = threads
        self.settings = model.settings if pixels is None else model.settings.replaced(pixels=pixels)
        self.first_stage = first_stage(model.first_stage, model.settings, len(model.classes), threads)
        self.second_stage = Classifier(model.second_stage)
        keep_freed_memory()

    @classmethod
    def load(cls, model: str | Path = "parking", threads: int = 1, pixels: int | None = None) -> "Segmenter":
        """From a model file or a shipped model's name. `pixels` replaces the area it works at; 0 scales nothing."""
        return cls(Model.load(model), threads, pixels)

    def __call__(self, image: Array, depth: Array | None = None, camera: Camera | None = None) -> Segmentation:
        """Label a BGR or grey image. `depth` is metres along the optical axis, NaN where unknown."""
        frame = Frame.checked(image, depth, camera)
        labels, confidence = self.segment(at_working_size(frame, self.settings))
        if labels.shape == frame.shape:
            return Segmentation(labels, confidence)
        return Segmentation(nearest(labels, frame.shape), cv2.resize(confidence, frame.shape[::-1]))

    def segment(self, frame: Frame) -> Segmentation:
        """Label a frame that is at the working size."""
        unary = self.first_stage(frame)
        neighborhoods = Neighborhoods(frame, self.settings, self.threads)
        scores = self.second_stage(neighborhoods.votes(unary), self.threads)
        return self.labelled(frame, unary, neighborhoods, scores)

    def labelled(self, frame: Frame, unary: Array, neighborhoods: Neighborhoods, scores: Array) -> Segmentation:
        """Smooth the second stage's result, and refine its borders."""
        shares = with_detail(neighborhoods.smoothed(scores), unary, self.settings.detail)
        return Segmentation(*label_pixels(shares, frame.image, self.threads))

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first real frame does not wait."""
        self(np.zeros((240, 320), np.uint8), np.ones((240, 320)), Camera(1, 1, 0, 0, (0, 0, 1), (0, 0, 0, 1)))


def at_working_size(frame: Frame, settings: Settings) -> Frame:
    rows, columns = working_shape(frame.shape, settings.pixels, 8)
    if rows * columns > MOST_CELLS * settings.cell**2:
        raise InputError(f"{columns}x{rows} pixels make more than {MOST_CELLS} cells: set `pixels` to scale them down")
    return frame.resized((rows, columns))


def with_detail(shares: Array, unary: Array, weight: float) -> Array:
    """Mix the first stage back in: a network's grid is finer than the cells, and keeps thin things."""
    return (resampled(shares, unary.shape[1:]) + weight * unary) / (1 + weight)
