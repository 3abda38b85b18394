"""The teacher: a large frozen encoder under a small head. It is too slow to drive with, and labels pictures for us."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn.functional import interpolate, layer_norm, relu
from torch.utils.data import default_collate
from tqdm import tqdm
from transformers import AutoModel
from transformers.utils.logging import disable_progress_bar

from geoseg_ros.arrays import Array
from geoseg_ros.classes import PARKING_CLASSES
from geoseg_ros.errors import InputError
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.borders import resampled
from geoseg_ros.segmentation.frame import Frame, working_shape
from geoseg_ros.training.architecture import FAST_FLOAT, IMAGENET_MEAN, IMAGENET_SPREAD, Conv, low_precision
from geoseg_ros.training.batches import Batch, as_input, random_views
from geoseg_ros.training.descent import Descent, class_weights
from geoseg_ros.training.presets import Schedule

ENCODER = "facebook/dinov2-with-registers-small"
WIDTH = 384  # of its tokens
LAYERS = (6, 9, 12)  # whose tokens the head reads
PATCH = 14  # pixels a token
STRIDE = 10  # of our pixels a token: the encoder is shown an enlarged picture
PIXELS = 320 * 240


class Head(nn.Module):
    """The tokens say what is there, and the picture says where its borders are. Scores are at half its size."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Sequential(nn.Dropout2d(0.2), Conv(len(LAYERS) * WIDTH, 96, 1), Conv(96, 48, 3))
        self.rough_scores = nn.Conv2d(48, len(PARKING_CLASSES), 1)
        self.hints = Conv(48, 16, 1, active=False)
        self.edges = nn.Sequential(Conv(3, 16, 3, 2), Conv(16, 16, 3, active=False))
        self.corrections = nn.Sequential(Conv(16, 16, 3), nn.Conv2d(16, len(PARKING_CLASSES), 1))

    def forward(self, image: Tensor, tokens: Tensor) -> Tensor:
        edges = self.edges(image)
        x = self.tokens(tokens)
        rough = interpolate(self.rough_scores(x), edges.shape[2:], mode="bilinear")
        hints = interpolate(self.hints(x), edges.shape[2:], mode="bilinear")
        return rough + self.corrections(relu(edges + hints))


class Teacher:
    def __init__(self, head: bytes | None = None, encoder: str = ENCODER) -> None:
        """`encoder` is a name on the model hub, or a folder with that model's files. With no `head`, `fit` one."""
        self._encoder = _pretrained(encoder)
        self._head = Head()
        if head:
            self._head.load_state_dict(load(head))

    @property
    def head(self) -> bytes:
        return save({name: value.half().contiguous() for name, value in self._head.state_dict().items()})

    def fit(self, samples: Sequence[Sample], schedule: Schedule, views: int, seed: int = 0) -> None:
        """The encoder is the cost, so it sees only so many random `views`, and the head learns from each many times."""
        batches = random_views(samples, schedule, seed, range(views // schedule.batch))
        encoded = [
            batch._replace(extra=self._tokens(as_input(batch.pictures)))
            for batch in tqdm(batches, "encoding", views // schedule.batch, disable=None)
        ]
        singles = [view for batch in encoded for view in zip(*batch)]
        draws = np.random.default_rng(seed).integers(len(singles), size=(schedule.steps, schedule.batch))
        torch.manual_seed(seed)
        self._head = Head()
        lessons = (Batch(*default_collate([singles[i] for i in draw])) for draw in draws)
        Descent(self._head, schedule).run(lessons, schedule.steps, class_weights(samples))

    def beliefs(self, frame: Frame) -> Array:
        """Class probabilities, classes x rows x columns: the mean of the picture's and its mirror image's."""
        picture = Frame(frame.image).resized(working_shape(frame.shape, PIXELS, 2)).image
        images = as_input(torch.from_numpy(np.stack([picture, picture[:, ::-1]])))
        with torch.no_grad(), low_precision():
            plain, mirrored = self._head.eval()(images, self._tokens(images)).float().softmax(dim=1)
        return resampled(np.ascontiguousarray((plain + mirrored.flip(2)).numpy() / 2), frame.shape)

    def _tokens(self, images: Tensor) -> Tensor:
        rows, columns = (round(side / STRIDE) for side in images.shape[2:])
        normalised = (images - images.new_tensor(IMAGENET_MEAN).view(3, 1, 1)) / IMAGENET_SPREAD
        enlarged = interpolate(normalised, (rows * PATCH, columns * PATCH), mode="bicubic")
        with torch.no_grad():
            states = self._encoder(enlarged.to(FAST_FLOAT), output_hidden_states=True).hidden_states
        tokens = torch.cat([layer_norm(states[layer][:, -rows * columns :], [WIDTH]) for layer in LAYERS], dim=2)
        return tokens.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)


def _pretrained(encoder: str) -> nn.Module:
    disable_progress_bar()
    try:
        model = AutoModel.from_pretrained(encoder, dtype=FAST_FLOAT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"the teacher's encoder `{encoder}` cannot be loaded ({str(error).splitlines()[0]}): "
            f"--teacher takes a folder with config.json and model.safetensors of {ENCODER}"
        ) from None
    if (model.config.model_type, getattr(model.config, "hidden_size", 0)) != ("dinov2_with_registers", WIDTH):
        raise InputError(f"`{encoder}` is not a copy of {ENCODER}, which the teacher's head was fitted on")
    return model
