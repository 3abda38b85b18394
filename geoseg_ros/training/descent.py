"""Fitting the first-stage network by gradient descent, on a CPU."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import interpolate
from tqdm import trange

from geoseg_ros.arrays import Array
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.frame import nearest
from geoseg_ros.segmentation.network import GEOMETRY_STEP, geometry_planes, rgb_planes
from geoseg_ros.training.architecture import FirstStageNet
from geoseg_ros.training.augment import augmented
from geoseg_ros.training.presets import Preset

CROP = (192, 256)
BATCH = 8


def fit_network(
    some: Sequence[Sample], every: Sequence[Sample], classes: int, preset: Preset, seed: int
) -> tuple[bytes, bytes]:
    """The network after most of its steps, on `some` samples, and after the rest, on `every` one."""
    torch.manual_seed(seed)
    steps = preset.network_steps
    descent = Descent(FirstStageNet.from_imagenet(classes), steps, 3e-3, preset, seed)
    descent.run(some, steps * 2 // 3)
    early = descent.net.to_onnx()
    descent.run(every, steps - steps * 2 // 3)
    return early, descent.net.to_onnx()


def refit_network(network: bytes, samples: Sequence[Sample], classes: int, preset: Preset, seed: int) -> bytes:
    descent = Descent(FirstStageNet.from_onnx(network, classes), preset.network_steps, 6e-4, preset, seed)
    descent.run(samples, preset.network_steps)
    with torch.no_grad():  # going part of the way back keeps what a few pictures would make it forget
        for weight, start in zip(descent.net.parameters(), FirstStageNet.from_onnx(network, classes).parameters()):
            weight.lerp_(start, 0.35)
    return descent.net.to_onnx()


class Descent:
    """One cosine schedule of `steps`, which `run` may walk in parts, on changing samples."""

    def __init__(self, net: FirstStageNet, steps: int, rate: float, preset: Preset, seed: int) -> None:
        self.net = net.to(memory_format=torch.channels_last).train()
        self._preset = preset
        self._rng = np.random.default_rng(seed)
        encoder = [*net.stem.parameters(), *net.blocks.parameters()]
        decoder = [weight for weight in net.parameters() if all(weight is not other for other in encoder)]
        groups = [{"params": encoder, "lr": rate / 12}, {"params": decoder, "lr": rate}]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min((step + 1) / 40, (1 + math.cos(math.pi * step / steps)) / 2)
        )

    def run(self, samples: Sequence[Sample], steps: int) -> None:
        weights = torch.tensor(class_weights(samples))
        for _ in (bar := trange(steps, desc="network", disable=None)):
            image, geometry, answers = self._batch([samples[i] for i in self._rng.integers(len(samples), size=BATCH)])
            with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
                scores = self.net(image, geometry)
            likelihood = interpolate(scores.float().contiguous(), scale_factor=2.0, mode="bilinear").softmax(dim=1)
            weight = (answers * weights[:, None, None]).sum(dim=1) / answers.sum(dim=1).clamp(min=1)
            loss = -(weight * ((likelihood * answers).sum(dim=1) + 1e-6).log()).sum() / weight.sum().clamp(min=1)
            self._optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.net.parameters(), 2.0, foreach=True)
            self._optimiser.step()
            self._schedule.step()
            bar.set_postfix(loss=f"{loss.item():.2f}", refresh=False)

    def _batch(self, samples: list[Sample]) -> tuple[torch.Tensor, ...]:
        views = [
            augmented(sample, CROP, self._rng, self._preset.augmentation, self._preset.vehicles) for sample in samples
        ]
        images = [rgb_planes(view.frame.image) for view in views]
        geometry = [geometry_planes(view.frame, (CROP[0] // GEOMETRY_STEP, CROP[1] // GEOMETRY_STEP)) for view in views]
        answers = [view.meanings.T.take(nearest(view.labels, (CROP[0] // 2, CROP[1] // 2)), axis=1) for view in views]
        inputs = (
            torch.from_numpy(np.stack(x)).contiguous(memory_format=torch.channels_last) for x in (images, geometry)
        )
        return *inputs, torch.from_numpy(np.stack(answers))


def class_weights(samples: Sequence[Sample]) -> Array:
    """Rare classes weigh more, but less than in proportion."""
    pixels = sum(np.bincount(s.labels[::4, ::4].ravel(), minlength=256) @ (s.meanings == 1) for s in samples)
    return ((pixels / np.sum(pixels) + 0.01) ** -0.4).astype(np.float32)
