"""Fitting a network by gradient descent, on a CPU."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate
from tqdm import tqdm

from geoseg_ros.arrays import Array
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.training.architecture import FirstStageNet, low_precision
from geoseg_ros.training.batches import Batch, as_input, random_views
from geoseg_ros.training.presets import Schedule

WARM_UP = 40  # steps
PATCH = 4  # pixels of the answers; a pixel's surroundings are its patch and the eight around it


def fit_network(
    some: Sequence[Sample], every: Sequence[Sample], schedule: Schedule, seed: int, start: bytes | None = None
) -> tuple[bytes, bytes]:
    """The network after most of its steps, on `some` samples, and after the rest, on `every` one."""
    net = _starting_network(start, some, schedule, seed)
    descent = Descent(net, schedule, net.encoder_weights())
    most = schedule.steps * 2 // 3
    descent.run(random_views(some, schedule, seed, range(most)), most, class_weights(some))
    early = net.to_onnx()
    rest = range(most, schedule.steps)
    descent.run(random_views(every, schedule, seed, rest), len(rest), class_weights(every))
    return early, net.to_onnx()


def refit_network(start: bytes, samples: Sequence[Sample], schedule: Schedule, seed: int) -> bytes:
    net = _starting_network(start, samples, schedule, seed)
    batches = random_views(samples, schedule, seed, range(schedule.steps))
    Descent(net, schedule, net.encoder_weights()).run(batches, schedule.steps, class_weights(samples))
    return net.to_onnx()


def _starting_network(start: bytes | None, samples: Sequence[Sample], schedule: Schedule, seed: int) -> FirstStageNet:
    torch.manual_seed(seed)
    classes = samples[0].meanings.shape[1]
    if start is None:
        return FirstStageNet.from_imagenet(classes)
    net = FirstStageNet.from_onnx(start, classes)
    (typical,) = random_views(samples, replace(schedule, batch=64), seed, range(1))
    net.unfold(as_input(typical.pictures), typical.extra)
    return net


class Descent:
    """One cosine schedule, which `run` may walk in parts, on changing samples. `pretrained` weights move slower."""

    def __init__(self, net: nn.Module, schedule: Schedule, pretrained: Sequence[Tensor] = ()) -> None:
        self._net = net.to(memory_format=torch.channels_last).train()
        self._schedule = schedule
        fresh = [w for w in net.parameters() if w.requires_grad and all(w is not other for other in pretrained)]
        groups = [{"params": pretrained, "lr": schedule.encoder_rate}, {"params": fresh, "lr": schedule.rate}]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
        self._rates = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min((step + 1) / WARM_UP, (1 + math.cos(math.pi * step / schedule.steps)) / 2)
        )

    def run(self, batches: Iterable[Batch], steps: int, class_weights: Array) -> None:
        weights = torch.tensor(class_weights)
        for pictures, extra, labels, meanings in tqdm(batches, "fitting", steps, disable=None):
            answers = meanings.gather(2, labels.flatten(1).long()[:, None].expand(-1, len(weights), -1))
            with low_precision():
                scores = self._net(as_input(pictures), extra.contiguous(memory_format=torch.channels_last))
            scores = interpolate(scores.float().contiguous(), labels.shape[1:], mode="bilinear")
            self._optimiser.zero_grad()
            loss(scores, answers.view_as(scores), weights, self._schedule.shapes).backward()
            torch.nn.utils.clip_grad_norm_(self._net.parameters(), 2.0, foreach=True)
            self._optimiser.step()
            self._rates.step()


def loss(scores: Tensor, answers: Tensor, class_weights: Tensor, shapes: bool) -> Tensor:
    """The cross entropy of giving any of the right `answers`.

    With `shapes`, a pixel weighs more the less of its surroundings shares its class, so that a post counts for more
    than its area, and each class's soft intersection over union counts too.
    """
    beliefs = scores.softmax(dim=1)
    right = beliefs * answers
    shares = answers / answers.sum(dim=1, keepdim=True).clamp(min=1)
    weight = (shares * class_weights[:, None, None]).sum(dim=1)
    surprise = -(right.sum(dim=1) + 1e-6).log()
    if not shapes:
        return (weight * surprise).sum() / weight.sum().clamp(min=1)
    labelled = answers.amax(dim=1, keepdim=True) > 0
    patches = avg_pool2d(((answers == 0) & labelled).float(), PATCH)
    strangers = interpolate(avg_pool2d(patches, 3, 1, 1), scale_factor=PATCH)
    weight = weight / (1.15 - (shares * strangers).sum(dim=1))
    truth = (right / (right.sum(dim=1, keepdim=True) + 1e-12)).detach()
    both = (beliefs * truth).sum(dim=(0, 2, 3))
    either = (beliefs * labelled + truth).sum(dim=(0, 2, 3)) - both
    return (weight * surprise).sum() / weight.sum().clamp(min=1) + 1 - ((both + 1) / (either + 1)).mean()


def class_weights(samples: Sequence[Sample]) -> Array:
    """Rare classes weigh more, but less than in proportion."""
    pixels = sum(np.bincount(s.labels[::4, ::4].ravel(), minlength=256) @ (s.meanings == 1) for s in samples)
    return ((pixels / np.sum(pixels) + 0.01) ** -0.4).astype(np.float32)
