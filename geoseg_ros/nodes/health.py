"""What a node says about itself on `/diagnostics` and in its log."""

import statistics
import time
from collections import Counter, defaultdict

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import QoSCompatibility, ReliabilityPolicy, qos_check_compatible

from geoseg_ros.nodes.runtime import every
from geoseg_ros.timing.cadence import LOSS_CURE, Cadence

PERIOD = 1.0  # seconds
REPEAT = 10.0  # seconds before the log repeats a problem
BUDGET = 38.0  # milliseconds a frame: the paper's
LATENCY = "time a frame (ms)"


class Health:
    def __init__(self, node: Node, needs: tuple[str, ...]) -> None:
        """`needs` are the inputs without which the node does nothing."""
        self._node = node
        self._needs = needs
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.received: Counter[str] = Counter()  # since the last report, as are the readings
        self.readings: defaultdict[str, list[float]] = defaultdict(list)
        self.totals: Counter[str] = Counter({"frames dropped": 0, "messages refused": 0})
        self.frames = Cadence()  # of the pictures that reach us
        self._problems: dict[str, str] = {}
        self._level = DiagnosticStatus.WARN  # of the problems
        self._logged: dict[str, float] = {}
        self._since = time.monotonic()
        self._missing = 0
        every(node, PERIOD, self._report)

    def problem(self, subject: str, text: str) -> None:
        self._problems[subject] = text
        if time.monotonic() > self._logged.get(subject, 0.0):
            self._logged[subject] = time.monotonic() + REPEAT
            self._node.get_logger().warning(text)

    def fail(self, subject: str, text: str) -> None:
        """A problem under which the node gives no results."""
        self.problem(subject, text)
        self._level = DiagnosticStatus.ERROR

    def refuse(self, subject: str, why: str) -> None:
        self.totals["messages refused"] += 1
        self.problem(subject, why)

    def _report(self) -> None:
        values = self._values()
        starved = [topic for topic in self._needs if not self.received[topic]]
        self._check_qos()
        problems = [*map(self._starvation, starved), *self._problems.values()]
        status = DiagnosticStatus(
            name=self._node.get_fully_qualified_name(),
            hardware_id="geoseg_ros",
            level=self._level if problems else DiagnosticStatus.OK,
            message="; ".join(problems) or "running",
            values=[KeyValue(key=key, value=str(round(value, 1))) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        self.received = Counter()
        self.readings = defaultdict(list)
        self._problems = {}
        self._level = DiagnosticStatus.WARN

    def _values(self) -> dict[str, float]:
        seconds = time.monotonic() - self._since
        self._since = time.monotonic()
        missing = self.frames.missing - self._missing
        self._missing = self.frames.missing
        self.totals["frames dropped"] += missing
        latencies = self.readings[LATENCY]
        if missing > max(2, 0.1 * len(latencies)):
            busy = sum(latencies) > 800 * seconds
            cure = "this node is too slow for the camera's rate" if busy else f"if they are large, {LOSS_CURE}"
            self.problem("drops", f"{missing} frames were dropped: {cure}")
        if latencies and (typical := statistics.median(latencies)) > BUDGET:
            self.problem("speed", f"a frame takes {typical:.0f} ms, over the budget of {BUDGET:.0f} ms")
        values = {f"{topic} (Hz)": count / seconds for topic, count in self.received.items()}
        values["frames processed (Hz)"] = len(latencies) / seconds
        values |= {f"median {name}": statistics.median(each) for name, each in self.readings.items() if each}
        values |= {f"longest {LATENCY}": max(latencies), "budget (ms)": BUDGET} if latencies else {}
        return values | self.totals

    def _starvation(self, topic: str) -> str:
        name = self._node.resolve_topic_name(topic)
        offered = self._node.count_publishers(name) or self._node.count_publishers(f"{name}/compressed")
        return f"nothing arrives on {name}" + ", which nobody publishes" * (not offered)

    def _check_qos(self) -> None:
        """A subscription that was made reliable hears nothing from a best-effort publisher."""
        for subscription in self._node.subscriptions:
            name = subscription.topic_name
            offers = (
                []
                if subscription.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
                else self._node.get_publishers_info_by_topic(name)
            )
            verdicts = [qos_check_compatible(offer.qos_profile, subscription.qos_profile) for offer in offers]
            if verdicts and all(verdict == QoSCompatibility.ERROR for verdict, _ in verdicts):
                cure = f"set qos_overrides.{name}.subscription to match it, as with reliability: best_effort"
                self.problem(name, f"the QoS of {name} does not match its publisher's ({verdicts[0][1]}): {cure}")
