"""What the steps hand on."""

from collections.abc import Callable
from typing import Any, NamedTuple

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.tracks import Tracks
from geoseg_ros.parking.view import NO_MARGINS, Margins, View
from geoseg_ros.segmentation.frame import nearest


class Capture(NamedTuple):
    """All that is known so far of one moment of the camera."""

    stamp: int  # nanoseconds
    camera: Camera  # of the image and the labels at their present size
    image: Array | None = None  # BGR, 8 bits; None where another segmenter's labels stand in for it
    depth: Array | None = None  # metres along the optical axis, NaN where unknown; of any size
    labels: Array | None = None  # parking classes, 8 bits
    lens: Lens | None = None  # of an image that is still raw
    depth_lens: Lens | None = None  # of that image's depth, if it is not `lens`
    pose: Pose = Pose()  # of `base_link`, once the odometry gate has given it
    from_motion: bool = False  # the depth comes from stereo fusion, not from a sensor
    tracks: Tracks | None = None  # stereo fusion's, where a leg of them ends in this picture
    given: Camera | None = None  # with the mount as it was given, where `camera` has a corrected one
    trust: float = 1.0  # what the watch makes of the picture: at 0 it is no evidence
    margins: Margins = NO_MARGINS  # what the watch takes off the spaces' lengths
    leapt: bool = False  # the time offset has just been corrected, so the pose does not follow on from the last

    @property
    def view(self) -> View:
        """What the parking stage reads of a labelled capture."""
        assert self.labels is not None
        depth = None if self.depth is None else nearest(self.depth, self.labels.shape)
        return View.of(self.labels, depth, self.camera, self.trust, self.margins)


class Packed(NamedTuple):
    """A frame that is not decoded yet."""

    stamp: int
    decode: Callable[[], Any]  # which any thread may call
    capture: Callable[[Any], Capture]  # of what that gave
