"""What a node says about itself on `/diagnostics` and in its log."""

import statistics
import time
from collections import Counter

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

PERIOD = 1.0  # seconds
REPEAT = 10.0  # seconds before the log repeats a problem
BUDGET = 38.0  # milliseconds a frame: the paper's


class Health:
    def __init__(self, node: Node, needs: tuple[str, ...]) -> None:
        """`needs` are the inputs without which the node does nothing."""
        self._node, self._needs = node, needs
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.received: Counter[str] = Counter()
        self.milliseconds: list[float] = []
        self._problems: dict[str, str] = {}
        self._logged: dict[str, float] = {}
        self._since = time.monotonic()
        node.create_timer(PERIOD, self._report)

    def problem(self, subject: str, text: str) -> None:
        self._problems[subject] = text
        if time.monotonic() > self._logged.get(subject, 0.0):
            self._logged[subject] = time.monotonic() + REPEAT
            self._node.get_logger().warning(text)

    def _report(self) -> None:
        seconds, self._since = time.monotonic() - self._since, time.monotonic()
        values = {f"{topic} (Hz)": count / seconds for topic, count in self.received.items()}
        values["frames processed (Hz)"] = len(self.milliseconds) / seconds
        if self.milliseconds:
            values["median time a frame (ms)"] = typical = statistics.median(self.milliseconds)
            if typical > BUDGET:
                self.problem("speed", f"a frame takes {typical:.0f} ms, over the budget of {BUDGET:.0f} ms")
        starved = [
            f"nothing arrives on {self._node.resolve_topic_name(t)}" for t in self._needs if not self.received[t]
        ]
        problems = [*starved, *self._problems.values()]
        status = DiagnosticStatus(
            name=self._node.get_fully_qualified_name(),
            hardware_id="geoseg_ros",
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            message="; ".join(problems) or "running",
            values=[KeyValue(key=key, value=f"{value:.1f}") for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        self.received, self.milliseconds, self._problems = Counter(), [], {}
