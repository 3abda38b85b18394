"""Our first-stage network: most of a MobileNetV4-Conv-Small encoder under a light decoder."""

import copy
import io
import warnings
from collections import OrderedDict

import onnx
import torch
from huggingface_hub import hf_hub_download
from onnx.numpy_helper import to_array
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu
from torch.nn.utils.fusion import fuse_conv_bn_eval

from geoseg_ros.errors import InputError

ENCODER_WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_SPREAD = 0.226
FAST_FLOAT = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def low_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.bfloat16 == FAST_FLOAT)


class Conv(nn.Module):
    def __init__(self, given: int, made: int, size: int, stride: int = 1, groups: int = 1, active: bool = True):
        super().__init__()
        self.conv = nn.Conv2d(given, made, size, stride, size // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(made)
        self.active = active

    def forward(self, x: Tensor) -> Tensor:
        if self.conv.groups > 1:  # depthwise gradients are up to 20 times slower in bfloat16
            with torch.autocast("cpu", enabled=False):
                x = self.bn(self.conv(x.float()))
        else:
            x = self.bn(self.conv(x))
        return relu(x, inplace=True) if self.active else x


class Bottleneck(nn.Sequential):
    """An inverted bottleneck with optional depthwise convolutions before and in the middle."""

    def __init__(self, given: int, made: int, before: int, middle: int, expansion: int, stride: int = 1):
        wide = given * expansion
        layers = OrderedDict()
        if before:
            layers["dw_start"] = Conv(given, given, before, groups=given, active=False)
        layers["pw_exp"] = Conv(given, wide, 1)
        if middle:
            layers["dw_mid"] = Conv(wide, wide, middle, stride, groups=wide)
        layers["pw_proj"] = Conv(wide, made, 1, active=False)
        super().__init__(layers)
        self.residual = stride == 1

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x) if self.residual else super().forward(x)


