"""A real lens: where a ray lands in the raw image."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Shape, same_proportions
from geoseg_ros.geometry.lens_models import MODELS, NAMES, off_axis

ANY_SHAPE = (0, 0)  # of a calibration that does not say what size it is for
OFF_CENTRE = 0.15  # of the picture's size; a principal point so far towards a corner belongs to another size


@dataclass(frozen=True)
class Lens:
    camera: Camera  # the raw image's K, and the mount
    shape: Shape
    model: str  # a key of MODELS
    distortion: tuple[float, ...]
    skew: float = 0.0  # K[0, 1] over fx

    def __post_init__(self) -> None:
        given = self.distortion
        counts = MODELS[self.model].counts
        fitting = [count for count in counts if count <= len(given) and not any(given[count:])]  # less padding
        if not fitting or not np.isfinite(given).all():
            allowed = " or ".join(str(count) for count in counts if count)
            raise InputError(f"{self.model} takes {allowed} coefficients, not {list(given)}")
        object.__setattr__(self, "distortion", given[: fitting[-1]])

    def resized(self, shape: Shape) -> "Lens":
        if shape == self.shape:
            return self
        if self.shape == ANY_SHAPE:
            check_centre(self.camera, shape)
            return replace(self, shape=shape)
        if not same_proportions(self.shape, shape):
            sizes = f"{self.shape[1]}x{self.shape[0]} pixels, but the image is {shape[1]}x{shape[0]}"
            raise InputError(f"the calibration is for {sizes}")
        return replace(self, camera=self.camera.resized(self.shape, shape), shape=shape)

    def pixels(self, rays: Array) -> Array:
        """Column and row for each of ... x 3 rays in `base_link` axes; NaN for those that the lens does not see."""
        camera = self.camera
        optical = rays.reshape(-1, 3) @ camera.rotation
        x, y = self._project(optical).T
        pixels = np.column_stack([camera.fx * (x + self.skew * y) + camera.cx, camera.fy * y + camera.cy])
        within = pixels.clip(0, np.array(self.shape[::-1]) - 1)
        inside = (np.abs(pixels - within) < 0.5).all(axis=1)  # a pixel reaches half a step beyond its centre
        within[~inside | (off_axis(optical) > self._profile[0][-1])] = np.nan
        return within.reshape(*rays.shape[:-1], 2)

    @property
    def focal(self) -> float:
        """Pixels a radian in the middle of the picture. For some models that is not `fx`."""
        return self.camera.fx * float(self._project(np.array([[1e-6, 0, 1]]))[0, 0]) * 1e6

    @property
    def half_field(self) -> float:
        """The angle off the axis at half the picture's width."""
        angles, radii = self._profile
        return float(np.interp(self.shape[1] / 2 / self.camera.fx, radii, angles))

    @cached_property
    def _profile(self) -> tuple[Array, Array]:
        """Angles off the axis and their radii, up to where the model folds back and would show ghosts."""
        angles = np.radians(np.linspace(0, MODELS[self.model].widest, 400))
        radii = self._project(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]))[:, 0]
        end = np.argmin(np.append(np.diff(radii) > 0, False)) + 1
        return angles[:end], radii[:end]

    def _project(self, optical: Array) -> Array:
        return MODELS[self.model].project(optical / np.linalg.norm(optical, axis=1)[:, None], *self.distortion)


def model_named(name: str) -> str:
    if (model := NAMES.get(re.sub(r"[ -]", "_", name.strip().lower()))) is None:
        raise InputError(f"the distortion model `{name}` is none of {', '.join(dict.fromkeys(NAMES.values()))}")
    return model


def unmounted(matrix: Array) -> Camera:
    """The camera of a matrix K, whose nine values are given row by row."""
    values = np.ravel(matrix).tolist()
    if len(values) != 9:
        raise InputError(f"the camera matrix has {len(values)} values, not 9")
    fx, _, cx, below, fy, cy, *last = values
    camera = Camera(fx, fy, cx, cy, (0, 0, 0), (0, 0, 0, 1))
    if not np.allclose([below, *last[:2]], 0, atol=1e-6):
        raise InputError("the camera matrix is transposed or out of order: it must read fx 0 cx, 0 fy cy, 0 0 1")
    return camera


def check_centre(camera: Camera, shape: Shape) -> None:
    """Refuse a camera matrix that was made for another resolution than `shape`."""
    offsets = np.array([camera.cx / shape[1], camera.cy / shape[0]]) - 0.5
    if (offsets > OFF_CENTRE).all() or (offsets < -OFF_CENTRE).all():
        raise InputError(
            f"the calibration contradicts its size of {shape[1]}x{shape[0]}: the principal point is at "
            f"({camera.cx:.0f}, {camera.cy:.0f}), so it was made at another resolution or binning"
        )
