"""Which of a bag's cameras to replay."""

from collections.abc import Mapping
from dataclasses import replace

from geoseg_ros.bags.inputs import Inputs
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.errors import AmbiguousError, InputError
from geoseg_ros.replay.run import Replay


def replays(bag: Bag, configs: Mapping[str, Config], asked: Topics) -> dict[str, Replay]:
    """The only camera, under no name, or else the one for each side. `configs` are by namespace."""
    try:
        only = Replay(bag, next(iter(configs.values())), asked)
    except AmbiguousError as error:
        if error.role != "image":
            raise
        cameras = _sideways(bag, configs, asked, error.topics)
        if len({side for side, *_ in cameras}) != len(cameras) or len(cameras) < len(configs):
            raise
        return {side * (len(cameras) > 1): Replay(bag, config, topics) for side, config, topics in cameras}
    if len(configs) > 1:
        raise InputError(f"give one namespace for the one camera, {only.inputs.topics.picture}")
    return {"": only}


def _sideways(
    bag: Bag, configs: Mapping[str, Config], asked: Topics, images: list[str]
) -> list[tuple[str, Config, Topics]]:
    cameras: list[tuple[str, Config, Topics]] = []
    for namespace, config in configs.items():
        for image in (image for image in images if not namespace or f"/{namespace.strip('/')}/" in f"/{image}"):
            try:
                camera = Inputs(bag, config, topics := replace(asked, image=image)).camera
            except InputError as error:
                raise InputError(f"{image}: {error} (or choose with --image-topic: {', '.join(images)})") from None
            if camera.looks_sideways and config.side in ("auto", camera.side):
                cameras.append((camera.side, config, topics))
    return cameras
