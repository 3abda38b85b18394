"""What the nodes share: parameters, a camera's calibration, pairing, and surviving bad messages."""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node, SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Float64MultiArray

from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.fields import Fields
from geoseg_ros.messages.motion import TRANSFORMS
from geoseg_ros.nodes import parameters
from geoseg_ros.nodes.health import LATENCY, Health
from geoseg_ros.nodes.runtime import every, filled, latched, message_type
from geoseg_ros.timing.pairing import Pair, Pairer

QUEUE = 5  # frames; when a node falls behind, the oldest are dropped
CORRECTION = "parking/mount_correction"
MOTION_QOS = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
TF_SECONDS = 10.0  # for which /tf is read at least
FUSING = "stereo_fusion/running"
_OVERRIDABLE = QoSOverridingOptions.with_default_policies()


class CameraNode(Node):
    """A subclass loads and compiles its step, then calls `listen`, and is given pairs in `on_pair`."""

    def __init__(self, name: str, needs: tuple[str, ...], live: tuple[str, ...]) -> None:
        """`needs` are the inputs without which it does nothing, and `live` the parameters that may change."""
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.config = parameters.declare(self, live, self.reconfigure)
        self.health = Health(self, needs)
        self.calibration = Calibration(self.config)
        self.correction = np.zeros(5)  # of the mount, from the watch in `parking_node`
        self._pairer = Pairer(self.config.max_stamp_offset)
        self.depth_input = ""  # on which depth came last
        self._depth_topics: list[str] = []

    def on_pair(self, pair: Pair) -> None:
        raise NotImplementedError

    def reconfigure(self, config: Config) -> None:
        self.config = config
        self._pairer.max_offset = config.max_stamp_offset

    def finish(self) -> None:
        """Called once, before the process ends."""

    def listen(self, picture: str, info: str, depths: dict[str, Any]) -> None:
        self.subscribe(CameraInfo, info, self.calibration.add_info)
        self._info_search = every(self, 0.25, lambda: self._look_for_latched(info))
        self.calibration.info_topic = self.resolve_topic_name(info)
        self._listen_to_transforms()
        if self.config.depth_source != "none":
            for name, kind in depths.items():
                forms = ("compressedDepth", "compressed") if kind is Image and name.startswith("camera/") else ()
                self._depth_topics += self._subscribe_forms(kind, name, forms, partial(self._add_depth, name))
        topic, _ = self._subscribe_forms(Image, picture, ("compressed",), self._add_picture)
        self.get_logger().info(f"ready, listening to {topic}")

    def on_transforms(self, message: Message) -> None:
        self.calibration.frames.add(message)

    def needs_transforms(self) -> bool:
        """Whether /tf may yet bring something that we lack."""
        calibration = self.calibration
        return calibration.given_mount is None and calibration.frames.pose_of(calibration.frame) is None

    def listen_to_watch(self) -> None:
        def correct(message: Message) -> None:
            if len(message.data) != len(self.correction) or not np.isfinite(message.data).all():
                raise InputError(f"a mount's correction must be {len(self.correction)} finite numbers")
            self.correction = np.array(message.data)

        self.subscribe(Float64MultiArray, CORRECTION, correct, latched())

    def subscribe(
        self, kind: Any, topic: str, handle: Callable[[Message], None], qos: QoSProfile | None = None, label: str = ""
    ) -> Any:
        """Best effort by default, since that hears every publisher."""

        def receive(message: Message) -> None:
            self.health.received[label or topic] += 1
            with self.surviving(topic):
                handle(message)

        qos = qos or QoSProfile(depth=QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
        # `Health` diagnoses QoS. With event callbacks, destroying a subscription can crash the events executor.
        no_events = SubscriptionEventCallbacks(use_default_callbacks=False)
        return self.create_subscription(
            kind, topic, receive, qos, qos_overriding_options=_OVERRIDABLE, event_callbacks=no_events
        )

    def output(self, kind: Any, topic: str, qos: QoSProfile | int = QUEUE) -> "Output":
        return Output(self.create_publisher(kind, topic, qos, qos_overriding_options=_OVERRIDABLE))

    @contextmanager
    def surviving(self, subject: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.health.refuse(subject, str(error))
        except Exception:  # even a fault of ours must not cost the drive's counts
            self.health.refuse(subject, f"a message was skipped, by a fault to report:\n{traceback.format_exc(-3)}")

    @contextmanager
    def timed_frame(self) -> Iterator[None]:
        start = time.perf_counter()
        with self.surviving("frame"):
            yield
            self.health.readings[LATENCY].append(1000 * (time.perf_counter() - start))

    def _subscribe_forms(
        self, kind: Any, topic: str, forms: tuple[str, ...], handle: Callable[[Message], None]
    ) -> list[str]:
        """A topic and its compressed `forms`. One that arrives ends the later ones, to spare the driver the work."""

        def receive(rank: int, message: Message) -> None:
            while len(subscriptions) > rank + 1:
                self.destroy_subscription(subscriptions.pop())
            handle(message)

        subscriptions = [self.subscribe(kind, topic, partial(receive, 0))]
        for rank, form in enumerate(forms, 1):
            name = f"{subscriptions[0].topic_name}/{form}"
            subscriptions.append(self.subscribe(CompressedImage, name, partial(receive, rank), label=topic))
        return [subscription.topic_name for subscription in subscriptions]

    def _listen_to_transforms(self) -> None:
        """/tf is costly to read, so it is left once it has nothing more for us."""

        def leave() -> None:
            if not self.needs_transforms():
                self.destroy_subscription(changing)
                timer.cancel()

        if transforms := message_type(TRANSFORMS):
            self.subscribe(transforms, "/tf_static", self.calibration.frames.add_static, latched(100))
            changing = self.subscribe(transforms, "/tf", self.on_transforms, MOTION_QOS)
            timer = every(self, TF_SECONDS, leave)
        elif self.calibration.given_mount is None:
            self.get_logger().warning("tf2_msgs is not installed: set camera_position and camera_angles")

    def _look_for_latched(self, info: str) -> None:
        """A CameraInfo that was sent once needs a subscription that other publishers would not match."""
        offers = self.get_publishers_info_by_topic(self.resolve_topic_name(info))
        if any(offer.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
            self.create_subscription(CameraInfo, info, self.calibration.add_info, latched())
            self._info_search.cancel()
        elif self.calibration.info is not None:
            self._info_search.cancel()

    def _add_picture(self, message: Message) -> None:
        self.calibration.picture_frame = message.header.frame_id
        self.health.frames.add(stamp_of(message))
        self._pairer.add_picture(stamp_of(message), message)
        self._hand_over()

    def _add_depth(self, topic: str, message: Message) -> None:
        self.depth_input = topic
        self._pairer.add_depth(stamp_of(message), message)
        self._hand_over()

    def _hand_over(self) -> None:
        promised = self.config.depth_source != "auto"
        expect_depth = any(promised or self.count_publishers(topic) for topic in self._depth_topics)
        for pair in self._pairer.pairs(expect_depth):
            if expect_depth and pair.depth is None:
                self.health.problem("depth", f"going on without depth: {self._pairer.problem}")
            self.on_pair(pair)


class Output:
    def __init__(self, publisher: Any) -> None:
        self._publisher = publisher

    @property
    def is_read(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def send(self, fields: Fields) -> None:
        self._publisher.publish(filled(self._publisher.msg_type(), fields))
