"""Our network in 8 bits, which takes less than half the time."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx.helper import make_node, make_tensor_value_info
from onnx.numpy_helper import from_array, to_array
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from onnxruntime.quantization.quant_utils import add_pre_process_metadata

from geoseg_ros.arrays import Array
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.network import bgra_pixels
from geoseg_ros.training.architecture import IMAGENET_MEAN, IMAGENET_SPREAD, FirstStageNet
from geoseg_ros.training.batches import Batch, as_input, random_views
from geoseg_ros.training.presets import Schedule

GREY = 114  # what the first layer sees beyond the picture's border: near ImageNet's mean
BATCHES = 8
LEVELS = 64  # of a weight, to each side of 0
STEM = "stem.conv"


def quantised(network: bytes, samples: Sequence[Sample], schedule: Schedule) -> bytes:
    """Random views show each layer's range. Weights get 7 bits, or sums would saturate on CPUs without VNNI."""
    batches = list(random_views(samples, schedule, 0, range(BATCHES)))
    model = _taking_pixels(onnx.load_from_string(_rounded(network, batches[0])))
    add_pre_process_metadata(model)  # its layers are folded already
    grey = {"scale": np.array(1, np.float32), "zero_point": np.array(GREY, np.uint8)}
    with TemporaryDirectory() as folder:
        path = Path(folder, "network.onnx")
        quantize_static(
            model, path, _Inputs(batches), per_channel=True, reduce_range=True, activation_type=QuantType.QUInt8,
            extra_options={"TensorQuantOverrides": {"pixels": [grey]}},
        )  # fmt: skip
        model = onnx.load(path)
    # The picture has 8 bits already, so it needs only the layout that ONNX wants. The runtime undoes even that.
    (first,) = (node for node in model.graph.node if "pixels" in node.input)
    first.CopyFrom(make_node("Transpose", ["pixels"], first.output, perm=[0, 3, 1, 2]))
    model.graph.input[0].CopyFrom(make_tensor_value_info("pixels", onnx.TensorProto.UINT8, [1, "rows", "columns", 4]))
    return model.SerializeToString()


def _rounded(network: bytes, typical: Batch) -> bytes:
    """Round the weights as the quantiser will, and let each bias make up for the mean error of that."""

    def round_layer(layer: torch.nn.Conv2d, inputs: tuple[torch.Tensor]) -> None:
        step = layer.weight.abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-9) / LEVELS
        exact = layer.forward(*inputs)
        layer.weight.copy_((layer.weight / step).round() * step)
        layer.bias += (exact - layer.forward(*inputs)).mean(dim=(0, 2, 3))

    net = FirstStageNet.from_onnx(network, typical.meanings.shape[1])
    layers = [layer for layer in net.modules() if isinstance(layer, torch.nn.Conv2d) and layer is not net.stem.conv]
    hooks = [layer.register_forward_pre_hook(round_layer) for layer in layers]
    with torch.no_grad():
        net(as_input(typical.pictures), typical.extra)
    for hook in hooks:
        hook.remove()
    return net.to_onnx()


def _taking_pixels(model: onnx.ModelProto) -> onnx.ModelProto:
    """The first layer takes BGRA less `GREY`, and normalises it. The fast 8-bit kernels need that fourth channel."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    weights = to_array(stored[f"{STEM}.weight"]) / IMAGENET_SPREAD
    bias = to_array(stored[f"{STEM}.bias"]) + weights.sum(axis=(2, 3)) @ (GREY / 255 - np.array(IMAGENET_MEAN))
    weights = np.pad(weights[:, ::-1] / 255, ((0, 0), (0, 1), (0, 0), (0, 0)))
    for name, values in ((f"{STEM}.weight", weights), (f"{STEM}.bias", bias)):
        stored[name].CopyFrom(from_array(values.astype(np.float32), name))
    (stem,) = (node for node in model.graph.node if f"{STEM}.weight" in node.input)
    stem.input[0] = "pixels"
    model.graph.input.append(make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, [1, 4, "rows", "columns"]))
    return onnx.utils.Extractor(model).extract_model(["pixels", "geometry"], ["scores"])


class _Inputs(CalibrationDataReader):
    def __init__(self, batches: Sequence[Batch]) -> None:
        self._inputs = (
            {"pixels": bgra_pixels(picture).transpose(2, 0, 1)[None] - np.float32(GREY), "geometry": geometry[None]}
            for batch in batches
            for picture, geometry in zip(batch.pictures.numpy(), batch.extra.numpy())
        )

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)
