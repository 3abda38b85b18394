"""Scoring simulated kilometres, with no bag in between."""

import numpy as np

from geoseg_ros.config import Config
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import SECOND
from geoseg_ros.messages.odometry import PoseQueue
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.parking.view import View
from geoseg_ros.replay.truth import Score, Truth, score
from geoseg_ros.segmentation.segmenter import Segmenter
from geoseg_ros.simulation.drive import Drive


def track_drive(drive: Drive, config: Config, segmenter: Segmenter | None = None) -> ParkingTracker:
    """From perfect labels, unless there is a segmenter."""
    tracker = ParkingTracker(config.model_copy(update={"side": drive.conditions.side}))
    queue: PoseQueue[float] = PoseQueue()
    frames = list(drive.frame_times[::-1])
    for now, pose in zip(drive.times, drive.odometry):
        queue.add_pose(round(now * SECOND), Pose(*pose))
        while frames and frames[-1] <= now:
            queue.add(round(frames[-1] * SECOND), frames.pop())
        for time, there in queue.posed():
            shot = drive.shot(time, picture=segmenter is not None)
            depth = None if config.depth_source == "none" else shot.depth
            labels = segmenter(shot.image, depth, drive.camera).labels if segmenter else shot.labels
            tracker.update(View.of(labels, depth, drive.camera), there)
    return tracker


def score_drive(drive: Drive, tracker: ParkingTracker) -> dict[str, Score]:
    """Kilometres are those of the street: reversing adds none."""
    truth, side = Truth(**drive.truth()), drive.conditions.side
    scores = score(tracker.slots, truth, np.array(drive.odometry[:, :2]), side, tracker.settings.layout.space_length)
    for each in scores.values():
        each.kilometres = drive.street.length / 1000
    return scores
