"""The ray caster: geometry first, which gives labels and depth, then colour."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.classes import HORIZONTAL, MARKING, ROAD, VEHICLE, VERTICAL

STEP = 0.05  # metres of centre line a row
SLAB = 1.0  # metres of centre line whose edges are listed together
MARGIN = 120.0  # metres of street before the start and after the end
HORIZON = 55.0  # depth at which the ground ends
KERB = 0.12
PATCH = 2.0  # metres across a patch of wrong labels, roughly
TILE = 8  # pixels a side that are tested against a solid together
BLOCK = 40  # the same, for a first and coarser test
SKY, ON_GROUND, ON_KERB_FACE = -1, -2, -3  # what a pixel hits, besides a solid's index

_LOOKS = ("verge_width", "dash", "road_tone", "strip_tone", "pavement_tone", "kerb_tone", "warmth", "tile")
_PAVINGS = [(name, "i8") for name in ("strip", "verge", "pavement")]
ROW = np.dtype([(name, "f8") for name in ("along", "x", "y", "cos", "sin", *_LOOKS)] + _PAVINGS)
# What a pixel hits, where on it (street coordinates, or a solid's own -1..1), and the normal there.
HIT = np.dtype([(name, "f8") for name in ("depth", "what", "u", "v", "w", "nx", "ny", "nz")])


class Layer(IntEnum):
    """The ground is raised pavement, except inside these outlines."""

    ROAD = 0
    PAINT = 1  # shows on road only
    STRIP = 2  # road that is paved for parking
    FLUSH = 3  # pavement that is level with the road


class Paving(IntEnum):
    ASPHALT = 0
    SLABS = 1
    COBBLES = 2
    GRASS = 3


class Finish(IntEnum):
    PLAIN = 0
    ROUGH = 1
    BRICKS = 2
    FACADE = 3
    FENCE = 4
    LEAVES = 5
    SPOKES = 6
    WHEEL = 7
    PANEL = 8
    BODY = 9
    CABIN = 10


@inlined
def _noise(table: Array, x: float, y: float) -> float:
    """Smooth noise in -1..1 with features one unit wide."""
    left, top = math.floor(x), math.floor(y)
    a, b = x - left, y - top
    i, j, k, m = left & 255, top & 255, (left + 1) & 255, (top + 1) & 255
    return (table[j, i] * (1 - a) + table[j, k] * a) * (1 - b) + (table[m, i] * (1 - a) + table[m, k] * a) * b


@inlined
def _fraction(x: float) -> float:
    return x - math.floor(x)


@inlined
def _row(rows: Array, along: float) -> int:
    return min(max(int((along + MARGIN) / STEP + 0.5), 0), len(rows) - 1)


@inlined
def _slab(starts: Array, along: float) -> int:
    return min(max(int((along + MARGIN) / SLAB), 0), starts.shape[1] - 2)


@inlined
def _on_street(rows: Array, sign: float, along: float, x: float, y: float) -> tuple[float, float]:
    """A world point's metres along and across the centre line, found from a guess of `along`."""
    across = 0.0
    for _ in range(3):
        row = rows[_row(rows, along)]
        ahead = (x - row.x) * row.cos + (y - row.y) * row.sin
        along, across = row.along + ahead, sign * ((y - row.y) * row.cos - (x - row.x) * row.sin)
        if abs(ahead) < 2 * STEP or len(rows) == 1:
            break
    return along, across


@inlined
def _is_in(layer: int, edges: Array, starts: Array, along: float, across: float) -> bool:
    slab, winding = _slab(starts, along), 0.0
    for k in range(starts[layer, slab], starts[layer, slab + 1]):
        x0, y0, x1, y1 = edges[k, 0], edges[k, 1], edges[k, 2], edges[k, 3]
        crossed = (x0 <= along) & (along < x1) & ((across - y0) * (x1 - x0) > (y1 - y0) * (along - x0))
        winding += crossed * edges[k, 4]
    return winding > 0


