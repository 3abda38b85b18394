"""The two nodes on an endless simulated street at 30 Hz, over DDS on this machine: latency, load, and a soak."""

import argparse
import heapq
import json
import os
import struct
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rclpy
from std_msgs.msg import UInt32

from geoseg_ros.bags.topics import DISPARITY, IMAGE, INFO
from geoseg_ros.bags.writer import build, typestore
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields
from geoseg_ros.messages.fields import Fields
from geoseg_ros.messages.motion import ODOMETRY
from geoseg_ros.nodes import rig
from geoseg_ros.nodes.runtime import executor_of, message_type, ros_session
from geoseg_ros.simulation.drive import BASELINE, Conditions, Drive
from geoseg_ros.simulation.export import EPOCH, FRAME
from geoseg_ros.simulation.street import Street
from geoseg_ros.timing import SECOND

RATE, SEED = 30, 77
KINDS = {"camera/camera_info": INFO, "camera/image_rect": IMAGE, "camera/disparity": DISPARITY, "odom": ODOMETRY}
Sent = tuple[str, int, Fields]  # topic, stamp, and the fields besides the header


class Lap:
    """A street that starts and ends with no parking, so that it can be laid end to end."""

    def __init__(self, seed: int) -> None:
        street = Street(np.random.default_rng(seed)).no_parking(12).mixed(110).move_out(0)
        street.no_parking(street.course[-1][0] - street.length)  # until we are back in the lane that we started in
        self.drive = Drive(street, Conditions(seed=seed, rate=RATE, dropped=0), [(street.length + 8, 8.5, 0)])
        self._shots = [(self.drive.shot(t), self.drive.reckoned(t)) for t in self.drive.frame_times]
        self._step = self._shots[-1][1] @ Pose(8.5 / RATE) @ self._shots[0][1].inverse
        self.spaces: list[tuple[Pose, dict[str, Any]]] = []  # of the laps so far
        self._maybe_free: list[tuple[Pose, dict[str, Any]]] = []
        self.vehicles = 0

    def frames(self) -> Iterator[dict[str, Fields]]:
        camera, origin, truth, head = self.drive.camera, Pose(), self.drive.truth(), fields.header(0, FRAME)
        while True:
            for kind, places in (("free", self.spaces), ("maybe_free", self._maybe_free)):
                places.extend((origin @ Pose(free["x"], free["y"], free["yaw"]), free) for free in truth[kind])
            self.vehicles += truth["parked_count"]
            for shot, pose in self._shots:
                yield {
                    "camera/camera_info": fields.camera_info(head, camera, self.drive.shape, np.eye(3)),
                    "camera/image_rect": fields.image(head, shot.image, "bgr8"),
                    "camera/disparity": fields.disparity(head, shot.disparity, camera.fx, BASELINE),
                    "odom": {"header": fields.header(0, "odom"), "pose": {"pose": fields.pose(origin @ pose)}},
                }
            origin = origin @ self._step

    def holds(self, slot: dict[str, Any]) -> bool:
        """Whether a free slot lies within a true stretch, and claims no more spaces than that may have."""
        room = 0
        for pose, free in self.spaces + self._maybe_free:
            at = pose.inverse @ Pose(slot["x"], slot["y"])
            if abs(at.x) + slot["length"] / 2 < free["length"] / 2 + 0.6 and abs(at.y) < 1.5:
                room += free["capacity"]
        return bool(slot["capacity"] <= room)


class Faults:
    """Drops, delays, repeats and spoils messages, stops whole streams for seconds, and makes the clock jump."""

    def __init__(self, seed: int) -> None:
        self._rng, self._order = np.random.default_rng(seed), count()
        self._held: list[tuple[int, int, Sent]] = []
        self._silent_until = dict.fromkeys(KINDS, 0)
        self._shift = 0

    def __call__(self, index: int, messages: list[Sent]) -> Iterator[Sent]:
        rng = self._rng
        if rng.random() < 1 / (120 * RATE):
            self._shift += round(rng.choice([-300, -3, 3, 3600]) * SECOND)
        for topic, stamp, message in messages:
            stamp += self._shift + (rng.random() < 0.001) * round(
                rng.choice([-1e6, -4, 0.2, 0.5, 0.9, 4, 1e6]) * SECOND
            )
            if rng.random() < 1 / (90 * RATE):
                self._silent_until[topic] = index + round(rng.uniform(0.3, 4) * RATE)
            sent = topic, stamp, message | (self._spoiled(topic, message) if rng.random() < 0.01 else {})
            for _ in range(rng.choice(3, p=[0.03, 0.95, 0.02]) * (index >= self._silent_until[topic])):
                late = int(rng.integers(1, 12)) if rng.random() < 0.03 else 0
                heapq.heappush(self._held, (index + late, next(self._order), sent))
        while self._held and self._held[0][0] <= index:
            yield heapq.heappop(self._held)[2]

    def _spoiled(self, topic: str, message: Fields) -> Fields:
        nan = float("nan")
        ways: dict[str, list[Fields]] = {
            "camera/camera_info": [{"k": np.zeros(9), "p": np.zeros(12)}, {"p": np.full(12, nan)}, {"width": 7}],
            "camera/image_rect": [{"data": [1, 2]}, {"encoding": "?"}, {"width": 2**31}, {"height": 1}, {"step": 0}],
            "camera/disparity": [{"t": 0.0}, {"f": nan}, {"image": {}}, {"min_disparity": nan}],
            "odom": [{"pose": {}}, {"pose": {"pose": fields.pose(Pose(nan))}}],
        }
        return ways[topic][self._rng.integers(len(ways[topic]))]


