"""A labelled picture as another camera, in other light, might have taken it."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from geoseg_ros.arrays import Array
from geoseg_ros.classes import UNLABELLED
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.frame import Frame, working_shape
from geoseg_ros.training.paste import Cutouts, with_pasted_things

NOMINAL = Camera(1, 1, 0, 0, (0, 0, 1), (0, 0, 0, 1))


def augmented(sample: Sample, shape: Shape, rng: Generator, strength: float, cutouts: Cutouts | None = None) -> Sample:
    """A random view of `shape`. `strength` is 1 for a model that must suit any camera, and less for one."""
    sample = _reprojected(sample, shape, rng, strength)
    if cutouts:
        sample = with_pasted_things(sample, cutouts, rng)
    image = _relit(sample.frame.image, rng, strength)
    depth = sample.frame.depth
    camera = sample.frame.camera
    if camera is None or rng.random() < 0.2:
        return replace(sample, frame=Frame(image))
    if depth is not None:
        holes = cv2.resize(rng.random((8, 10), np.float32), shape[::-1]) < rng.uniform(-0.3, 0.5)
        depth = None if rng.random() < 0.3 else np.where(holes, np.float32(np.nan), depth * rng.uniform(0.97, 1.03))
    miscalibration = Rotation.from_rotvec(rng.normal(0, 0.012, 3)).as_matrix()
    return replace(sample, frame=Frame(image, depth, camera.turned(miscalibration)))


def _reprojected(sample: Sample, shape: Shape, rng: Generator, strength: float) -> Sample:
    """Turn the camera towards a random spot, roll it, change its focal length, and perhaps mirror it."""
    frame = sample.frame
    rows, columns = sample.frame.shape
    old = frame.camera or replace(NOMINAL, fx=columns, fy=columns, cx=columns / 2, cy=rows / 2)
    # Show narrow cameras' things as near as a wide mirror camera sees a parked car.
    close = old.fx > 0.48 * columns and rng.random() < 0.3 * strength
    zoom = np.exp(rng.uniform(0.5, 1.4) if close else rng.uniform(-0.25, 0.35))
    zoom *= working_shape(frame.shape, 320 * 240, 1)[0] / rows
    spot = _spot_on_a_class(sample, rng) if close else rng.random(2) * (rows, columns)
    margin = np.minimum(0.42 * np.array(shape) / zoom, (rows / 2, columns / 2))
    row, column = np.clip(spot, margin, (rows, columns) - margin)

    yaw, pitch = np.arctan([(column - old.cx) / old.fx, (old.cy - row) / old.fy]) * rng.random()
    tilt = strength * rng.uniform(-0.3, 0.1)
    roll = strength * rng.normal(0, 0.06)
    turn = Rotation.from_euler("YXZ", [yaw, pitch + tilt * (rng.random() < 0.5), roll]).as_matrix()
    x, y, z = turn.T @ np.linalg.solve(old.matrix, [column, row, 1])
    fx = zoom * z * old.fx * np.exp(rng.normal(0, 0.1 * strength))
    fy = zoom * z * old.fy
    new = replace(old.turned(turn), fx=fx, fy=fy, cx=shape[1] / 2 - fx * x / z, cy=shape[0] / 2 - fy * y / z)
    back = old.matrix @ turn @ np.linalg.inv(new.matrix)

    def warped(plane: Array, interpolation: int, outside: float) -> Array:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(plane, back, shape[::-1], flags=flags, borderValue=(outside,) * 3)

    image = warped(frame.image, cv2.INTER_LINEAR, 0)
    labels = warped(sample.labels, cv2.INTER_NEAREST, UNLABELLED)
    depth = None
    if frame.depth is not None:
        old_over_new = back[2, 0] * np.arange(shape[1]) + back[2, 1] * np.arange(shape[0])[:, None] + back[2, 2]
        depth = warped(frame.depth, cv2.INTER_NEAREST, np.nan) / old_over_new.astype(np.float32)
    sample = replace(sample, frame=Frame(image, depth, frame.camera and new), labels=labels)
    return sample.mirrored() if rng.random() < 0.5 else sample


def _spot_on_a_class(sample: Sample, rng: Generator) -> Array:
    """A random pixel, where a class with few pixels is nearly as likely as one with many."""
    classes = sample.meanings.argmax(axis=1)[sample.labels[::4, ::4]]
    counts = np.bincount(classes.ravel()) ** 0.3
    spots = np.argwhere(classes == rng.choice(len(counts), p=counts / counts.sum()))
    return 4.0 * spots[rng.integers(len(spots))]


def _relit(image: Array, rng: Generator, strength: float) -> Array:
    if rng.random() < 0.5 * strength:  # other paints and other seasons
        axis = Rotation.from_rotvec(np.full(3, rng.normal(0, 0.35 if rng.random() < 0.3 else 0.06))).as_matrix()
        saturation = rng.uniform(0.5, 1.8)
        image = cv2.transform(image, saturation * axis + (1 - saturation) / 3)
    if rng.random() < 0.3 * strength:  # patches of sun and shade
        patches = cv2.resize(rng.normal(0, 1, (rng.integers(3, 14), 5)).astype(np.float32), image.shape[1::-1])
        light = 1 + np.clip(patches * rng.uniform(1, 12), -1, 1) * rng.uniform(0.1, 0.5)
        image = cv2.multiply(image, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    gain = np.exp(rng.normal(0, 0.15 + 0.2 * strength))
    gamma = np.exp(rng.normal(0, 0.12 + 0.15 * strength))
    balance = np.exp(rng.normal(0, 0.08 * strength, 3))
    haze = max(0.0, rng.normal(0, 0.08 * strength))
    curve = haze + (1 - haze) * gain * balance * np.linspace(0, 1, 256)[:, None, None] ** gamma
    image = cv2.LUT(image, np.clip(255 * curve, 0, 255).astype(np.uint8))
    if rng.random() < 0.3 * strength:
        image = cv2.blur(image, (int(rng.choice([1, 3, 5])), int(rng.choice([1, 3]))))
    if rng.random() < 0.3 * strength:
        noise = rng.integers(0, 256, image.shape, dtype=np.uint8)
        image = cv2.addWeighted(image, 1, noise, (amount := rng.uniform(0, 0.07)), -128 * amount)
    if rng.random() < 0.3 * strength:
        image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))])[1], 1)
    if rng.random() < 0.18 * strength:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return image
