"""Parking classes and odometry in, counts and slots out."""

from geometry_msgs.msg import PoseArray
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Bool, Float64MultiArray, UInt32
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from geoseg_ros.config import Config
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, fields, stamp_of
from geoseg_ros.messages.depth import depth_of
from geoseg_ros.messages.images import to_bgr, to_labels
from geoseg_ros.nodes import drawing
from geoseg_ros.nodes.camera_node import CORRECTION, FUSING
from geoseg_ros.nodes.posed_node import PosedNode
from geoseg_ros.nodes.records import Records
from geoseg_ros.nodes.runtime import every, latched
from geoseg_ros.parking.settings import THRESHOLDS
from geoseg_ros.parking.tracker import ParkingTracker, warm_up
from geoseg_ros.segmentation.frame import scaled
from geoseg_ros.steps.capture import Capture
from geoseg_ros.steps.count import Count
from geoseg_ros.steps.watch import Watch
from geoseg_ros.timing.pairing import Pair, Pairer
from geoseg_ros.timing.thinning import Thinning
from geoseg_ros.timing.trajectory import Course
from geoseg_ros.watch import watchman

DRAWING_PERIOD = 0.2  # seconds
DRAWN_SLOTS = 100
PLACES = 2000


class ParkingNode(PosedNode):
    def __init__(self) -> None:
        super().__init__("parking_node", "segmentation/labels", live=(*THRESHOLDS, "max_stamp_offset"))
        warm_up()
        watchman.warm_up()
        self._thinning = Thinning()
        self._watch = Watch(self.config)
        self._greys = Pairer(0.0)  # joins each pair of labels and depth with its picture
        self._from_motion = False
        self._count = Count(self.config)
        self._records = Records(self.get_fully_qualified_name(), self.config.slot_log)
        self._records.resume(self._count.tracker)
        if self._records.is_resuming:
            self.get_logger().warning(f"restarted: going on from {self._counts}")
        self._slot_markers = drawing.SlotMarkers()
        self._free = self.output(UInt32, "parking/free_count", latched())
        self._parked = self.output(UInt32, "parking/parked_count", latched())
        self._slots = self.output(MarkerArray, "parking/slots")
        self._places = self.output(PointCloud2, "parking/places")
        self._sections = self.output(MarkerArray, "parking/sections")
        self._summary = self.output(MarkerArray, "parking/summary")
        self._free_poses = self.output(PoseArray, "parking/free_poses")
        self._grid = self.output(OccupancyGrid, "parking/grid")
        self._correction = self.output(Float64MultiArray, CORRECTION, latched())
        self._correction.send({"data": self.correction.tolist()})  # in place of an earlier node's
        self._report()
        self.create_service(Trigger, "parking/reset", self._on_reset)
        every(self, DRAWING_PERIOD, self._draw)
        self.listen("segmentation/labels", "segmentation/camera_info", {"segmentation/depth": Image})
        self._grey_topic = self.subscribe(Image, "segmentation/grey", self._on_grey).topic_name
        self.subscribe(Bool, FUSING, self._on_fusing, latched())
        self.listen_to_odometry()

    def on_pair(self, pair: Pair) -> None:
        self._greys.add_picture(pair.stamp, pair)
        self._join_greys()

    def on_posed(self, pair: Pair, pose: Pose) -> None:
        if self._records.is_resuming and not self._records.progress.goes_on_at(pair.stamp):
            self.get_logger().warning("the frames do not follow on from before the restart: starting a fresh drive")
            self.follow(Course.RESTARTS)
        pose = self._records.origin @ pose
        self._records.note_frame(self._count.tracker, pair.stamp, pose, self.frame_id)
        if self._thinning.keeps(pair.stamp, pose):
            self._count(self._watch(self._capture(pair, pose)))
        self._report()
        self._report_watch()

    def _capture(self, pair: Pair, pose: Pose) -> Capture:
        _, labelled, grey = pair
        labels = to_labels(labelled.picture)
        depth = depth_of(labelled.depth, labels.shape)
        image = None if grey is None else scaled(to_bgr(grey), labels.shape)
        camera = self.calibration.camera(labels.shape)
        return Capture(pair.stamp, camera, image, depth, labels, pose=pose, from_motion=self._from_motion)

    def reconfigure(self, config: Config) -> None:
        super().reconfigure(config)
        self._count.tracker.retune(config)
        self._report()

    def follow(self, course: Course) -> None:
        ended = self._count.tracker
        self._thinning = Thinning()
        self._watch.follow(course)
        self._count.follow(course)
        self._write(ended)
        if course is Course.RESTARTS:
            self._records.start_drive()
        self._report()

    def finish(self) -> None:
        self.follow(Course.BREAKS)  # which closes the open slots
        self.get_logger().info(f"the drive ends with {self._counts}")
        self._records.close()
        if problem := self._records.problems.get("slot_log"):
            self.get_logger().error(problem)

    @property
    def _counts(self) -> str:
        return f"{self._count.tracker.free_count} free, {self._count.tracker.parked_count} parked"

    def _on_fusing(self, message: Message) -> None:
        self._from_motion = message.data

    def _on_grey(self, message: Message) -> None:
        self._greys.add_depth(stamp_of(message), message)
        self._join_greys()

    def _join_greys(self) -> None:
        for pair in self._greys.pairs(self.count_publishers(self._grey_topic) > 0):
            super().on_pair(pair)

    def _report_watch(self) -> None:
        watch = self._watch.watchman
        for fault in watch.log.active:
            (self.health.fail if fault.kind.blinds else self.health.problem)(fault.kind.name, str(fault))
        self.health.totals["kerb not surveyed (m)"] = round(watch.log.unsurveyed)
        if (watch.correction != self.correction).any():
            self.correction = watch.correction
            self._correction.send({"data": self.correction.tolist()})

    def _on_reset(self, _: Message, response: Message) -> Message:
        response.success = True
        response.message = f"was {self._counts}"
        self.follow(Course.RESTARTS)
        return response

    def _report(self) -> None:
        tracker = self._count.tracker
        self._free.send({"data": tracker.free_count})
        self._parked.send({"data": tracker.parked_count})
        self._write(tracker)

    def _write(self, tracker: ParkingTracker) -> None:
        self._records.write(tracker, self.gate.trajectory.stitch)
        for name, problem in self._records.problems.items():
            self.health.problem(name, problem)

    def _draw(self) -> None:
        tracker, progress = self._count.tracker, self._records.progress
        self._write(tracker)  # also while no frames come
        head = fields.header(progress.stamp, progress.frame_id or self.frame_id)
        to_odom = (self._records.origin @ self.gate.trajectory.stitch).inverse
        if self._places.is_read:
            self._places.send(drawing.places(head, tracker.latest(PLACES), to_odom))
        if self._slots.is_read or self._free_poses.is_read:
            recent = tracker.latest(DRAWN_SLOTS)
            recent = [slot._replace(pose=to_odom @ slot.pose) for slot in recent]
            if self._slots.is_read:
                self._slots.send(self._slot_markers(head, recent))
            if self._free_poses.is_read:
                self._free_poses.send(drawing.free_poses(head, list(filter(tracker.counts, recent))))
        if self._sections.is_read:
            self._sections.send(drawing.section_markers(head, tracker.sections, to_odom, self.config.section_width))
        if self._grid.is_read:
            self._grid.send(drawing.occupancy(head, tracker.grid, progress.pose, to_odom))
        if self._summary.is_read:
            self._summary.send(drawing.summary(head, self._counts, to_odom @ progress.pose))
