"""Choosing a bag's topics."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass

from geoseg_ros.bags.reader import Bag
from geoseg_ros.errors import AmbiguousError, InputError
from geoseg_ros.messages.calibration import RECTIFIED
from geoseg_ros.messages.images import pixels_of
from geoseg_ros.messages.motion import MOTIONS, ODOMETRY, POSES, TRANSFORMS, TWISTS
from geoseg_ros.messages.transforms import frame_of

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
DISPARITY = "stereo_msgs/msg/DisparityImage"
INFO = "sensor_msgs/msg/CameraInfo"
FIX = "sensor_msgs/msg/NavSatFix"
KINDS = {
    "image": (IMAGE, COMPRESSED),
    "labels": (IMAGE, COMPRESSED),
    "info": (INFO,),
    "depth": (DISPARITY, IMAGE, COMPRESSED),
    "odom": MOTIONS,
    "fix": (FIX,),
}

OUR_OUTPUT = re.compile(
    r"/(segmentation/(labels|grey|depth|camera_info|confidence|overlay|points)|rectified/\w+|stereo_fusion/\w+"
    r"|parking/(\w+_count|slots|places|sections|summary|free_poses|grid|mount_correction))(/\w+)?$"
)
TRANSPORT = re.compile(r"/compressed(Depth)?$")
DERIVED = re.compile(r"disparity|label|mask|confidence", re.IGNORECASE)  # images that are neither picture nor depth
WISHED = re.compile(r"cmd|command|goal|target|setpoint|initial", re.IGNORECASE)  # and not measured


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


def choose(bag: Bag, asked: Topics, want_depth: bool = True, moving: Collection[str] = ()) -> Topics:
    """Fill in the topics that were not asked for by name. `moving` are the transforms' topics that carry us."""
    chooser = _Chooser(bag, asked)
    labels = asked.labels and chooser.best("labels", ())
    image = None if labels else chooser.image()
    if not (picture := labels or image):
        raise InputError("the bag has no camera image: record an Image or CompressedImage topic")
    info = chooser.info(picture)
    depth = chooser.depth(picture, info) if want_depth else None
    return Topics(image, labels, info, depth, chooser.motion(moving), chooser.best("fix", chooser.offered("fix")[:1]))


def is_depth(bag: Bag, topic: str) -> bool:
    """By its name and its pixels: 16 bits can be a grey picture, and a colour camera be named `depth_camera`."""
    if bag.topics[topic] == DISPARITY:
        return True
    if bag.topics[topic] not in KINDS["depth"] or DERIVED.search(topic) or "depth" not in topic.lower():
        return False
    try:
        pixels = pixels_of(bag.first(topic))[0]
    except InputError:  # it is compressedDepth, or its reader will name the fault
        return True
    return pixels.ndim == 2 and pixels.itemsize > 1


class _Chooser:
    def __init__(self, bag: Bag, asked: Topics) -> None:
        self._bag = bag
        self._asked = asked

    def offered(self, role: str) -> list[str]:
        return [topic for topic in self._of_kind(role) if not OUR_OUTPUT.search(topic)]

    def best(self, role: str, candidates: Iterable[str], merit: Callable[[str], object] = lambda _: 0) -> str | None:
        """The topic that was asked for, or else the candidate of most `merit`."""
        if name := getattr(self._asked, role):
            if found := [topic for topic in self._of_kind(role) if topic.lstrip("/") == name.lstrip("/")]:
                return found[0]
            raise InputError(f"the bag has no {role} topic {name}; it has {', '.join(self._of_kind(role)) or 'none'}")
        merits = {topic: merit(topic) for topic in candidates}
        best = [topic for topic in merits if merits[topic] == max(merits.values())]  # type: ignore[type-var]
        if len(best) > 1:
            raise AmbiguousError(role, best)
        return best[0] if best else None

    def image(self) -> str | None:
        def merit(topic: str) -> tuple[bool, ...]:
            forms = self._bag.topics[topic] == IMAGE, topic.endswith("/compressed")
            return "depth" not in topic.lower(), bool(RECTIFIED.search(topic)), *forms, "color" in topic

        return self.best("image", self._pictures(), merit)

    def info(self, picture: str) -> str | None:
        def merit(topic: str) -> tuple[bool, bool, int]:
            return self._frame(topic) in (self._frame(picture), ""), topic == beside, _kinship(topic, picture)

        beside = _beside(picture, "camera_info")
        if OUR_OUTPUT.search(picture) and beside in self._bag.topics:  # our outputs belong together
            return self.best("info", [beside])
        return self.best("info", self.offered("info"), merit)

    def depth(self, picture: str, info: str | None) -> str | None:
        def is_own(topic: str) -> bool:
            if self._frame(topic) and frames:
                return self._frame(topic) in frames
            return all(_kinship(topic, picture) >= _kinship(topic, other) for other in self._pictures())

        def merit(topic: str) -> tuple[int, ...]:
            kind = self._bag.topics[topic]
            name = TRANSPORT.sub("", topic).lower()
            forms = kind == IMAGE, topic.endswith("Depth")
            is_alike = bool(RECTIFIED.search(topic)) == bool(RECTIFIED.search(picture))
            is_registered = "aligned" in topic or "registered" in topic
            return kind == DISPARITY, is_registered, name.count("depth"), is_alike, *forms

        if OUR_OUTPUT.search(picture):
            forms = [_beside(picture, name) for name in ("depth", "disparity")]
            if own := [topic for topic in forms if topic in self._bag.topics]:
                return self.best("depth", own[:1])
        frames = {self._frame(topic) for topic in (picture, info) if topic} - {""}
        depths = (topic for topic in self.offered("depth") if is_depth(self._bag, topic) and is_own(topic))
        return self.best("depth", depths, merit)

    def motion(self, moving: Collection[str]) -> str:
        """Those that name the frame that moves come first, and a speed, which has to be summed, last."""

        def merit(topic: str) -> tuple[int, bool]:
            ranks = dict.fromkeys(TWISTS, 0) | dict.fromkeys(POSES, 1) | {TRANSFORMS: 2, ODOMETRY: 3}
            return ranks[self._bag.topics[topic]], topic.lstrip("/") == "odom"

        def is_ours(topic: str) -> bool:
            kind = self._bag.topics[topic]
            return topic in moving if kind == TRANSFORMS else kind == ODOMETRY or not WISHED.search(topic)

        if not (topic := self.best("odom", filter(is_ours, self.offered("odom")), merit)):
            raise InputError(
                "the bag has no odometry: record an Odometry, a PoseStamped, a TwistStamped, or /tf with the vehicle's "
                "motion"
            )
        return topic

    def _of_kind(self, role: str) -> list[str]:
        return sorted(topic for topic, kind in self._bag.topics.items() if kind in KINDS[role])

    def _pictures(self) -> Iterable[str]:
        return (topic for topic in self.offered("image") if not (DERIVED.search(topic) or is_depth(self._bag, topic)))

    def _frame(self, topic: str) -> str:
        return frame_of(self._bag.first(topic))


def _beside(picture: str, name: str) -> str:
    return re.sub(r"[^/]*$", name, TRANSPORT.sub("", picture), count=1)


def _kinship(one: str, other: str) -> int:
    """How many namespaces two topics share."""
    own, others = (set(TRANSPORT.sub("", topic).split("/")[:-1]) for topic in (one, other))
    return len(own & others)
