"""The step from a raw image to an upright view of the kerb."""

from pathlib import Path

import cv2

from geoseg_ros.config import Config
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.rectification import Rectifier, kerb_view
from geoseg_ros.pictures import read_picture
from geoseg_ros.steps.capture import Capture


class Rectify:
    def __init__(self, config: Config) -> None:
        self._mask = read_picture(Path(config.mask).expanduser(), cv2.IMREAD_GRAYSCALE) if config.mask else None
        self._cached: tuple[Lens, Rectifier] | None = None

    def __call__(self, capture: Capture) -> Capture:
        """A depth image of the raw view would not line up with the rectified one, so it is left out."""
        assert capture.lens is not None and capture.image is not None
        rectifier = self.rectifier(capture.lens)
        return capture._replace(image=rectifier(capture.image), camera=rectifier.camera, depth=None, lens=None)

    def rectifier(self, lens: Lens) -> Rectifier:
        if self._cached is None or self._cached[0] != lens:
            lens.camera.check_mount()
            self._cached = lens, Rectifier(lens, kerb_view(lens), self._mask)
        return self._cached[1]