class Usage(NamedTuple):
    seconds: float  # of a processor
    megabytes: float

    @classmethod
    def of(cls, pid: int) -> "Usage":
        stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks, pages = int(stat[11]) + int(stat[12]), int(stat[21])
        return cls(ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6)


class Run:
    """A frame's latency is from the moment that its last input is sent to the arrival of its counts."""

    def __init__(self, stack: ExitStack, log: Path, seed: int) -> None:
        self.lap, self._stack = Lap(seed), stack
        camera, node = self.lap.drive.camera, rclpy.create_node("sensors")
        self._parameters = {
            "camera_position": camera.position,
            "camera_orientation": camera.orientation,
            "slot_log": log,
        }
        self._outlets = {topic: node.create_publisher(message_type(kind), topic, 10) for topic, kind in KINDS.items()}
        self.sent: list[float] = []
        self.answered: list[float] = []
        node.create_subscription(UInt32, "parking/parked_count", lambda _: self.answered.append(time.monotonic()), 100)
        self._executor, self._frames = executor_of(node), enumerate(self.lap.frames())
        self.nodes = {name: self.start(name) for name in rig.NODES}

    def start(self, name: str) -> Any:
        return self._stack.enter_context(rig.node_process(name, self._parameters))

    def drive(self, seconds: float, faults: Faults | None = None, pace: float = 1) -> None:
        begun = time.monotonic()
        for tick, (index, frame) in zip(range(1, round(seconds * RATE) + 1), self._frames):
            messages = [(topic, EPOCH + index * SECOND // RATE, message) for topic, message in frame.items()]
            for topic, data in [
                (each[0], _serialised(*each)) for each in (faults(index, messages) if faults else messages)
            ]:
                self._outlets[topic].publish(data)
            self.sent.append(time.monotonic())
            self.wait(begun + tick / RATE / pace - time.monotonic())

    def wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def usage(self) -> Any:
        return np.array([Usage.of(node.pid) for node in self.nodes.values()])


def _serialised(topic: str, stamp: int, message: Fields) -> bytes:
    data = bytearray(typestore().serialize_cdr(build(KINDS[topic], message), KINDS[topic]))
    struct.pack_into("<iI", data, 4, *divmod(stamp, SECOND))
    return bytes(data)


def timed(run: Run, minutes: float) -> dict[str, Any]:
    started = time.monotonic()
    while len(run.answered) < 2:  # the first count is the 0 that it starts with
        run.drive(1 / RATE)
    start_up = time.monotonic() - started
    run.drive(2)
    run.wait(0.3)
    run.sent, run.answered, before = [], [], run.usage()
    run.drive(60 * minutes)
    after = run.usage()
    run.wait(0.3)
    dropped, latest = len(run.sent) - len(run.answered), np.searchsorted(run.sent, run.answered) - 1
    latencies = 1000 * (run.answered - np.array(run.sent)[latest if dropped else slice(None)])
    run.wait(5)
    return {
        "latencies": latencies,
        "dropped": dropped,
        "start_up": start_up,
        "cores": (after - before)[:, 0] / (60 * minutes),
        "idle_cores": (run.usage() - after)[:, 0] / 5.3,
        "megabytes": after[:, 1],
    }


def soaked(run: Run, minutes: float, pace: float, faults: Faults) -> None:
    for sixth in range(6):
        if sixth in (1, 3):
            run.nodes["segmentation_node"].kill()
            run.drive(3, faults, pace)
            run.nodes["segmentation_node"] = run.start("segmentation_node")
        run.drive(10 * minutes, faults, pace)
        alive = [node.poll() is None for node in run.nodes.values()]
        print(f"minute {minutes * (sixth + 1) / 6:.1f}: MB {run.usage()[:, 1].round()}, alive {alive}", flush=True)


def measure(minutes: float, soak_pace: float | None = None, seed: int = SEED) -> dict[str, Any]:
    rig.keep_to_this_machine()
    with tempfile.TemporaryDirectory() as folder:
        with ros_session([]), ExitStack() as stack:
            run = Run(stack, log := Path(folder) / "slots.jsonl", seed)
            figures = {} if soak_pace else timed(run, minutes)
            if soak_pace:
                soaked(run, minutes, soak_pace, Faults(seed))
        lines = [json.loads(line) for line in log.read_text().splitlines()]
    last = {(line["drive"], line["id"]): line for line in lines}
    slots = [slot for slot in last.values() if slot["kind"] != "replaced"]
    free = [slot for slot in slots if slot["kind"] == "free"]
    return figures | {
        "spaces": sum(slot["capacity"] for slot in free),
        "true_spaces": sum(place["capacity"] for _, place in run.lap.spaces),
        "false_free": [slot for slot in free if not run.lap.holds(slot)],
        "vehicles": len(slots) - len(free),
        "true_vehicles": run.lap.vehicles,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--pace", type=float, default=1, help="times real time")
    parser.add_argument("--seed", type=int, default=SEED, help="of the street and the faults")
    arguments = parser.parse_args()
    figures = measure(arguments.minutes, arguments.pace, arguments.seed)
    print("simulated, with the last lap counted whole:", json.dumps(figures))
    raise SystemExit(bool(figures["false_free"]))


if __name__ == "__main__":
    main()
