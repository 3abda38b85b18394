"""What the nodes share: parameters, a camera's calibration, pairing, and surviving bad messages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.messages import Message
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.fields import Fields
from geoseg_ros.messages.pairing import Pair, Pairer
from geoseg_ros.nodes.health import Health
from geoseg_ros.nodes.runtime import filled, latched, message_type

QUEUE = 5  # frames; when a node falls behind, the oldest are dropped
_OVERRIDABLE = QoSOverridingOptions.with_default_policies()


class CameraNode(Node):
    """A subclass loads and compiles its stage, then calls `listen`, and is given pairs in `on_pair`."""

    def __init__(self, name: str, needs: tuple[str, ...]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.config = self._declare_config()
        self.health = Health(self, needs)
        self.calibration, self._pairer = Calibration(self.config), Pairer(self.config.max_stamp_offset)
        self._depth_topics: list[str] = []

    def on_pair(self, pair: Pair) -> None:
        raise NotImplementedError

    def listen(self, picture: str, info: str, depths: dict[str, Any]) -> None:
        self.subscribe(CameraInfo, info, self.calibration.add_info)
        self._info_search = self.create_timer(0.25, lambda: self._look_for_latched(info))
        if self.calibration.given_mount is None:
            if transforms := message_type("tf2_msgs/msg/TFMessage"):
                self.subscribe(transforms, "/tf_static", self.calibration.add_transforms, latched(100))
            else:
                self.get_logger().warning("tf2_msgs is not installed: set camera_position and camera_orientation")
        if self.config.depth_source != "none":
            self._depth_topics = [
                self.subscribe(kind, name, self._add_depth).topic_name for name, kind in depths.items()
            ]

        def add_raw(message: Message) -> None:
            self.destroy_subscription(compressed)  # spares the driver from compressing for us
            self._add_picture(message)

        raw = self.subscribe(Image, picture, add_raw)
        compressed = self.subscribe(CompressedImage, f"{raw.topic_name}/compressed", self._add_picture, label=picture)
        self.get_logger().info(f"ready, listening to {raw.topic_name}")

    def subscribe(
        self, kind: Any, topic: str, handle: Callable[[Message], None], qos: QoSProfile | None = None, label: str = ""
    ) -> Any:
        """Best effort by default, since that hears every publisher."""

        def receive(message: Message) -> None:
            self.health.received[label or topic] += 1
            with self.surviving(topic):
                handle(message)

        qos = qos or QoSProfile(depth=QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
        return self.create_subscription(kind, topic, receive, qos, qos_overriding_options=_OVERRIDABLE)

    def output(self, kind: Any, topic: str, qos: QoSProfile | int = QUEUE) -> "Output":
        return Output(self.create_publisher(kind, topic, qos, qos_overriding_options=_OVERRIDABLE))

    @contextmanager
    def surviving(self, subject: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.health.problem(subject, str(error))

    @contextmanager
    def timed_frame(self) -> Iterator[None]:
        start = time.perf_counter()
        with self.surviving("frame"):
            yield
            self.health.milliseconds.append(1000 * (time.perf_counter() - start))

    def _look_for_latched(self, info: str) -> None:
        """A CameraInfo that was sent once needs a subscription that other publishers would not match."""
        offers = self.get_publishers_info_by_topic(self.resolve_topic_name(info))
        if any(offer.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
            self.create_subscription(CameraInfo, info, self.calibration.add_info, latched())
            self._info_search.cancel()
        elif self.calibration.info is not None:
            self._info_search.cancel()

    def _add_picture(self, message: Message) -> None:
        self._pairer.add_picture(message)
        self._hand_over()

    def _add_depth(self, message: Message) -> None:
        self._pairer.add_depth(message)
        self._hand_over()

    def _hand_over(self) -> None:
        promised = self.config.depth_source != "auto"
        expect_depth = any(promised or self.count_publishers(topic) for topic in self._depth_topics)
        for pair in self._pairer.pairs(expect_depth):
            if expect_depth and pair.depth is None:
                self.health.problem("depth", f"going on without depth: {self._pairer.problem}")
            self.on_pair(pair)

    def _declare_config(self) -> Config:
        given = {name: parameter.value for name, parameter in self.get_parameters_by_prefix("").items()}
        config = Config.of({name: value for name, value in given.items() if value is not None}, "parameters")
        for name, value in config:
            about = ParameterDescriptor(
                description=Config.model_fields[name].description, dynamic_typing=True, read_only=True
            )
            if name in given:
                self.undeclare_parameter(name)
            self.declare_parameter(
                name, list(value) if isinstance(value, tuple) else value, about, ignore_override=True
            )
        return config


class Output:
    def __init__(self, publisher: Any) -> None:
        self._publisher = publisher

    @property
    def is_read(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def send(self, fields: Fields) -> None:
        self._publisher.publish(filled(self._publisher.msg_type(), fields))
