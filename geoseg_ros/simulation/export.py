"""A simulated drive as a bag with its truth, or as a labelled folder."""

import json
from collections.abc import Iterable, Iterator
from heapq import merge
from pathlib import Path

import cv2
import numpy as np

from geoseg_ros.bags.writer import Entry, write_bag
from geoseg_ros.classes import PARKING_CLASSES
from geoseg_ros.errors import InputError
from geoseg_ros.files import claim, read_json, write_text
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.labelled.folder import FolderWriter
from geoseg_ros.messages import fields
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.simulation.drive import BASELINE, Drive
from geoseg_ros.timing import SECOND

EPOCH = 1_700_000_000 * SECOND
FRAME = "camera_optical"


def export_bag(drive: Drive, folder: Path) -> None:
    claim(folder / "truth.json", lambda path: read_json(path).get("simulated") and not (folder / "bag").exists())
    write_bag(folder / "bag", entries(drive))
    write_text(folder / "truth.json", json.dumps(drive.truth(), indent=1) + "\n")


def entries(drive: Drive) -> Iterable[Entry]:
    camera = drive.camera
    mount = {"translation": fields.xyzw(*camera.position), "rotation": fields.xyzw(*camera.orientation)}
    link = {"header": fields.header(EPOCH, "base_link"), "child_frame_id": FRAME, "transform": mount}
    static = [Entry(EPOCH, "/tf_static", "tf2_msgs/msg/TFMessage", {"transforms": [link]})]
    return merge(static, _odometry(drive), _frames(drive), key=lambda entry: entry.time)


def _odometry(drive: Drive) -> Iterator[Entry]:
    for time, pose in zip(drive.times, drive.odometry):
        stamp = EPOCH + round(time * SECOND)
        message = {"header": fields.header(stamp, "odom"), "child_frame_id": "base_link"}
        yield Entry(stamp, "/odom", "nav_msgs/msg/Odometry", message | {"pose": {"pose": fields.pose(Pose(*pose))}})


def _frames(drive: Drive) -> Iterator[Entry]:
    for time in drive.frame_times:
        shot, stamp = drive.shot(time), EPOCH + round(time * SECOND)
        head = fields.header(stamp, FRAME)
        jpeg = {
            "header": head,
            "format": "bgr8; jpeg compressed bgr8",
            "data": cv2.imencode(".jpg", shot.image)[1].ravel(),
        }
        info = fields.camera_info(head, drive.camera, drive.shape, np.eye(3))
        lens = {"distortion_model": drive.lens.model, "d": drive.lens.distortion} if drive.is_raw else {}
        topic = f"/camera/image_{'raw' if drive.is_raw else 'rect'}/compressed"
        yield Entry(stamp, "/camera/camera_info", "sensor_msgs/msg/CameraInfo", info | lens)
        yield Entry(stamp, topic, "sensor_msgs/msg/CompressedImage", jpeg)
        if not drive.is_raw:
            disparity = fields.disparity(head, shot.disparity, drive.camera.fx, BASELINE)
            yield Entry(stamp, "/camera/disparity", "stereo_msgs/msg/DisparityImage", disparity)
            yield Entry(stamp, "/truth/labels", "sensor_msgs/msg/Image", fields.image(head, shot.labels, "mono8"))


def export_labelled(drive: Drive, frames: int, folder: Path) -> None:
    """The first two thirds of the street are `train`, and the last third is `test`."""
    if drive.is_raw:
        raise InputError("a labelled folder holds rectified pictures, so it cannot be of a raw camera")
    writer = FolderWriter(folder, PARKING_CLASSES)
    for index, along in enumerate(np.linspace(0, drive.street.length, frames)):
        shot, split = drive.shot(drive.time_at(along)), "train" if index < 2 * frames / 3 else "test"
        writer.add(split, f"{index:05}", Frame(shot.image, shot.depth, drive.camera), shot.labels)
