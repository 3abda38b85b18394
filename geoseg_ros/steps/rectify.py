"""The step from a raw image to an upright view of the kerb."""

from pathlib import Path

import cv2

from geoseg_ros.config import Config
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.rectification import Rectifier, view_for
from geoseg_ros.pictures import read_picture
from geoseg_ros.steps.capture import Capture


class Rectify:
    def __init__(self, config: Config) -> None:
        self._mask = read_picture(Path(config.mask).expanduser(), cv2.IMREAD_GRAYSCALE) if config.mask else None
        self._cached: tuple[Lens, Rectifier] | None = None

    def __call__(self, capture: Capture) -> Capture:
        """Depth that came with the image is rectified with it."""
        assert capture.lens is not None and capture.image is not None
        rectifier = self.rectifier(capture.lens)
        depth = None if capture.depth is None else rectifier.depth(capture.depth, capture.depth_lens or capture.lens)
        image = rectifier(capture.image)
        return capture._replace(image=image, camera=rectifier.camera, depth=depth, lens=None, depth_lens=None)

    def rectifier(self, lens: Lens) -> Rectifier:
        if self._cached is None or self._cached[0] != lens:
            lens.camera.check_mount()
            view, shape = view_for(lens)
            self._cached = lens, Rectifier(lens, view, self._mask, shape)
        return self._cached[1]