@inlined
def _is_raised(edges: Array, starts: Array, along: float, across: float) -> bool:
    on_road = _is_in(Layer.ROAD.value, edges, starts, along, across)
    return not (on_road | _is_in(Layer.FLUSH.value, edges, starts, along, across))


@inlined
def _from_kerb(edges: Array, starts: Array, along: float, across: float) -> float:
    """Metres to the road's nearest edge, up to 2."""
    square, road = 4.0, Layer.ROAD.value
    for k in range(starts[road, _slab(starts, along - 2)], starts[road, _slab(starts, along + 2) + 1]):
        x, y = along - edges[k, 0], across - edges[k, 1]
        dx, dy = edges[k, 2] - edges[k, 0], edges[k, 3] - edges[k, 1]
        share = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
        square = min(square, (x - share * dx) ** 2 + (y - share * dy) ** 2)
    return math.sqrt(square)


@kernel
def are_raised(rows: Array, sign: float, edges: Array, starts: Array, points: Array) -> Array:
    raised = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        along, across = _on_street(rows, sign, 0.0, points[i, 0], points[i, 1])
        raised[i] = _is_raised(edges, starts, along, across)
    return raised


@kernel
def cast_ground(
    rows: Array,
    sign: float,
    edges: Array,
    starts: Array,
    eye: Array,
    rays: Array,
    here: float,
    hits: Array,
    labels: Array,
) -> None:
    for i in range(rays.shape[0]):
        guess = here
        for j in range(rays.shape[1]):
            dx, dy, dz, hit = rays[i, j, 0], rays[i, j, 1], rays[i, j, 2], hits[i, j]
            hit.depth, hit.what, labels[i, j] = np.inf, SKY, VERTICAL
            if dz * HORIZON > -eye[2]:
                continue
            depth, what, label = (KERB - eye[2]) / dz, ON_GROUND, HORIZONTAL
            along, across = _on_street(rows, sign, guess, eye[0] + depth * dx, eye[1] + depth * dy)
            guess = along
            if not _is_raised(edges, starts, along, across):
                near, depth = depth, -eye[2] / dz
                along, across = _on_street(rows, sign, along, eye[0] + depth * dx, eye[1] + depth * dy)
                if _is_in(Layer.ROAD.value, edges, starts, along, across):
                    label = MARKING if _is_in(Layer.PAINT.value, edges, starts, along, across) else ROAD
                elif not _is_in(Layer.FLUSH.value, edges, starts, along, across):
                    what = ON_KERB_FACE
                    for _ in range(5):
                        half = (near + depth) / 2
                        u, v = _on_street(rows, sign, along, eye[0] + half * dx, eye[1] + half * dy)
                        near, depth = (near, half) if _is_raised(edges, starts, u, v) else (half, depth)
            hit.depth, hit.what, hit.u, hit.v, labels[i, j] = depth, what, along, across, label


@inlined
def _keep_visible(
    eye: Array, rays: Array, top: int, left: int, size: int, solids: Array, turns: Array, among: Array, kept: Array
) -> int:
    """Fill `kept` with those of `among` that reach into the cone of a square of pixels, and say how many do."""
    bottom, right = min(top + size, rays.shape[0] - 1), min(left + size, rays.shape[1] - 1)
    corners, count = ((top, left), (top, right), (bottom, right), (bottom, left)), len(among)
    for k in range(count):
        kept[k] = among[k]
    for wall in range(4):
        (i, j), (m, n) = corners[wall], corners[(wall + 1) % 4]
        x = rays[i, j, 1] * rays[m, n, 2] - rays[i, j, 2] * rays[m, n, 1]
        y = rays[i, j, 2] * rays[m, n, 0] - rays[i, j, 0] * rays[m, n, 2]
        z = rays[i, j, 0] * rays[m, n, 1] - rays[i, j, 1] * rays[m, n, 0]
        before, count = count, 0
        for k in range(before):
            s = kept[k]
            cos, sin = turns[s, 0], turns[s, 1]
            reach = solids[s, 4] * abs(x * cos + y * sin) + solids[s, 5] * abs(y * cos - x * sin)
            inside = (solids[s, 0] - eye[0]) * x + (solids[s, 1] - eye[1]) * y + (solids[s, 2] - eye[2]) * z
            kept[count] = s
            count += inside >= -reach - solids[s, 6] * abs(z)
    return count


