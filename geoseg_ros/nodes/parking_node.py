"""Parking classes and odometry in, counts and slots out."""

from geometry_msgs.msg import PoseArray
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import UInt32
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, fields, stamp_of
from geoseg_ros.messages.frames import view_of
from geoseg_ros.messages.odometry import PoseQueue
from geoseg_ros.messages.pairing import Pair
from geoseg_ros.nodes import drawing
from geoseg_ros.nodes.camera_node import CameraNode
from geoseg_ros.nodes.runtime import latched, run_node
from geoseg_ros.parking.tracker import ParkingTracker, warm_up

DRAWING_PERIOD = 0.2  # seconds
DRAWN_SLOTS = 100


class ParkingNode(CameraNode):
    def __init__(self) -> None:
        super().__init__("parking_node", needs=("segmentation/labels", "odom"))
        warm_up()
        self._poses: PoseQueue[Pair] = PoseQueue()
        self._stamp, self._pose = 0, Pose()
        self._slot_markers = drawing.SlotMarkers()
        self._free, self._parked = (
            self.output(UInt32, f"parking/{kind}_count", latched()) for kind in ("free", "parked")
        )
        self._slots, self._sections = (self.output(MarkerArray, f"parking/{name}") for name in ("slots", "sections"))
        self._free_poses, self._grid = (
            self.output(PoseArray, "parking/free_poses"),
            self.output(OccupancyGrid, "parking/grid"),
        )
        self._reset()
        self.create_service(Trigger, "parking/reset", self._on_reset)
        self.create_timer(DRAWING_PERIOD, self._draw)
        self.listen("segmentation/labels", "segmentation/camera_info", {"segmentation/depth": Image})
        self.subscribe(
            Odometry, "odom", self._on_odometry, QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
        )

    def on_pair(self, pair: Pair) -> None:
        self._poses.add(stamp_of(pair.picture), pair)
        self._advance()

    def _on_odometry(self, message: Message) -> None:
        if self._poses.add_odometry(message):
            self.get_logger().warning("time went back: starting a fresh drive")
            self._reset()
        self._advance()

    def _advance(self) -> None:
        for pair, pose in self._poses.posed():
            with self.timed_frame():
                self._tracker.update(view_of(pair, self.calibration), pose)
                self._stamp, self._pose = stamp_of(pair.picture), pose
                self._publish_counts()
        if self._poses.unposed:
            self.health.problem("pose", "frames are dropped: no odometry surrounds their stamps")
            self._poses.unposed = 0

    def _on_reset(self, _: Message, response: Message) -> Message:
        response.success = True
        response.message = f"was {self._tracker.free_count} free, {self._tracker.parked_count} parked"
        self._reset()
        return response

    def _reset(self) -> None:
        self._tracker = ParkingTracker(self.config)
        self._publish_counts()

    def _publish_counts(self) -> None:
        self._free.send({"data": self._tracker.free_count})
        self._parked.send({"data": self._tracker.parked_count})

    def _draw(self) -> None:
        tracker, head = self._tracker, fields.header(self._stamp, self._poses.frame_id)
        to_odom = self._poses.stitch.inverse
        slots = [slot._replace(pose=to_odom @ slot.pose) for slot in tracker.closed[-DRAWN_SLOTS:] + tracker.open]
        if self._slots.is_read:
            self._slots.send(self._slot_markers(head, slots))
        if self._free_poses.is_read:
            self._free_poses.send(drawing.free_poses(head, slots))
        if self._sections.is_read:
            self._sections.send(drawing.section_markers(head, tracker.sections, to_odom, self.config.section_width))
        if self._grid.is_read:
            self._grid.send(drawing.occupancy(head, tracker.grid, self._pose, to_odom))


def main() -> int:
    return run_node(ParkingNode)


if __name__ == "__main__":
    raise SystemExit(main())
