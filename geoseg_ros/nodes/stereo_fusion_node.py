"""One moving camera's rectified images and odometry in, disparity out."""

import numpy as np
from std_msgs.msg import Bool
from stereo_msgs.msg import DisparityImage

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.nodes.camera_node import FUSING
from geoseg_ros.nodes.posed_node import PosedNode
from geoseg_ros.nodes.runtime import latched
from geoseg_ros.steps.capture import Capture
from geoseg_ros.steps.fuse import Fuse
from geoseg_ros.steps.watch import remounted
from geoseg_ros.stereo.fusion import BASELINES, warm_up
from geoseg_ros.timing.pairing import Pair
from geoseg_ros.timing.thinning import Thinning
from geoseg_ros.timing.trajectory import Course


class StereoFusionNode(PosedNode):
    def __init__(self) -> None:
        super().__init__("stereo_fusion_node", "camera/image_rect", live=("bit_depth",))
        warm_up()
        self._thinning = Thinning()
        self._fuse = Fuse()
        self._disparity = self.output(DisparityImage, "camera/disparity")
        self.output(Bool, FUSING, latched()).send({"data": True})
        self.listen("camera/image_rect", "camera/camera_info", {})
        self.listen_to_odometry()
        self.listen_to_watch()

    def follow(self, course: Course) -> None:
        self._thinning = Thinning()
        self._fuse.follow(course)

    def on_posed(self, pair: Pair, pose: Pose) -> None:
        image = to_bgr(pair.picture, self.config.bit_depth)
        shape = image.shape[:2]
        capture = Capture(pair.stamp, self.calibration.camera(shape), image, pose=pose)
        if capture.camera.looks_sideways or self.config.depth_source == "motion":
            capture = self._fuse(remounted(capture, self.correction), self._thinning.keeps(pair.stamp, pose))
        else:
            self.health.problem("heading", "the camera looks along the street: set depth_source to motion, or to none")

        depth = np.full(shape, np.nan, np.float32) if capture.depth is None else capture.depth
        focal = capture.camera.resized(shape, depth.shape).fx
        disparity = np.nan_to_num(focal * BASELINES[0] / depth, nan=-1)
        head = fields.header(pair.stamp, pair.picture.header.frame_id)
        self._disparity.send(fields.disparity(head, disparity, focal, BASELINES[0]))
