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

WARM_UP = 20  # steps
NARROWEST = 16  # inputs and outputs of a layer that Muon moves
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
    before = net.folded()
    batches = random_views(samples, schedule, seed, range(schedule.steps))
    Descent(net, schedule, net.encoder_weights()).run(batches, schedule.steps, class_weights(samples))
    for old, new in zip(before.parameters(), net.folded().parameters(), strict=True):
        old.data.lerp_(new.data, schedule.reach)
    return before.to_onnx()


def _starting_network(start: bytes | None, samples: Sequence[Sample], schedule: Schedule, seed: int) -> FirstStageNet:
    torch.manual_seed(seed)
    classes = samples[0].meanings.shape[1]
    if start is None:
        net = FirstStageNet.from_imagenet(classes)
        has_camera = any(sample.frame.camera for sample in samples)
        has_depth = any(sample.frame.depth is not None for sample in samples)
        net.ignore_geometry(4 if has_depth else 2 if has_camera else 0)
        return net
    net = FirstStageNet.from_onnx(start, classes)
    (typical,) = random_views(samples, replace(schedule, batch=64), seed, range(1))
    net.unfold(as_input(typical.pictures), typical.extra)
    return net


class Descent:
    """One cosine schedule, which `run` may walk in parts, on changing samples. `pretrained` weights move slower.

    Muon moves the wide layers, which then fit in far fewer steps than under AdamW.
    """

    def __init__(self, net: nn.Module, schedule: Schedule, pretrained: Sequence[Tensor] = ()) -> None:
        self._net = net.to(memory_format=torch.channels_last).train()
        self._schedule = schedule
        slow = set(pretrained)
        rates = {w: schedule.encoder_rate if w in slow else schedule.rate for w in net.parameters() if w.requires_grad}
        self._matrices = {w: _as_matrix(w.data) for w in rates if w.ndim == 4 and min(w.shape[:2]) >= NARROWEST}
        wide = [{"params": matrix, "lr": rates[w]} for w, matrix in self._matrices.items()]
        rest = [{"params": w, "lr": rate} for w, rate in rates.items() if w not in self._matrices]
        self._optimisers = (
            torch.optim.Muon(wide, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, weight_decay=0.02, fused=True),
        )
        self._rates = [torch.optim.lr_scheduler.LambdaLR(each, self._pace) for each in self._optimisers]

    def run(self, batches: Iterable[Batch], steps: int, class_weights: Array) -> None:
        weights = torch.tensor(class_weights)
        for pictures, extra, labels, meanings in tqdm(batches, "fitting", steps, disable=None):
            answers = meanings.gather(2, labels.flatten(1).long()[:, None].expand(-1, len(weights), -1))
            with low_precision():
                scores = self._net(as_input(pictures), extra.contiguous(memory_format=torch.channels_last))
            scores = interpolate(scores.float().contiguous(), labels.shape[1:], mode="bilinear")
            self._net.zero_grad()
            loss(scores, answers.view_as(scores), weights, self._schedule.shapes).backward()
            torch.nn.utils.clip_grad_norm_(self._net.parameters(), 2.0, foreach=True)
            for weight, matrix in self._matrices.items():
                matrix.grad = _as_matrix(weight.grad)
            for each in (*self._optimisers, *self._rates):
                each.step()

    def _pace(self, step: int) -> float:
        return min((step + 1) / WARM_UP, (1 + math.cos(math.pi * step / self._schedule.steps)) / 2)


def _as_matrix(kernels: Tensor) -> Tensor:
    """A view of a convolution's weights, which are stored channels last, with a row for each output."""
    return kernels.permute(0, 2, 3, 1).view(len(kernels), -1)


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
