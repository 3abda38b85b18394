"""Each cell's geodesically nearest cells (Algorithm 1 of the paper)."""

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.settings import Modality
from geoseg_ros.threads import in_spans
from geoseg_ros.vectors import LANES, aligned, bits, filled, floats, gather, least, load, scatter, store, where

COLOUR_WEIGHT = 10 / 255  # metres a grey level
LONGEST_EDGE = 1e15  # keeps keys finite: only the padding around the grid is infinitely far
SLOT_BITS = 2**10 - 1  # a key's low bits name its slot: four for each of at most 250 ranks
NO_KEY = np.int32(2**31 - 1)
CENTRE = 2**13  # added to the two halves of a packed offset, so that neither is negative


def edge_lengths(frame: Frame, cell: int, step: int, modality: Modality) -> Array:
    """The distance from each cell to the cells `step` to its right and below: 2 x rows x columns.

    It is the larger of the colour and the 3D distance; the colour distance alone where depth is missing.
    """
    colours = frame.colours(cell).transpose(2, 0, 1)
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


def nearest_cells(
    lengths: Array, size: int, step: int, gamma: float, threads: int = 1, sources: Array | None = None
) -> Array:
    """The `size` nearest cells of each of the `sources`, or of all cells, as flat indices, nearest first.

    A grid with fewer cells than that within reach gives shorter rows.
    """
    _, rows, columns = lengths.shape
    size = min(size, max(1, rows // step) * max(1, columns // step))
    edges = _padded_edges(lengths, step, np.float32(gamma))
    cells = np.arange(rows * columns) if sources is None else sources
    members = np.empty((len(cells), size), np.uint32)
    in_spans(lambda a, b: _search(edges, columns, step, cells[a:b], members[a:b]), len(cells), threads)
    return members


@kernel
def lenders(members: Array) -> tuple[Array, Array]:
    """A few cells, such that every cell has one among its `members`, and the index of each cell's nearest one."""
    index = np.full(len(members), -1)
    count = 0
    for cell in range(len(members)):
        lent = -1
        for member in members[cell]:
            lent = max(lent, index[member])
        if lent < 0:
            index[cell] = count
            count += 1
    nearest = np.empty(len(members), np.int64)
    for cell in range(len(members)):
        for member in members[cell, ::-1]:
            nearest[cell] = nearest[cell] if index[member] < 0 else index[member]
    return np.flatnonzero(index >= 0), nearest


@kernel
def _padded_edges(lengths: Array, step: int, gamma: np.float32) -> Array:
    """The weights to the right, left, down and up. A margin that cannot be reached saves checks of the bounds."""
    _, rows, columns = lengths.shape
    edges = np.full((rows + 2 * step, columns + step, 4), np.inf, np.float32)
    for y in range(step, rows + step):
        for x in range(columns):
            if x + step < columns:
                edges[y, x, 0] = edges[y, x + step, 1] = min(LONGEST_EDGE, gamma * lengths[0, y - step, x])
            if y < rows:
                edges[y, x, 2] = edges[y + step, x, 3] = min(LONGEST_EDGE, gamma * lengths[1, y - step, x])
    return edges


@kernel
def _search(edges: Array, columns: int, step: int, origins: Array, members: Array) -> None:
    """Dijkstra from one source in each vector lane, with no heap and no branches.

    The node of each rank offers its four neighbours in four slots. A slot's key is its squared
    distance, whose float bits order like integers, with the slot in the low bits: so the least
    key gives the next node. Taking a node withdraws the offers that others made of it.
    """
    stride = edges.shape[1]
    count, size = members.shape
    moves = ((step, 0), (-step, 0), (0, step), (0, -step))
    slots = 4 * (size + 1)
    keys = aligned(slots, NO_KEY)
    paths = aligned(slots, np.float32(0))
    offsets = aligned(slots, np.int32(0))
    taken = aligned(size, np.int32(0))
    cells = aligned(size, np.int32(0))
    first_slot = aligned(len(edges) * stride, np.int32(0))  # of each taken node; slots 0 to 3 are spare
    lanes = load(np.arange(LANES, dtype=np.int32), (0,))
    sources = np.empty((2, LANES), np.int32)
    for start in range(0, count, LANES):
        for lane in range(LANES):
            cell = origins[min(start + lane, count - 1)]
            sources[0, lane] = cell
            sources[1, lane] = (cell // columns + step) * stride + cell % columns
        offset = filled(np.int32(CENTRE << 16 | CENTRE))
        path = filled(np.float32(0))
        for rank in range(size):
            dx = (offset & 0xFFFF) - CENTRE
            dy = (offset >> 16) - CENTRE
            own = 4 * (rank + 1)
            node = load(sources, (1, 0)) + dy * stride + dx
            here = node * LANES + lanes
            store(cells, (rank * LANES,), load(sources, (0, 0)) + dy * columns + dx)
            store(taken, (rank * LANES,), here)
            if rank == size - 1:
                break
            scatter(first_slot, here, filled(np.int32(own)))
            for way in range(4):
                right, down = moves[way]
                theirs = gather(first_slot, here + (down * stride + right) * LANES)
                scatter(keys, (theirs + (way ^ 1)) * LANES + lanes, filled(NO_KEY))
                x = floats(dx + right)
                y = floats(dy + down)
                length = path + gather(edges, node * 4 + way)
                key = bits(x * x + y * y + length * length) & ~SLOT_BITS | own + way
                slot = ((own + way) * LANES,)
                store(keys, slot, where(theirs > 0, filled(NO_KEY), key))
                store(paths, slot, length)
                store(offsets, slot, offset + ((down << 16) + right))
            a = b = c = d = filled(NO_KEY)
            for i in range(4 * LANES, (own + 4) * LANES, 4 * LANES):
                a = least(a, load(keys, (i,)))
                b = least(b, load(keys, (i + LANES,)))
                c = least(c, load(keys, (i + 2 * LANES,)))
                d = least(d, load(keys, (i + 3 * LANES,)))
            best = (least(least(a, b), least(c, d)) & SLOT_BITS) * LANES + lanes
            offset = gather(offsets, best)
            path = gather(paths, best)
        for rank in range(size):
            scatter(first_slot, load(taken, (rank * LANES,)), filled(np.int32(0)))
        for lane in range(min(LANES, count - start)):
            row = members[start + lane]
            ranked = cells[lane:]
            for rank in range(np.uint64(size)):
                row[rank] = ranked[rank * np.uint64(LANES)]
