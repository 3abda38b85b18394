"""Light and shadows, and what a real sensor does to a picture and to its depth."""

import itertools

import cv2
import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.simulation.render import Finish

# The sun's colour, the sky's colour, the ground's wetness, and the sensor's noise in grey levels.
WEATHERS = {
    "sun": ((0.8, 0.95, 1.05), (0.52, 0.45, 0.4), 0.0, 1.5),
    "overcast": ((0.05, 0.05, 0.05), (0.95, 0.93, 0.9), 0.0, 2.0),
    "rain": ((0.0, 0.0, 0.0), (0.8, 0.76, 0.72), 1.0, 3.0),
    "dusk": ((0.05, 0.12, 0.22), (0.42, 0.32, 0.27), 0.0, 5.0),
}
SHADOW_PIXELS, SHADOW_SCALE = 1000, 20  # the shadow map's side, and its pixels a metre
CORNERS = np.array(list(itertools.product((1, -1), repeat=3)))


class Weather:
    def __init__(self, name: str, rng: Generator) -> None:
        sun, sky, self.wetness, self._noise = WEATHERS[name]
        azimuth, elevation = rng.uniform(0, 2 * np.pi), rng.uniform(0.45, 1.1)
        direction = [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
        self.light = np.array([direction, sun, sky])
        self._gain = 1.6 if name == "dusk" else 1.1
        self._blur = rng.uniform(0.5, 0.9)
        self._drops = rng.uniform(0, 1, (int(5 * self.wetness), 2))
        self._grain = rng.standard_normal(2**22, dtype=np.float32)
        self._rng = rng

    def shadows(self, solids: Array, centre: Array) -> tuple[Array, Array]:
        """Sunlight and skylight on the ground around `centre`, and that map's x, y and scale."""
        origin = centre - SHADOW_PIXELS / SHADOW_SCALE / 2
        sun, sky = np.full((2, SHADOW_PIXELS, SHADOW_PIXELS), 255, np.uint8)
        local = CORNERS * solids[:, None, 4:7]
        flat = (local[..., 0] + 1j * local[..., 1]) * np.exp(1j * solids[:, 3:4])
        under = np.dstack([flat.real, flat.imag]) + solids[:, None, :2] - origin
        cast = under - (local[..., 2:] + solids[:, None, 2:3]) * self.light[0, :2] / self.light[0, 2]
        for solid, footprint, shadow in zip(solids, under * SHADOW_SCALE, cast * SHADOW_SCALE):
            if solid[8] == Finish.LEAVES and solid[2] > 2:
                dapples = np.random.default_rng(int(solid[4] * 1e6)).normal(0, solid[4] * SHADOW_SCALE / 2.2, (70, 2))
                for spot in (shadow.mean(axis=0) + dapples).astype(int):
                    cv2.circle(sun, spot.tolist(), 6, 40, -1)
            elif solid[8] != Finish.SPOKES:
                cv2.fillConvexPoly(sun, cv2.convexHull(shadow.astype(np.int32)), 0)
            if solid[8] == Finish.BODY:
                cv2.fillConvexPoly(sky, cv2.convexHull(footprint.astype(np.int32)), 45)
        return cv2.merge([cv2.blur(sun, (2, 2)), cv2.blur(sky, (9, 9))]), np.append(origin, SHADOW_SCALE)

    def photograph(self, radiance: Array, seconds: float, smear: int) -> Array:
        """An 8-bit picture with wandering exposure, `smear` pixels of motion blur, drops and noise."""
        image = cv2.blur(cv2.GaussianBlur(radiance, (3, 3), self._blur), (smear, 1))
        size = len(image) // 9
        for row, column in (self._drops * (np.array(image.shape[:2]) - size)).astype(int):
            drop = image[row : row + size, column : column + size]
            drop[:] = cv2.blur(drop, (size // 3, size // 3))
        exposure = 255 * self._gain * (1 + 0.2 * np.sin(seconds * 0.9) + 0.08 * np.sin(seconds * 3.7))
        noisy = cv2.addWeighted(image, exposure, self._white(image.shape), self._noise, 0)
        return cv2.convertScaleAbs(np.maximum(noisy, 0))

    def measure(self, depth: Array, focal_baseline: float) -> Array:
        """Disparity as a matcher gives it: in blotchy sixteenths, fat at edges, with holes (-1) and blunders."""
        disparity = cv2.dilate((focal_baseline / depth).astype(np.float32), np.ones((2, 2)))
        disparity += 0.15 * self._blotches(depth.shape, 4)
        disparity[self._blotches(depth.shape, 3) > 2.6] *= self._rng.uniform(0.5, 1.6)
        disparity[(self._blotches(depth.shape, 12) > 1.0) | (disparity < 0.5)] = -1
        return np.round(disparity * 16) / 16

    def _white(self, shape: tuple[int, ...]) -> Array:
        size = int(np.prod(shape))
        return self._grain[(start := self._rng.integers(len(self._grain) - size)) : start + size].reshape(shape)

    def _blotches(self, shape: tuple[int, ...], size: int) -> Array:
        return cv2.resize(self._white((shape[0] // size, shape[1] // size)), shape[::-1])
