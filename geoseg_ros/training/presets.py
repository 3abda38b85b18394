"""Named ways to fit a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from geoseg_ros.arrays import Array
from geoseg_ros.segmentation.settings import Settings


@dataclass(frozen=True)
class Boosting:
    rounds: int
    examples: int = 400_000  # at most
    balance: float = 0.5  # 0 weighs all pixels alike, 1 all classes
    rate: float = 1.0  # the share of each step that is taken


@dataclass(frozen=True)
class Preset:
    settings: Settings = field(default_factory=Settings)
    first: Boosting = Boosting(4000)
    second: Boosting = Boosting(2000, balance=0.45)
    network_steps: int = 0  # if not 0, the first stage is our network
    augmentation: float = 0.3  # 1 for a model that must suit any camera
    vehicles: Sequence[Array] = ()  # cutouts to paste in, for the parking classes only


PRESETS = {
    "realtime": Preset(Settings(smoothing=3)),
    "paper": Preset(
        Settings(cell=1, grid_step=3, sizes=(10, 50, 200)),
        Boosting(5000, 1_200_000),
        Boosting(1000, 1_200_000, 0.65, 0.7),
    ),
    "accurate": Preset(Settings(detail=4), second=Boosting(150, 250_000), network_steps=6000),
}
