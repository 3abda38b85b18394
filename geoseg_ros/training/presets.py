"""Named ways to fit a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from geoseg_ros.arrays import Array
from geoseg_ros.segmentation.settings import Settings


@dataclass(frozen=True)
class Preset:
    settings: Settings = field(default_factory=Settings)
    first_rounds: int = 1500  # of JointBoost
    second_rounds: int = 500
    balance: float = 0.5  # 0 weighs all samples alike, 1 all classes
    network_steps: int = 0  # if not 0, the first stage is our network
    augmentation: float = 0.3  # 1 for a model that must suit any camera
    vehicles: Sequence[Array] = ()  # cutouts to paste in, for the parking classes only


PRESETS = {"realtime": Preset(), "accurate": Preset(Settings(detail=4), second_rounds=150, network_steps=6000)}