class Refinement(nn.Sequential):
    """A residual block that starts out changing nothing, so that a stored network without it can gain it."""

    def __init__(self, width: int) -> None:
        super().__init__(Conv(width, width, 3), Conv(width, width, 3, active=False))
        nn.init.zeros_(self[1].bn.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _doubled(coarse: Tensor, fine: Tensor) -> Tensor:
    """A level with an odd side covers less than the next coarser one. Squeezing that in would shift its labels."""
    return interpolate(coarse, scale_factor=2.0, mode="bilinear")[:, :, : fine.shape[2], : fine.shape[3]]


class FirstStageNet(nn.Module):
    """Class scores at a quarter of the image's size. Geometry joins in the decoder, so it can be absent."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.stem = Conv(3, 32, 3, 2)
        sixteenth = [(64, 96, 5, 5, 3, 2), *[(96, 96, 0, 3, 2)] * 4, (96, 96, 3, 0, 4)]
        thirty_second = [(96, 128, 3, 3, 6, 2), (128, 128, 5, 5, 4), (128, 128, 0, 5, 4), (128, 128, 0, 5, 3)]
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(Conv(32, 32, 3, 2), Conv(32, 32, 1)),
                nn.Sequential(Conv(32, 96, 3, 2), Conv(96, 64, 1)),
                *(nn.Sequential(*(Bottleneck(*block) for block in stage)) for stage in (sixteenth, thirty_second)),
            ]
        )
        widths = [(128, 64), (96, 64), (64, 48), (32, 16)]
        self.sides = nn.ModuleList(Conv(given, made, 1, active=False) for given, made in widths)
        self.merges = nn.ModuleList([Conv(64, 48, 3), nn.Sequential(Conv(48, 48, 3), Conv(48, 16, 1, active=False))])
        self.refinements = nn.ModuleList(Refinement(width) for width in (64, 48, 48))
        self.lift = nn.Sequential(Conv(4, 16, 1), Conv(16, 16, 1, active=False))
        self.lift_coarse = Conv(16, 48, 3, 2, active=False)
        self.head = nn.Sequential(Conv(16, 16, 3), nn.Conv2d(16, classes, 1))

    def forward(self, image: Tensor, geometry: Tensor) -> Tensor:
        x = self.stem((image - self.mean) / IMAGENET_SPREAD)
        levels = []
        for stage in self.blocks:
            levels.append(x := stage(x))
        coarsest, coarse, middle, fine = (side(level) for side, level in zip(self.sides, levels[::-1]))
        geometry = self.lift(geometry)
        x = self.refinements[0](relu(coarse + _doubled(coarsest, coarse)))
        x = _doubled(self.merges[0](x), middle)
        x = self.refinements[2](relu(self.refinements[1](middle) + self.lift_coarse(geometry) + x))
        x = self.merges[1](x)
        return self.head(relu(fine + geometry + interpolate(x, scale_factor=2.0, mode="bilinear")))

    def encoder_weights(self) -> list[Tensor]:
        return [weight for weight in (*self.stem.parameters(), *self.blocks.parameters()) if weight.requires_grad]

    def ignore_geometry(self, first: int) -> None:
        """Planes that no sample has would keep their random weights, and spoil each frame that has them."""
        self.lift[0].conv.weight.data[:, first:] = 0

    @classmethod
    def from_imagenet(cls, classes: int) -> "FirstStageNet":
        net = cls(classes)
        weights = load_file(hf_hub_download(ENCODER_WEIGHTS, "model.safetensors"))
        renamed = {k.replace("conv_stem", "stem.conv").replace("bn1", "bn"): v for k, v in weights.items()}
        net.load_state_dict({f"stem.{k}" if k.startswith("bn.") else k: v for k, v in renamed.items()}, strict=False)
        return net

    @classmethod
    def from_onnx(cls, network: bytes, classes: int) -> "FirstStageNet":
        """The inverse of `to_onnx`, with batch normalisation still folded away where weights were stored."""
        fresh = cls(classes)
        net = fresh.folded()
        stored = {
            tensor.name: torch.tensor(to_array(tensor)) for tensor in onnx.load_from_string(network).graph.initializer
        }
        missing = {key.partition(".")[0] for key in net.load_state_dict(stored, strict=False).missing_keys}
        if missing - {"refinements"}:
            raise InputError("only networks that geoseg trained can be trained further")
        if missing:  # format 1 has none
            net.refinements = fresh.refinements.eval()
        return net

    def folded(self) -> "FirstStageNet":
        net = copy.deepcopy(self).eval()
        for layer in net.modules():
            if isinstance(layer, Conv) and isinstance(layer.bn, nn.BatchNorm2d):
                layer.conv = fuse_conv_bn_eval(layer.conv, layer.bn)
                layer.bn = nn.Identity()
        return net

    def unfold(self, image: Tensor, geometry: Tensor) -> None:
        """Put batch normalisation back, so that a stored network learns fast again. It changes no result.

        The first layers stay as they are: they only find edges and colours, and take a third of a step's time.
        """

        def normalise(layer: Conv, inputs: tuple[Tensor]) -> None:
            length = layer.conv.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
            layer.conv.weight /= length.view(-1, 1, 1, 1)
            bias = layer.conv.bias
            layer.conv.bias = None
            variance, mean = torch.var_mean(layer.conv(*inputs), dim=(0, 2, 3))
            layer.bn = nn.BatchNorm2d(len(mean)).eval()
            layer.bn.running_mean.copy_(mean)
            layer.bn.running_var.copy_(variance)
            layer.bn.weight.copy_(length * (variance + layer.bn.eps).sqrt())
            layer.bn.bias.copy_(length * mean + bias)

        self.stem.requires_grad_(False)
        self.blocks[0].requires_grad_(False)
        folded = [layer for layer in self.modules() if isinstance(layer, Conv) and isinstance(layer.bn, nn.Identity)]
        learning = [layer for layer in folded if layer.conv.weight.requires_grad]
        hooks = [layer.register_forward_pre_hook(normalise) for layer in learning]
        with torch.no_grad():
            self(image, geometry)
        for hook in hooks:
            hook.remove()

    def to_onnx(self) -> bytes:
        net = self.folded().half().float()  # the zeroed bits compress away, and cost no accuracy
        file = io.BytesIO()
        example = (torch.zeros(1, 3, 240, 320), torch.zeros(1, 4, 60, 80))
        sizes = {name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in ("image", "geometry", "scores")}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                net, example, file, input_names=["image", "geometry"], output_names=["scores"],
                dynamic_axes=sizes, opset_version=17, dynamo=False,
            )  # fmt: skip
        return file.getvalue()
