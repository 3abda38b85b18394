"""Geodesic neighborhoods of cells (Algorithm 1 of the paper)."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.settings import Modality

COLOUR_WEIGHT = 10 / 255  # metres a grey level
LONGEST_EDGE = 1e15  # keeps keys finite: only the padding around the grid is infinitely far
LANES = 8  # searches that take turns, so that the processor overlaps their steps
VECTORS = 64  # keys that one pass of the vectorised minimum covers
SLOT_BITS = np.uint32(2**10 - 1)  # a key's low bits name its slot; a search finds at most 3 x 250 + 2 nodes
NO_KEY = np.uint32(2**32 - 1)
UNSEEN, TAKEN, FIRST_SLOT = 0, 1, 2


def edge_lengths(frame: Frame, cell: int, step: int, modality: Modality) -> Array:
    """The distance from each cell to the cells `step` to its right and below: 2 x rows x columns.

    It is the larger of the colour and the 3D distance; the colour distance alone where depth is missing.
    """
    colours = cv2.resize(frame.image, frame.grid(cell)[::-1], interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    lengths = _distances(np.ascontiguousarray(colours, np.float32) * np.float32(COLOUR_WEIGHT), step)
    if modality == "texture" or (points := frame.points(cell)) is None:
        return lengths
    metres = _distances(points, step)
    return np.fmax(lengths, metres) if modality == "combined" else np.where(np.isnan(metres), lengths, metres)


@kernel
def _distances(planes: Array, step: int) -> Array:
    _, rows, columns = planes.shape
    lengths = np.full((2, rows, columns), np.inf, np.float32)
    for direction, (down, right) in enumerate(((0, step), (step, 0))):
        for y in range(rows - down):
            for x in range(columns - right):
                total = np.float32(0)
                for c in range(3):
                    total += (planes[c, y, x] - planes[c, y + down, x + right]) ** 2
                lengths[direction, y, x] = np.sqrt(total)
    return lengths


def geodesic_neighborhoods(lengths: Array, size: int, step: int, gamma: float) -> Array:
    """Each cell's `size` nearest cells as flat indices, nearest first: cells x size.

    A grid with fewer cells than that within reach gives shorter rows.
    """
    _, rows, columns = lengths.shape
    size = min(size, max(1, rows // step) * max(1, columns // step))
    members = np.empty((rows * columns, size), np.uint32)
    _search(lengths, step, np.float32(gamma), members)
    return members


@kernel
def _search(lengths: Array, step: int, gamma: np.float32, members: Array) -> None:
    """Dijkstra from `LANES` sources at once, with no heap and no branches.

    Each node that a search finds gets the next slot. Its key is its squared distance, whose float
    bits order like integers, with the slot in the low bits: a vectorised minimum over the
    slots gives the next node.
    """
    _, rows, columns = lengths.shape
    cells, size = members.shape
    # Nodes are cells in a padded grid, wide enough for an index difference to tell dx from dy.
    stride = 2 * (columns + step)
    nodes = (rows + 2 * step) * stride
    edges, cell_of = np.full((nodes, 4), np.inf, np.float32), np.zeros(nodes, np.uint32)
    for y in range(rows):
        for x in range(columns):
            node = (y + step) * stride + x
            cell_of[node] = y * columns + x
            if x + step < columns:
                edges[node, 0] = edges[node + step, 1] = min(LONGEST_EDGE, gamma * lengths[0, y, x])
            if y + step < rows:
                edges[node, 2] = edges[node + step * stride, 3] = min(LONGEST_EDGE, gamma * lengths[1, y, x])
    squared_gap = np.empty(2 * nodes, np.float32)
    for dy in range(-rows - step, rows + step):
        for dx in range(-columns - step, columns + step):
            squared_gap[nodes + dy * stride + dx] = dx * dx + dy * dy
    moves = (np.uint64(step), np.uint64(-step), np.uint64(step * stride), np.uint64(-step * stride))

    slots = FIRST_SLOT + 3 * size + 3 + VECTORS
    keys, paths = np.full((LANES, slots), NO_KEY), np.full((LANES, slots), np.inf, np.float32)
    node_in, slot_of = np.zeros((LANES, slots), np.uint32), np.zeros((nodes, LANES), np.uint16)
    last, origins, best = np.empty(LANES, np.uint64), np.empty(LANES, np.uint64), np.empty(LANES, np.uint32)
    for first in range(0, cells, LANES):
        lanes = min(LANES, cells - first)
        for lane in range(lanes):
            source = ((first + lane) // columns + step) * stride + (first + lane) % columns
            node_in[lane, FIRST_SLOT], paths[lane, FIRST_SLOT], keys[lane, FIRST_SLOT] = source, 0, FIRST_SLOT
            last[lane], origins[lane] = FIRST_SLOT, nodes - source
        used = np.uint64(FIRST_SLOT)
        for rank in range(size):
            _least_keys(keys, used, best)
            for lane in range(lanes):
                slot = best[lane] & SLOT_BITS
                here, path, count, origin = node_in[lane, slot], paths[lane, slot], last[lane], origins[lane]
                members[first + lane, rank] = cell_of[here]
                keys[lane, slot], slot_of[here, lane] = NO_KEY, TAKEN
                for direction in range(4):
                    there = here + moves[direction]
                    known = np.uint64(slot_of[there, lane])
                    unseen = np.uint64(known == UNSEEN)
                    count += unseen
                    target = known + unseen * count
                    shortest = min(paths[lane, target], path + edges[here, direction])
                    distance = np.float32(squared_gap[there + origin] + shortest * shortest)
                    keys[lane, target] = (distance.view(np.uint32) & ~SLOT_BITS) | target
                    paths[lane, target], node_in[lane, target], slot_of[there, lane] = shortest, there, target
                last[lane], used = count, max(used, count)
        for lane in range(lanes):
            for slot in range(np.uint64(FIRST_SLOT), last[lane] + np.uint64(1)):
                slot_of[node_in[lane, slot], lane], keys[lane, slot], paths[lane, slot] = (UNSEEN, NO_KEY, np.inf)


@kernel
def _least_keys(keys: Array, last: np.uint64, best: Array) -> None:
    slots = (last + np.uint64(VECTORS - FIRST_SLOT)) & ~np.uint64(VECTORS - 1)
    for lane in range(LANES):
        least = NO_KEY
        for slot in range(slots):
            least = min(least, keys[lane, slot + np.uint64(FIRST_SLOT)])
        best[lane] = least