@inlined
def _has_hole(solid: Array, noise: Array, u: float, v: float, w: float) -> bool:
    if int(solid[8]) == Finish.SPOKES:
        return u * u + w * w < 0.72
    if int(solid[8]) == Finish.FENCE:
        return _fraction(u * solid[4] * 7) < 0.4 and abs(w) < 0.8
    if int(solid[8]) == Finish.LEAVES:
        return _noise(noise, (u * solid[4] + v * solid[5]) * 5, w * solid[6] * 5) > 0.95 - 0.7 * w * w * w
    return False


@inlined
def _draw(
    index: int,
    top: int,
    left: int,
    eye: Array,
    rays: Array,
    solids: Array,
    turns: Array,
    faces: Array,
    noise: Array,
    hits: Array,
    labels: Array,
) -> None:
    """One solid in one tile."""
    cos, sin, form = turns[index, 0], turns[index, 1], int(solids[index, 7])
    sx, sy, sz = 1 / solids[index, 4], 1 / solids[index, 5], 1 / solids[index, 6]
    x, y = eye[0] - solids[index, 0], eye[1] - solids[index, 1]
    ox, oy, oz = (x * cos + y * sin) * sx, (y * cos - x * sin) * sy, (eye[2] - solids[index, 2]) * sz
    outside = max(abs(ox), abs(oy), abs(oz)) - 1
    porous = int(solids[index, 8]) in (Finish.SPOKES.value, Finish.FENCE.value, Finish.LEAVES.value)
    for i in range(top, min(top + TILE, labels.shape[0])):
        for j in range(left, min(left + TILE, labels.shape[1])):
            x, y, hit = rays[i, j, 0], rays[i, j, 1], hits[i, j]
            dx, dy, dz = (x * cos + y * sin) * sx, (y * cos - x * sin) * sy, rays[i, j, 2] * sz
            if hit.depth * max(abs(dx), abs(dy), abs(dz)) < outside:
                continue
            ix, iy, iz = 1 / dx, 1 / dy, 1 / dz
            tx, ty, tz, wx, wy, wz = -ox * ix, -oy * iy, -oz * iz, abs(ix), abs(iy), abs(iz)
            enter = max(tx - wx, ty - wy, tz - wz)
            leave = min(tx + wx, ty + wy, tz + wz, hit.depth)
            if not max(enter, 0.0) < leave:
                continue
            nx = -math.copysign(enter == tx - wx, dx)
            ny = -math.copysign(enter == ty - wy, dy)
            nz = -math.copysign(enter == tz - wz, dz)
            for k in range(faces.shape[1]):
                px, py, pz, offset = faces[form, k, 0], faces[form, k, 1], faces[form, k, 2], faces[form, k, 3]
                if offset == 0 or enter >= leave:
                    break
                slope = px * dx + py * dy + pz * dz
                crossing = (offset - px * ox - py * oy - pz * oz) / slope
                if slope >= 0:
                    leave = min(leave, crossing)
                elif crossing > enter:
                    enter, nx, ny, nz = crossing, px, py, pz
            u, v, w = ox + enter * dx, oy + enter * dy, oz + enter * dz
            if 0 < enter < leave and not (porous and _has_hole(solids[index], noise, u, v, w)):
                hit.depth, hit.what, hit.u, hit.v, hit.w = enter, index, u, v, w
                hit.nx, hit.ny, hit.nz = nx * sx, ny * sy, nz * sz
                labels[i, j] = solids[index, 9]


