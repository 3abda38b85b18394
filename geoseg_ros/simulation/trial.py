"""Scoring simulated kilometres, with no bag in between."""

import numpy as np

from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.rectification import Rectifier, kerb_view
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.parking.view import View
from geoseg_ros.replay.chain import Chain
from geoseg_ros.scoring.truth import Score, Truth, score
from geoseg_ros.segmentation.segmenter import Segmenter
from geoseg_ros.simulation.drive import Drive
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.gate import PoseQueue
from geoseg_ros.timing.trajectory import Course


def track_drive(drive: Drive, config: Config, segmenter: Segmenter | None = None) -> ParkingTracker:
    """From perfect labels, unless there is a segmenter."""
    tracker = ParkingTracker(config.model_copy(update={"side": drive.conditions.side}))
    if drive.is_raw and segmenter is None:
        raise InputError("a raw camera is scored through a model: give --model")
    with_depth = config.depth_source != "none"
    rectify = Rectifier(drive.lens, kerb_view(drive.lens)) if drive.is_raw else None
    camera = rectify.camera if rectify else drive.camera
    chain = Chain(segmenter, with_depth and drive.is_raw) if segmenter else None
    queue: PoseQueue[float] = PoseQueue()
    frames = list(drive.frame_times[::-1])
    for now, pose in zip(drive.times, drive.odometry):
        if queue.add_pose(round(now * SECOND), Pose(*pose)) is Course.BREAKS:
            tracker.interrupt()
        while frames and frames[-1] <= now:
            queue.add(round(frames[-1] * SECOND), frames.pop())
        for time, there in queue.posed():
            shot = drive.shot(time, picture=chain is not None)
            depth = shot.depth if with_depth and not rectify else None
            if chain is None:
                view = View.of(shot.labels, depth, drive.camera)
            else:
                view, _ = chain(rectify(shot.image) if rectify else shot.image, depth, camera, there)
            tracker.update(view, there)
    return tracker


def score_drive(drive: Drive, tracker: ParkingTracker) -> dict[str, Score]:
    """Kilometres are those of the street: reversing adds none."""
    truth, side = Truth(**drive.truth()), drive.conditions.side
    scores = score(tracker.slots, truth, np.array(drive.odometry[:, :2]), side, tracker.settings.layout.space_length)
    for each in scores.values():
        each.kilometres = drive.street.length / 1000
    return scores
