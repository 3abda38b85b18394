"""Parking classes and odometry in, counts and slots out."""

from geometry_msgs.msg import PoseArray
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image
from std_msgs.msg import UInt32
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, fields, stamp_of
from geoseg_ros.messages.frames import view_of
from geoseg_ros.messages.pairing import Pair
from geoseg_ros.nodes import drawing
from geoseg_ros.nodes.posed_node import PosedNode
from geoseg_ros.nodes.runtime import latched, run_node
from geoseg_ros.parking.tracker import ParkingTracker, warm_up

DRAWING_PERIOD = 0.2  # seconds
DRAWN_SLOTS = 100


class ParkingNode(PosedNode):
    def __init__(self) -> None:
        super().__init__("parking_node", "segmentation/labels")
        warm_up()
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
        self.reset()
        self.create_service(Trigger, "parking/reset", self._on_reset)
        self.create_timer(DRAWING_PERIOD, self._draw)
        self.listen("segmentation/labels", "segmentation/camera_info", {"segmentation/depth": Image})
        self.listen_to_odometry()

    def on_posed(self, pair: Pair, pose: Pose) -> None:
        self._tracker.update(view_of(pair, self.calibration), pose)
        self._stamp, self._pose = stamp_of(pair.picture), pose
        self._publish_counts()

    def _on_reset(self, _: Message, response: Message) -> Message:
        response.success = True
        response.message = f"was {self._tracker.free_count} free, {self._tracker.parked_count} parked"
        self.reset()
        return response

    def reset(self) -> None:
        self._tracker = ParkingTracker(self.config)
        self._publish_counts()

    def _publish_counts(self) -> None:
        self._free.send({"data": self._tracker.free_count})
        self._parked.send({"data": self._tracker.parked_count})

    def _draw(self) -> None:
        tracker, head = self._tracker, fields.header(self._stamp, self.poses.frame_id)
        to_odom = self.poses.stitch.inverse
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
