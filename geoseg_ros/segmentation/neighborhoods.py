"""Geodesic neighborhoods of cells (Algorithm 1 of the paper)."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.settings import Modality

COLOUR_WEIGHT = 10 / 255  # metres a grey level
LONGEST_EDGE = 1e15  # keeps keys finite: only the padding around the grid is infinitely far
LANES = 16  # searches that run side by side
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
def _search(lengths: Array, step: int, gamma: float, members: Array) -> None:
    """Dijkstra from `LANES` sources at once, with no heap and no branches.

    Each node that a search finds gets the next slot. Its key is its squared distance, whose float
    bits order like integers, with the slot in the low bits: one vector minimum over the slots
    gives every lane's next node.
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

    slots = FIRST_SLOT + 3 * size + 3
    keys, paths = np.full((slots, LANES), NO_KEY), np.full((slots, LANES), np.inf, np.float32)
    node_in, slot_of = np.zeros((slots, LANES), np.uint32), np.zeros((nodes, LANES), np.uint16)
    last, origins, best = np.empty(LANES, np.uint64), np.empty(LANES, np.uint64), np.empty(LANES, np.uint32)
    for first in range(0, cells, LANES):
        lanes = min(LANES, cells - first)
        for lane in range(lanes):
            source = ((first + lane) // columns + step) * stride + (first + lane) % columns
            node_in[FIRST_SLOT, lane], paths[FIRST_SLOT, lane], keys[FIRST_SLOT, lane] = source, 0, FIRST_SLOT
            last[lane], origins[lane] = FIRST_SLOT, nodes - source
        used = np.uint64(FIRST_SLOT)
        for rank in range(size):
            _column_minimum(keys, used, best)
            for lane in range(lanes):
                slot = best[lane] & SLOT_BITS
                here, path, count, origin = node_in[slot, lane], paths[slot, lane], last[lane], origins[lane]
                members[first + lane, rank] = cell_of[here]
                keys[slot, lane], slot_of[here, lane] = NO_KEY, TAKEN
                for direction in range(4):
                    there = here + moves[direction]
                    known = np.uint64(slot_of[there, lane])
                    unseen = np.uint64(known == UNSEEN)
                    count += unseen
                    target = known + unseen * count
                    shortest = min(paths[target, lane], path + edges[here, direction])
                    distance = np.float32(squared_gap[there + origin] + shortest * shortest)
                    keys[target, lane] = (distance.view(np.uint32) & ~SLOT_BITS) | target
                    paths[target, lane], node_in[target, lane], slot_of[there, lane] = shortest, there, target
                last[lane], used = count, max(used, count)
        for lane in range(lanes):
            for slot in range(np.uint64(FIRST_SLOT), last[lane] + np.uint64(1)):
                slot_of[node_in[slot, lane], lane], keys[slot, lane], paths[slot, lane] = (UNSEEN, NO_KEY, np.inf)


@kernel
def _column_minimum(keys: Array, last: int, best: Array) -> None:
    for lane in range(LANES):
        best[lane] = NO_KEY
    for slot in range(np.uint64(FIRST_SLOT), last + np.uint64(1)):
        for lane in range(LANES):
            best[lane] = min(best[lane], keys[slot, lane])
