"""One moving camera's rectified images and odometry in, disparity out."""

import numpy as np
from stereo_msgs.msg import DisparityImage

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields, stamp_of
from geoseg_ros.messages.frames import at_stereo_size
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.nodes.posed_node import PosedNode
from geoseg_ros.stereo.fusion import BASELINES, StereoFusion, warm_up
from geoseg_ros.timing.pairing import Pair


class StereoFusionNode(PosedNode):
    def __init__(self) -> None:
        super().__init__("stereo_fusion_node", "camera/image_rect", live=("bit_depth",))
        warm_up()
        self.reset()
        self._disparity = self.output(DisparityImage, "camera/disparity")
        self.listen("camera/image_rect", "camera/camera_info", {})
        self.listen_to_odometry()

    def reset(self) -> None:
        self._fusion = StereoFusion()

    interrupt = reset

    def on_posed(self, pair: Pair, pose: Pose) -> None:
        image = to_bgr(pair.picture, self.config.bit_depth)
        image, camera = at_stereo_size(image, self.calibration.camera(image.shape[:2]))
        disparity = np.nan_to_num(camera.fx * BASELINES[0] / self._depth(image, camera, pose), nan=-1)
        head = fields.header(stamp_of(pair.picture), pair.picture.header.frame_id)
        self._disparity.send(fields.disparity(head, disparity, camera.fx, BASELINES[0]))

    def _depth(self, image: Array, camera: Camera, pose: Pose) -> Array:
        if camera.looks_sideways or self.config.depth_source == "motion":
            return self._fusion(image, camera, pose)
        self.health.problem("heading", "the camera looks along the street: set depth_source to motion, or to none")
        return np.full(image.shape[:2], np.nan)
