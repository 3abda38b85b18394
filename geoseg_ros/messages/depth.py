"""Depth out of messages, as metres along the optical axis with NaN where unknown."""

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Shape
from geoseg_ros.messages import Message
from geoseg_ros.messages.images import decompressed, from_millimetres, pixels_of
from geoseg_ros.segmentation.frame import check_lined_up, check_sides, known_depth
from geoseg_ros.stereo.matching import depth_from_disparity

HEADER = 12  # bytes before the picture in a compressedDepth message: a code, and two floats


def is_disparity(message: Message) -> bool:
    return hasattr(message, "min_disparity")


def to_depth(message: Message) -> Array:
    """Of a DisparityImage, or of a depth image as in REP 118, plain or compressed."""
    if is_disparity(message):
        return _from_disparity(message)
    is_packed = "compressedDepth" in getattr(message, "format", "")
    depth, encoding = (_unpacked(message), message.format) if is_packed else pixels_of(message)
    if depth.ndim != 2 or depth.dtype == np.uint8:
        raise InputError(f"depth must be 32FC1 metres or 16UC1 millimetres, not `{encoding}`")
    return from_millimetres(depth) if depth.dtype == np.uint16 else known_depth(depth)


def depth_of(message: Message | None, shape: Shape) -> Array | None:
    """The depth, if there is any, for a picture of `shape`."""
    if message is None:
        return None
    depth = to_depth(message)
    check_lined_up(depth, shape)
    return depth


def _from_disparity(message: Message) -> Array:
    disparity, encoding = pixels_of(message.image)
    if encoding != "32FC1":
        raise InputError(f"a disparity must be 32FC1, not `{encoding}`")
    scale = message.f * message.t
    if not 0 < abs(scale) < np.inf:
        raise InputError(f"the disparity has no focal length or no baseline: f={message.f}, t={message.t}")
    # Depth is f t / d, so a negative baseline goes with negative disparities. Some drivers negate only the baseline.
    if scale < 0 and disparity[np.isfinite(disparity)].sum() < 0:
        valid = disparity >= message.min_disparity if message.min_disparity < 0 else disparity < 0
        return depth_from_disparity(np.where(valid, -disparity, np.float32(0)), -scale)
    return depth_from_disparity(disparity, abs(scale), message.min_disparity)


def _unpacked(message: Message) -> Array:
    """What compressed_depth_image_transport packed: millimetres as they are, and metres as quantised inverse depth."""
    data = np.frombuffer(message.data, np.uint8)
    values = _from_rvl(data[HEADER:]) if "rvl" in message.format else decompressed(data[HEADER:], message.format)[0]
    if not message.format.startswith("32F"):
        return values
    scale, offset = np.frombuffer(data[4:HEADER].tobytes(), "<f4")
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), np.float32(np.nan))


def _from_rvl(data: Array) -> Array:
    """Wilson's coding, which no library of ours has: runs of zeros and of differences, in digits of three bits."""
    try:
        words = np.frombuffer(data[: len(data) // 4 * 4].tobytes(), "<u4")
        columns, rows = words[:2].tolist()
        check_sides((rows, columns))
        nibbles = (words[2:, None] >> np.arange(28, -1, -4)).ravel() & 15
        starts = np.flatnonzero(np.append(True, nibbles[:-1] < 8))  # the high bit says that a digit follows
        places = np.arange(len(nibbles)) - np.repeat(starts, np.diff(starts, append=len(nibbles)))
        numbers = np.add.reduceat((nibbles & 7) << 3 * places.clip(max=10), starts)
        steps = np.zeros(rows * columns, np.int64)
        known = np.zeros(rows * columns, bool)
        pixel = read = 0
        while pixel < len(steps):
            pixel += numbers[read]
            count = numbers[read + 1]
            steps[pixel : pixel + count] = numbers[read + 2 : read + 2 + count]
            known[pixel : pixel + count] = True
            pixel += count
            read += count + 2
    except (ValueError, IndexError) as error:
        raise InputError(f"a compressedDepth image in RVL is damaged: {error}") from None
    return (np.cumsum((steps >> 1) ^ -(steps & 1)) * known).astype(np.uint16).reshape(rows, columns)
