"""Unsupervised segmentations, from fine to coarse (the paper's Figure 2). Each pixel gets a segment's number."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array

SUPERPIXELS = (1000, 250, 60)  # in a picture
MEAN_SHIFTS = ((6, 6), (12, 10), (20, 16))  # the radius in pixels of the full picture, and in Lab levels


def superpixels(image: Array) -> list[Array]:
    """SLICO, which adapts each superpixel's compactness."""
    from skimage.segmentation import slic  # the `superpixels` extra

    return [slic(image[..., ::-1], n_segments=count, compactness=10, slic_zero=True) for count in SUPERPIXELS]


def mean_shift_segments(image: Array, cell: int) -> list[Array]:
    lab = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)
    return [
        _joined(cv2.pyrMeanShiftFiltering(lab, max(1, radius / cell), levels, maxLevel=0), levels / 2)
        for radius, levels in MEAN_SHIFTS
    ]


def _joined(modes: Array, tolerance: float) -> Array:
    """Adjacent pixels that shifted to nearly the same colour are one segment."""
    from scipy.sparse import coo_matrix, csgraph  # here, since it is large and the nodes rarely need it

    pixels = np.arange(modes[..., 0].size).reshape(modes.shape[:2])
    colours = modes.reshape(-1, 3).astype(np.float32)
    pairs = np.hstack([[pixels[1:].ravel(), pixels[:-1].ravel()], [pixels[:, 1:].ravel(), pixels[:, :-1].ravel()]])
    pairs = pairs[:, np.linalg.norm(colours[pairs[0]] - colours[pairs[1]], axis=1) <= tolerance]
    graph = coo_matrix((np.ones(pairs.shape[1]), tuple(pairs)), shape=(pixels.size,) * 2)
    return csgraph.connected_components(graph, directed=False)[1].reshape(pixels.shape)
