"""Choosing a bag's topics."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass

from geoseg_ros.bags.reader import Bag
from geoseg_ros.errors import InputError

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
DISPARITY = "stereo_msgs/msg/DisparityImage"
INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
FIX = "sensor_msgs/msg/NavSatFix"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

OUR_OUTPUT = re.compile(
    r"/(segmentation/(labels|grey|depth|camera_info|confidence|overlay|points)|rectified/\w+"
    r"|parking/(\w+_count|slots|sections|summary|free_poses|grid|mount_correction))(/\w+)?$"
)
RECTIFIED = re.compile(r"(?<![a-z])rect")  # by name: such topics often still carry distortion coefficients
NOT_A_PICTURE = re.compile(r"depth|disparity|label|mask|confidence", re.IGNORECASE)


@dataclass(frozen=True)
class Topics:
    image: str | None = None
    labels: str | None = None
    info: str | None = None
    depth: str | None = None
    odom: str | None = None
    fix: str | None = None

    @property
    def picture(self) -> str:
        return self.labels or self.image or ""

    def __str__(self) -> str:
        return ", ".join(f"{role} {topic}" for role, topic in asdict(self).items() if topic)


def choose(bag: Bag, asked: Topics, want_depth: bool = True, need_info: bool = True) -> Topics:
    """Fill in the topics that were not asked for by name."""

    def pick(role: str, kinds: tuple[str, ...], *tests: Callable[[str], object], must: int = 0) -> str | None:
        """The first `must` tests rule topics out; the others only break ties."""
        topics = sorted(topic for topic, kind in bag.topics.items() if kind in kinds)
        if name := getattr(asked, role):
            if found := [topic for topic in topics if topic.lstrip("/") == name.lstrip("/")]:
                return found[0]
            raise InputError(f"the bag has no {role} topic {name}; it has {', '.join(topics) or 'none'}")
        topics = [topic for topic in topics if not OUR_OUTPUT.search(topic)]
        for index, test in enumerate(tests):
            passing = list(filter(test, topics))
            topics = passing if passing or index < must else topics
        if len(topics) > 1:
            raise InputError(f"choose the {role} topic with --{role}-topic: {', '.join(topics)}")
        return topics[0] if topics else None

    def frame(topic: str) -> str:
        return bag.first(topic).header.frame_id.lstrip("/")

    def nearest_name(topic: str) -> bool:
        peers = [other for other, kind in bag.topics.items() if kind == bag.topics[topic]]
        shared = {peer: len(set(peer.split("/")) & set(picture.split("/"))) for peer in peers}
        return shared[topic] == max(shared.values())

    labels = asked.labels and pick("labels", (IMAGE, COMPRESSED))
    image = None
    if not labels:
        preferences = (RECTIFIED.search, lambda t: bag.topics[t] == IMAGE, lambda t: "color" in t)
        image = pick("image", (IMAGE, COMPRESSED), lambda t: not NOT_A_PICTURE.search(t), *preferences, must=1)
    if not (picture := labels or image or ""):
        raise InputError("the bag has no camera image: record an Image or CompressedImage topic")
    own_frame = frame(picture)
    beside = picture.rpartition("/")[0]
    if OUR_OUTPUT.search(picture):  # our outputs belong together
        own = {role: f"{beside}/{name}" for role, name in (("info", "camera_info"), ("depth", "depth"))}
        asked = Topics(**asdict(asked) | {r: t for r, t in own.items() if t in bag.topics and not getattr(asked, r)})

    info = pick("info", (INFO,), lambda t: frame(t) == own_frame, nearest_name)
    if need_info and not info:
        raise InputError(
            "the bag has no calibration: record the CameraInfo topic, or set `calibration` for a raw camera"
        )
    odom = pick("odom", (ODOMETRY,), lambda t: t.lstrip("/") == "odom")
    if not odom:
        raise InputError("the bag has no odometry: record a nav_msgs/Odometry topic")

    def is_own_depth(topic: str) -> bool:
        return (bag.topics[topic] == DISPARITY or "depth" in topic.lower()) and frame(topic) in (own_frame, "")

    depth = (
        pick("depth", (DISPARITY, IMAGE), is_own_depth, lambda t: bag.topics[t] == DISPARITY, must=1)
        if want_depth
        else None
    )
    fixes = sorted(topic for topic, kind in bag.topics.items() if kind == FIX)
    return Topics(image, labels, info, depth, odom, pick("fix", (FIX,), lambda t: t == fixes[0]))