@kernel
def cast_solids(eye: Array, rays: Array, solids: Array, faces: Array, noise: Array, hits: Array, labels: Array) -> None:
    """Draw solids over the ground, one tile of pixels at a time, skipping those outside the tile's cone."""
    rows, columns = labels.shape
    turns = np.column_stack((np.cos(solids[:, 3]), np.sin(solids[:, 3])))
    every = np.arange(len(solids))
    in_block, in_tile = np.empty_like(every), np.empty_like(every)
    for block_top in range(0, rows, BLOCK):
        for block_left in range(0, columns, BLOCK):
            near = in_block[: _keep_visible(eye, rays, block_top, block_left, BLOCK, solids, turns, every, in_block)]
            for top in range(block_top, min(block_top + BLOCK, rows), TILE):
                for left in range(block_left, min(block_left + BLOCK, columns), TILE):
                    for k in range(_keep_visible(eye, rays, top, left, TILE, solids, turns, near, in_tile)):
                        _draw(in_tile[k], top, left, eye, rays, solids, turns, faces, noise, hits, labels)


@kernel
def mislabel(eye: Array, rays: Array, hits: Array, noise: Array, threshold: float, labels: Array) -> None:
    """Swap road with pavement, and vehicles with what else stands, wherever noise fixed in the world is high."""
    for i in range(rays.shape[0]):
        for j in range(rays.shape[1]):
            hit, label = hits[i, j], labels[i, j]
            if hit.what == SKY:
                continue
            x, y = eye[0] + hit.depth * rays[i, j, 0], eye[1] + hit.depth * rays[i, j, 1]
            z = eye[2] + hit.depth * rays[i, j, 2]
            if _noise(noise, (x + z) / PATCH, (y + z) / PATCH) > threshold:
                if hit.what < 0:
                    labels[i, j] = ROAD if label == HORIZONTAL else HORIZONTAL
                else:
                    labels[i, j] = VERTICAL if label == VEHICLE else VEHICLE


@inlined
def _bond(noise: Array, x: float, y: float, joint: float, sharpness: float) -> float:
    """The brightness of unit tiles laid in a running bond."""
    x += 0.5 * math.floor(y)
    if _fraction(x) < joint or _fraction(y) < joint:
        return 1 - 0.4 * sharpness
    return 1 + 0.14 * noise[math.floor(x) & 255, math.floor(y) & 255]


@inlined
def _ground_colour(
    hit: Any, rows: Array, edges: Array, starts: Array, noise: Array, label: int
) -> tuple[float, float, float]:
    along, across, row = hit.u, hit.v, rows[_row(rows, hit.u)]
    sharpness = 1 / (1 + 0.03 * hit.depth * hit.depth)  # fine texture fades before it can alias
    blotch, patch = _noise(noise, along * 0.4, across * 0.9), _noise(noise, along * 5, across * 5)
    grain = sharpness * _noise(noise, along * 33, across * 33)
    beyond = _from_kerb(edges, starts, along, across)
    if label == MARKING:
        tone, paving, warmth = 0.8 + 0.15 * patch, Paving.ASPHALT.value, 0.02
    elif label == ROAD and _is_in(Layer.STRIP.value, edges, starts, along, across):
        tone, paving, warmth = row.strip_tone, row.strip, 0.2 * row.warmth
    elif label == ROAD:
        tone, paving, warmth = row.road_tone, Paving.ASPHALT.value, 0.2 * row.warmth
    elif beyond < 0.15 or hit.what == ON_KERB_FACE:
        tone = row.kerb_tone * (0.7 if hit.what == ON_KERB_FACE or _fraction(along) < 0.03 else 1.0)
        paving, warmth = Paving.ASPHALT.value, 0.03
    else:
        tone, paving, warmth = (row.pavement_tone, row.verge if beyond < row.verge_width else row.pavement, row.warmth)
    tone *= 1 + 0.13 * blotch + 0.06 * patch + 0.2 * grain
    if label == ROAD and beyond < 0.25:
        tone *= 0.86 + 0.15 * patch  # dirt in the gutter
    if paving == Paving.GRASS:
        tone = (0.2 + 0.3 * tone) * (1 + 0.25 * patch + 0.5 * grain)
        return 0.4 * tone, tone, (0.62 + 2 * warmth + 0.15 * blotch) * tone
    if paving == Paving.SLABS:
        tone *= _bond(noise, along / row.tile, across / row.tile, 0.06, sharpness)
    elif paving == Paving.COBBLES:
        tone *= _bond(noise, along / 0.17, across / 0.12, 0.16, sharpness)
    elif abs(blotch + 0.12 * patch - 0.4) < 0.006:
        tone *= 0.6  # a crack
    return tone * (1 - warmth), tone, tone * (1 + warmth)


