"""Scoring simulated kilometres, with no bag in between."""

from collections import deque

import numpy as np

from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.pipeline import Pipeline
from geoseg_ros.scoring.truth import Score, Truth, score
from geoseg_ros.segmentation.segmenter import Segmenter
from geoseg_ros.simulation.drive import Drive
from geoseg_ros.steps.capture import Capture
from geoseg_ros.timing import SECOND


def track_drive(drive: Drive, config: Config, segmenter: Segmenter | None = None) -> ParkingTracker:
    """From perfect labels, unless there is a segmenter."""
    if drive.is_raw and segmenter is None:
        raise InputError("a raw camera is scored through a model: give --model")
    config = config.model_copy(update={"side": drive.conditions.side, "mask": ""})
    lens = drive.lens if drive.is_raw else None
    pipeline = Pipeline(lens or drive.camera, config, segmenter=segmenter)
    frames = deque(drive.frame_times)
    for now, pose in zip(drive.times, drive.odometry):
        pipeline.add_pose(round(now * SECOND), Pose(*pose))
        while frames and frames[0] <= now:
            time = frames.popleft()
            shot = drive.shot(time, picture=segmenter is not None)
            capture = Capture(round(time * SECOND), drive.camera, depth=None if lens else shot.depth, lens=lens)
            capture = capture._replace(image=shot.image) if segmenter else capture._replace(labels=shot.labels)
            pipeline.add_frame(capture)
    return pipeline.tracker


def score_drive(drive: Drive, tracker: ParkingTracker) -> dict[str, Score]:
    """Kilometres are those of the street: reversing adds none."""
    truth, side = Truth(**drive.truth()), drive.conditions.side
    scores = score(tracker.slots, truth, np.array(drive.odometry[:, :2]), side, tracker.settings.styles[0].space)
    for each in scores.values():
        each.kilometres = drive.street.length / 1000
    return scores
