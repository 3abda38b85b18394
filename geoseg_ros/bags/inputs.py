"""What a bag gives the stages: its topics, its camera, and where depth comes from."""

from dataclasses import replace

from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import RECTIFIED, TRANSFORMS, Topics, choose
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.rectification import kerb_view
from geoseg_ros.messages.calibration import Calibration


def topics_of(bag: Bag, config: Config, asked: Topics) -> Topics:
    return choose(bag, asked, config.depth_source in ("auto", "topic"), not config.calibration)


class Inputs:
    """The calibration is read ahead of the images, since a bag may hold it once and late."""

    def __init__(self, bag: Bag, config: Config, asked: Topics) -> None:
        topics = topics_of(bag, config, asked)
        calibration = Calibration(config)
        static = [t for t, kind in bag.topics.items() if kind == TRANSFORMS and t.endswith("tf_static")]
        for record in bag.records(static if calibration.given_mount is None else []):
            calibration.add_transforms(record.message())
        if topics.info:
            calibration.add_info(bag.first(topics.info))

        self.is_raw = not topics.labels and not RECTIFIED.search(topics.picture) and calibration.distorts
        self.lens: Lens | None = None
        if self.is_raw:
            self.lens = calibration.lens(calibration.shape, bag.first(topics.picture).header.frame_id)
            self.lens.camera.check_mount()
            self.camera = kerb_view(self.lens)
            topics = replace(topics, depth=None)  # a depth image of the raw view does not line up with the rectified
        else:
            self.camera = calibration.camera(calibration.shape)
        if config.depth_source == "topic" and not topics.depth:
            raise InputError("depth_source is `topic`, but the bag has no disparity or depth for a rectified image")
        self.topics = topics
        self.calibration = calibration
        self.from_motion = not topics.labels and config.depth_from_motion(self.is_raw, self.camera.looks_sideways)

    def __str__(self) -> str:
        return f"{self.topics}{'; the image is raw' * self.is_raw}{'; depth from motion' * self.from_motion}"