@inlined
def _solid_colour(hit: Any, solid: Array, noise: Array) -> tuple[float, float, float, float]:
    """Blue, green, red, and how much the surface mirrors."""
    finish, u, v, w = int(solid[8]), hit.u, hit.v, hit.w
    x, z = u * solid[4] + v * solid[5], w * solid[6] + solid[2]
    tone, gloss = 1 + 0.07 * _noise(noise, x * 3, z * 3), 0.0
    on_flank = abs(hit.ny) > abs(hit.nx) and abs(hit.ny) > abs(hit.nz)
    if finish == Finish.LEAVES:
        tone += 0.6 * _noise(noise, x * 14, z * 14) + 0.4 * _noise(noise, x * 3.1, z * 3.1)
    elif finish == Finish.ROUGH or finish == Finish.FENCE:
        tone += 0.35 * _noise(noise, x * 25, z * 4)
    elif finish == Finish.BRICKS or finish == Finish.FACADE:
        if finish == Finish.FACADE and _fraction(x / 2.3) < 0.5 and 0.33 < _fraction(z / 3) < 0.8:
            if abs(_fraction(x / 2.3) - 0.25) < 0.22 and abs(_fraction(z / 3) - 0.565) < 0.21:
                return 0.08, 0.07, 0.06, 0.25
            return 0.8, 0.8, 0.8, 0.0
        if finish == Finish.BRICKS or solid[10] < 0.45:
            tone *= _bond(noise, x / 0.3, z / 0.11, 0.14, 1 / (1 + 0.02 * hit.depth * hit.depth))
        tone *= (0.7 if z < 0.5 else 1.0) + 0.08 * _noise(noise, x * 16, z * 16)
    elif finish == Finish.WHEEL:
        radius = u * u + w * w
        if radius > 0.42 or not on_flank or (radius > 0.05 and math.sin(5 * math.atan2(u, w)) > 0.4):
            return 0.05, 0.05, 0.05, 0.0
    elif finish == Finish.BODY:
        gloss = 0.16
        if (on_flank and math.hypot((abs(u) - 0.62) * solid[4], z - 0.32) < 0.41) or w < -0.86:
            return 0.03, 0.03, 0.03, 0.0
        if abs(u) > 0.88 and 0.25 < w < 0.62 and abs(v) > 0.55:
            return (0.8, 0.8, 0.8, 0.3) if u > 0 else (0.05, 0.05, 0.6, 0.2)
        if abs(u) > 0.95 and abs(v) < 0.5 and -0.5 < w < 0.3:
            return (0.85, 0.85, 0.85, 0.0) if abs(v) < 0.28 and w < -0.2 else (0.06, 0.06, 0.06, 0.0)
        seam = abs(u - 0.38) < 0.005 or abs(u + 0.08) < 0.005 or abs(w + 0.25) < 0.04
        if on_flank and (seam or (abs(abs(u + 0.22) - 0.22) < 0.04 and abs(w - 0.6) < 0.05)):
            tone *= 0.45
    elif finish == Finish.CABIN:
        gloss = 0.16
        pillar = abs(u + 0.05) < 0.04 or u > 0.62 - 0.27 * w or u < -0.72 + 0.15 * w if on_flank else abs(v) > 0.75
        if -0.62 < w < 0.68 and not pillar:
            return 0.06, 0.05, 0.04, 0.25
    elif finish == Finish.PANEL:
        gloss = 0.1
    return solid[10] * tone, solid[11] * tone, solid[12] * tone, gloss


