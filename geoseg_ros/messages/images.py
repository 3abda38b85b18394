"""Pictures and labels out of messages."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import check_labels
from geoseg_ros.errors import InputError
from geoseg_ros.messages import Message
from geoseg_ros.pictures import decoded
from geoseg_ros.segmentation.frame import LARGEST_SIDE

# ROS names a Bayer pattern by its first row, OpenCV by its second.
_BAYER = {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}
_COLOURS = {"mono": (1, "GRAY2BGR"), "bgr": (3, ""), "rgb": (3, "RGB2BGR"), "bgra": (4, "BGRA2BGR")}
_COLOURS |= {"rgba": (4, "RGBA2BGR")} | {f"bayer_{ros}": (1, f"Bayer{cv}2BGR") for ros, cv in _BAYER.items()}
# An encoding's type, channels and OpenCV conversion.
_ENCODINGS = {f"{name}{bits}": (f"u{bits // 8}", *how) for name, how in _COLOURS.items() for bits in (8, 16)}
_ENCODINGS |= dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, "YUV2BGR_UYVY"))
_ENCODINGS |= dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, "YUV2BGR_YUYV"))
_ENCODINGS |= {name: ("u1", 1, f"YUV2BGR_{name.upper()}") for name in ("nv12", "nv21")}
_ENCODINGS |= {"8UC1": _ENCODINGS["mono8"], "8UC3": _ENCODINGS["bgr8"], "8UC4": _ENCODINGS["bgra8"]}
_ENCODINGS |= {"16UC1": _ENCODINGS["mono16"], "16UC3": _ENCODINGS["bgr16"], "32FC1": ("f4", 1, "")}


def to_bgr(message: Message, bit_depth: int = 16) -> Array:
    """An Image or a CompressedImage as 8-bit BGR."""
    pixels, encoding = pixels_of(message)
    if pixels.dtype.kind != "u":
        raise InputError(f"a picture cannot have the encoding `{encoding}`")
    if pixels.dtype == np.uint16:
        if (brightest := int(pixels.max())) >> bit_depth:
            raise InputError(f"a picture holds the value {brightest}, which needs a bit_depth over {bit_depth}")
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / (2**bit_depth - 1))
    conversion = _ENCODINGS[encoding][2]
    try:
        return cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}")) if conversion else pixels
    except cv2.error:
        raise InputError(f"an image of shape {pixels.shape} cannot have the encoding `{encoding}`") from None


def to_labels(message: Message) -> Array:
    labels, encoding = pixels_of(message)
    if labels.dtype != np.uint8 or labels.ndim != 2:
        raise InputError(f"labels must be mono8, not `{encoding}`")
    check_labels(labels)
    return labels


def to_millimetres(depth: Array) -> Array:
    return np.where(depth < 65.5, depth * 1000 + 0.5, 0).astype(np.uint16)


def from_millimetres(depth: Array) -> Array:
    return np.where(depth > 0, depth * np.float32(0.001), np.float32(np.nan))


def pixels_of(message: Message) -> tuple[Array, str]:
    """The stored values in a new array of native byte order, and their encoding."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return decompressed(data, message.format)
    if message.encoding not in _ENCODINGS:
        raise InputError(f"the image encoding `{message.encoding}` is not supported")
    kind, channels, _ = _ENCODINGS[message.encoding]
    stored = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    rows, step, used = message.height, message.step, message.width * channels * stored.itemsize
    if message.encoding.startswith("nv") and len(data) > rows * step:
        rows += rows // 2  # the colour rows, which most drivers leave out of the height
    if max(message.width, message.height) > LARGEST_SIDE:
        raise InputError(f"a {message.width}x{message.height} image is over the limit of {LARGEST_SIDE} pixels a side")
    if not rows or not 0 < used <= step or len(data) < rows * step:
        size = f"{message.width}x{message.height} {message.encoding}"
        raise InputError(f"a {size} image with a step of {step} does not fit its {len(data)} bytes")
    pixels = data[: rows * step].reshape(rows, step)[:, :used].view(stored).astype(kind)
    return pixels.reshape(rows, -1, channels) if channels > 1 else pixels, message.encoding


def decompressed(data: Array, described: str) -> tuple[Array, str]:
    """`described` is like `rgb8; jpeg compressed bgr8`: the original encoding, then what was compressed."""
    pixels = decoded(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise InputError(f"a compressed image of format `{described}` cannot be decoded, or is too large")
    original, _, compressed = described.partition(";")
    if pixels.ndim == 3:
        return pixels, "rgb8" if "rgb" in compressed else "bgr8"
    is_mosaic = original.startswith("bayer") and original in _ENCODINGS and "mono" not in compressed
    return pixels, original if is_mosaic else "mono8"
