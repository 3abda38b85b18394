"""Named ways to fit a model."""

from dataclasses import dataclass, field

from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.training.paste import Cutouts


@dataclass(frozen=True)
class Boosting:
    rounds: int
    examples: int = 400_000  # at most
    balance: float = 0.5  # 0 weighs all pixels alike, 1 all classes
    rate: float = 1.0  # the share of each step that is taken


@dataclass(frozen=True)
class Schedule:
    """Of a network's gradient descent."""

    steps: int
    batch: int = 16
    rate: float = 3e-3
    encoder_rate: float = 2.5e-4
    shapes: bool = False  # whether the loss favours thin things and whole regions
    variety: float = 0.3  # of the random views: 1 for a model that must suit any camera
    reach: float = 1.0  # the share of the way from a stored network to the fitted one that is kept
    cutouts: Cutouts | None = None  # things to paste in, for the parking classes only


@dataclass(frozen=True)
class Preset:
    settings: Settings = field(default_factory=Settings)
    first: Boosting = Boosting(4000)
    second: Boosting = Boosting(2000, balance=0.45)
    network: Schedule | None = None  # with one, the first stage is our network


PRESETS = {
    "realtime": Preset(Settings(smoothing=3, borrowing=10, detail=0.5)),
    "paper": Preset(
        Settings(cell=1, grid_step=3, sizes=(10, 50, 200)),
        Boosting(5000, 1_200_000),
        Boosting(1000, 1_200_000, 0.65, 0.7),
    ),
    "accurate": Preset(
        Settings(detail=4, borrowing=10, rays=0),  # a network sees the whole picture, so rays add nothing
        second=Boosting(150, 250_000),
        network=Schedule(3500, encoder_rate=5e-4, shapes=True),
    ),
}
REFIT = Schedule(150, rate=6e-4, encoder_rate=5e-5)
ANY_CAMERA = Schedule(15_000, rate=1.5e-3, encoder_rate=7e-4, shapes=True, variety=1.0)
HEAD = Schedule(700, rate=4e-3, shapes=True, variety=0.7)
ADAPT = Schedule(1000, rate=2e-3, encoder_rate=4e-4, shapes=True, variety=0.6)
