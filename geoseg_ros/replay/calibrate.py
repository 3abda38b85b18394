"""A bag through the pipeline a few times, each time under a better mount."""

from typing import Any, NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.bags.inputs import Inputs
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Vector
from geoseg_ros.replay.grid import Clearest
from geoseg_ros.replay.run import Replay
from geoseg_ros.steps.capture import Capture
from geoseg_ros.timing import SECOND
from geoseg_ros.watch import clock
from geoseg_ros.watch.clock import Offset
from geoseg_ros.watch.mount import LONG_ODOMETRY, SLIGHT, difference
from geoseg_ros.watch.reading import corrected
from geoseg_ros.watch.sight import Sight
from geoseg_ros.watch.surveyor import Surveyor

SEARCHED = 30.0  # metres on which the direction of view is sought
ROUGH = 60.0  # metres of the passes that settle the mount
RETIMED = 0.015  # seconds of change for which a pass is repeated: the tracks lean towards the odometry
SHORTEST = 10.0  # metres over which the pictures must move with the odometry
FLANK = 0.6  # metres from the vehicle's middle, beyond which a camera is on one side of it
VALUES = ("yaw", "pitch", "roll", "height")
UNITS = ("degrees", "degrees", "degrees", "m")
UNSURE = np.array([4.0, 4.0, 4.0, 0.2])  # a deviation above which the drive does not show a value


class Calibrated(NamedTuple):
    given: Camera  # the optical frame's mount, as parameters or /tf_static give it
    found: Camera
    deviations: Array  # of `VALUES`
    offset: Offset | None  # None if the drive does not show it
    depth_scale: float | None  # the depth's metres in one of the odometry's, if there is depth
    metres: float
    picture: Array  # with a metre grid on the ground as it was found

    @property
    def shows_angles(self) -> bool:
        return bool((self.deviations < UNSURE)[:3].all())

    def prefers(self, other: Camera) -> bool:
        """Whether what was found is three deviations nearer to `other` than to the given mount."""
        given, rival = (difference(camera, self.found)[:3] / self.deviations[:3] for camera in (self.given, other))
        return bool(given @ given - rival @ rival > 3**2)

    def lines(self) -> list[str]:
        lines = []
        for name, unit, given, found, deviation, unsure in zip(
            VALUES, UNITS, _values(self.given), _values(self.found), self.deviations, UNSURE
        ):
            if deviation < unsure:
                lines.append(f"{name}: {found:.2f} +- {deviation:.2f} {unit} (was {given:.2f})")
            else:
                lines.append(f"{name}: this drive does not show it; left at {found:.2f} {unit}")
        higher = self.found.position[2] / self.given.position[2] - 1
        if self.depth_scale is None and higher > SLIGHT:
            lines.append(f"scale: if the given height was measured, keep it: then the odometry is {higher:.0%} long")
        if self.depth_scale and abs(self.depth_scale - 1) > LONG_ODOMETRY:
            lines.append(f"scale: 1 m of odometry is {self.depth_scale:.2f} m of depth, so one of the two is wrong")
        if self.offset is None:
            return [*lines, "time offset: this drive does not show it; speed up, brake and turn some more"]
        return [*lines, f"time offset: {1000 * self.offset.seconds:+.0f} +- {1000 * self.offset.deviation:.0f} ms"]


def guessed_angles(position: Vector) -> Vector:
    """A start for a camera of which only the place is known."""
    return (-90.0 if position[1] < -FLANK else 90.0 if position[1] > FLANK else 0.0), 15.0, 0.0


def mount_parameters(camera: Camera) -> dict[str, Any]:
    return {
        "camera_position": tuple(round(value, 3) for value in camera.position),
        "camera_orientation": tuple(round(value, 6) for value in camera.orientation),
    }


def calibrate(bag: Bag, config: Config, topics: Topics, metres: float) -> Calibrated:
    """From the first so many `metres`. The labels and a raw camera's view depend on the mount, hence the passes."""
    config = config.model_copy(update={"camera_watch": False})
    first = _Pass(bag, config, topics, SEARCHED)
    mount = corrected(first.mount, first.surveyor.search())
    if mount.looks_sideways and mount.position[1] * np.sign(mount.heading) < -FLANK:
        raise InputError(
            f"the picture moves as that of a camera that looks to the {mount.side}, but camera_position is on the "
            "other side (y is to the left): if it is right, the picture is mirrored, or the odometry runs backwards"
        )
    for way in 2 * [min(ROUGH, metres)] + 3 * [metres]:
        config = config.model_copy(update=mount_parameters(mount) | {"camera_angles": None})
        latest = _Pass(bag, config, topics, way)
        if (moved := sum(leg.metres for leg in latest.surveyor.legs)) < max(SHORTEST, latest.surveyor.driven / 5):
            raise InputError(
                f"the pictures move with the odometry for only {moved:.0f} of {latest.surveyor.driven:.0f} m: "
                "record a drive by daylight, past things to see, at 10 Hz or more"
            )
        findings = latest.surveyor.findings()
        mount = corrected(mount, findings.correction)
        offset = Offset(config.time_offset + findings.offset.seconds, findings.offset.deviation)
        is_timed = offset.deviation < clock.UNSURE
        if is_timed:
            config = config.model_copy(update={"time_offset": offset.seconds})
        if way == metres > ROUGH and (not is_timed or abs(findings.offset.seconds) < RETIMED):
            break
    return Calibrated(
        first.mount,
        mount,
        findings.deviations,
        offset if is_timed else None,
        findings.depth_scale,
        findings.metres,
        latest.clearest.with_grid(findings.correction),
    )


def _values(camera: Camera) -> list[float]:
    return [*camera.angles, camera.position[2]]


class _Pass:
    def __init__(self, bag: Bag, config: Config, topics: Topics, metres: float) -> None:
        inputs = Inputs(bag, config, topics)
        if inputs.topics.labels:
            raise InputError("the mount is found from an image topic, not from --labels-topic")
        if inputs.from_motion:  # such depth would only repeat the mount's errors
            config = config.model_copy(update={"depth_source": "none"})
        self.mount = inputs.lens.camera if inputs.lens else inputs.camera.turned(inputs.calibration.rectification)
        self.surveyor = Surveyor()
        self.clearest = Clearest()
        Replay(bag, config, topics).run(self._add, stop=lambda: self.surveyor.driven >= metres)
        if self.surveyor.driven < SHORTEST:
            raise InputError(
                f"the pictures cover {self.surveyor.driven:.0f} m of driving, and {SHORTEST:.0f} are needed"
            )

    def _add(self, capture: Capture) -> None:
        assert capture.image is not None
        labels, depth, camera = capture.view[:3]
        self.surveyor.add(Sight(capture.stamp / SECOND, capture.image, labels, depth), camera, capture.pose)
        self.clearest(capture)
