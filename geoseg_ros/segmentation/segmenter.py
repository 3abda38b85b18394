"""The pipeline of the paper's Figure 1."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.segmentation.borders import label_pixels, resampled
from geoseg_ros.segmentation.first_stage import first_stage
from geoseg_ros.segmentation.frame import Frame, nearest, working_shape
from geoseg_ros.segmentation.model import Model
from geoseg_ros.segmentation.neighborhoods import edge_lengths, geodesic_neighborhoods
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.votes import smoothed, vote_features


class Segmentation(NamedTuple):
    labels: Array  # class indices, 8 bits
    confidence: Array  # 0..1


class Segmenter:
    def __init__(self, model: Model, threads: int = 1) -> None:
        self.model, self.classes, self.settings = model, model.classes, model.settings
        self.first_stage = first_stage(model.first_stage, model.settings, len(model.classes), threads)

    @classmethod
    def load(cls, model: str | Path = "parking", threads: int = 1) -> "Segmenter":
        """From a model file or a shipped model's name. `threads` are those of a first-stage network."""
        return cls(Model.load(model), threads)

    def __call__(self, image: Array, depth: Array | None = None, camera: Camera | None = None) -> Segmentation:
        """Label a BGR or grey image. `depth` is metres along the optical axis, NaN where unknown."""
        frame = Frame.checked(image, depth, camera)
        labels, confidence = self.segment(at_working_size(frame, self.settings))
        return Segmentation(nearest(labels, frame.shape), cv2.resize(confidence, frame.shape[::-1]))

    def segment(self, frame: Frame) -> Segmentation:
        """Label a frame that is at the working size."""
        settings = self.settings
        unary = self.first_stage(frame)
        members, votes = context(frame, unary, settings)
        shares = smoothed(self.model.second_stage(votes), members, settings.smoothing)
        return Segmentation(*label_pixels(with_detail(shares, unary, settings.detail), frame.image))

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first real frame does not wait."""
        self(np.zeros((240, 320), np.uint8), np.ones((240, 320)), Camera(1, 1, 0, 0, (0, 0, 1), (0, 0, 0, 1)))


def at_working_size(frame: Frame, settings: Settings) -> Frame:
    return frame.resized(working_shape(frame.shape, settings.pixels, 8))


def context(frame: Frame, unary: Array, settings: Settings) -> tuple[Array, Array]:
    """Every cell's geodesic neighborhood, and the first stage's votes in it: the second stage's features."""
    lengths = edge_lengths(frame, settings.cell, settings.grid_step, settings.distance)
    size = max(*settings.sizes, settings.ray_size, settings.smoothing)
    members = geodesic_neighborhoods(lengths, size, settings.grid_step, settings.gamma)
    return members, vote_features(resampled(unary, frame.grid(settings.cell)), members, settings)


def with_detail(shares: Array, unary: Array, weight: float) -> Array:
    """Mix the first stage back in: a network's grid is finer than the cells, and keeps thin things."""
    return (resampled(shares, unary.shape[1:]) + weight * unary) / (1 + weight)