@kernel
def shade(
    rows: Array,
    edges: Array,
    starts: Array,
    eye: Array,
    rays: Array,
    hits: Array,
    labels: Array,
    solids: Array,
    noise: Array,
    shadows: Array,
    shadow_frame: Array,
    light: Array,
    wetness: float,
) -> Array:
    """Colours in 0..1. `light` holds the sun's direction, the sun's colour and the sky's.

    `shadows` maps the ground, from the x, y and pixels a metre in `shadow_frame`: sunlight, then skylight.
    """
    image = np.empty(rays.shape, np.float32)
    cosines, sines = np.cos(solids[:, 3]), np.sin(solids[:, 3])
    for i in range(rays.shape[0]):
        for j in range(rays.shape[1]):
            dx, dy, dz, hit = rays[i, j, 0], rays[i, j, 1], rays[i, j, 2], hits[i, j]
            inverse = 1 / math.sqrt(dx * dx + dy * dy + dz * dz)
            if hit.what == SKY:
                skyline = 0.08 + 0.07 * _noise(noise, 9 * dx * inverse, 9 * dy * inverse)
                cloud = _noise(noise, 4 * (dx + dy) * inverse, 11 * dz * inverse)
                for c in range(3):
                    image[i, j, c] = light[2, c] * (1.5 + 0.25 * cloud if dz * inverse > skyline else 0.35)
                continue
            x, y, z = eye[0] + hit.depth * dx, eye[1] + hit.depth * dy, eye[2] + hit.depth * dz
            if hit.what < 0:
                blue, green, red = _ground_colour(hit, rows, edges, starts, noise, labels[i, j])
                nx, ny, nz, lean = 0.0, 0.0, 1.0, 0.0
                gloss = wetness * max(0.0, 0.1 + 0.25 * _noise(noise, x * 0.8, y * 0.8))
            else:
                index = int(hit.what)
                blue, green, red, gloss = _solid_colour(hit, solids[index], noise)
                cos, sin = cosines[index], sines[index]
                norm = 1 / math.sqrt(hit.nx**2 + hit.ny**2 + hit.nz**2)
                nx, ny = (hit.nx * cos - hit.ny * sin) * norm, (hit.nx * sin + hit.ny * cos) * norm
                nz, lean = hit.nz * norm + 0.35 * hit.w * (gloss > 0), 0.45
            column = int((x + lean * nx - shadow_frame[0]) * shadow_frame[2])
            row = int((y + lean * ny - shadow_frame[1]) * shadow_frame[2])
            sun, sky = max(0.0, nx * light[0, 0] + ny * light[0, 1] + nz * light[0, 2]), 0.8 + 0.2 * nz
            if 0 <= row < shadows.shape[0] and 0 <= column < shadows.shape[1] and z < 2.5:
                sun *= shadows[row, column, 0] / 255
                sky *= shadows[row, column, 1] / 255 if hit.what < 0 else 1.0
            mirrored = 0.0
            if gloss > 0:
                bounce = -2 * (dx * nx + dy * ny + dz * nz)
                rx, ry, rz = ((dx + bounce * nx) * inverse, (dy + bounce * ny) * inverse, (dz + bounce * nz) * inverse)
                scene = _noise(noise, 5 * (rx + ry) + x + y, 9 * rz)
                mirrored = gloss * sky * (1.6 if rz > 0.2 + 0.3 * scene else 0.4 + 0.3 * scene)
            damp = 1 - 0.35 * wetness * (hit.what < 0)
            for c, albedo in enumerate((blue, green, red)):
                image[i, j, c] = albedo * damp * (sun * light[1, c] + sky * light[2, c]) + mirrored * light[2, c]
    return image
