"""The ray caster: geometry first, which gives labels and depth, then colour."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.classes import HORIZONTAL, MARKING, ROAD, VERTICAL

STEP = 0.05  # metres of street a row of the ground table
MARGIN = 120.0  # metres of street before the start and after the end
FAR_KERB = -8.5  # the other side of the street
HORIZON = 55.0  # depth at which the ground ends
KERB = 0.12
TILE = 8
SKY, ON_GROUND, ON_KERB_FACE = -1, -2, -3  # what a pixel hits, besides a solid's index

_LOOKS = ("verge_width", "dash", "road_tone", "strip_tone", "pavement_tone", "kerb_tone", "warmth", "tile")
_PAVINGS = [(name, "i8") for name in ("strip", "verge", "pavement")]
GROUND = np.dtype([(name, "f8") for name in ("x", "y", "cos", "sin", "kerb", *_LOOKS)] + _PAVINGS)
# What a pixel hits, where on it (street coordinates, or a solid's own -1..1), and the normal there.
HIT = np.dtype([(name, "f8") for name in ("depth", "what", "u", "v", "w", "nx", "ny", "nz")])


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
def _row(ground: Array, along: float) -> Any:
    return ground[min(max(int((along + MARGIN) / STEP + 0.5), 0), len(ground) - 1)]


@inlined
def _on_street(ground: Array, sign: float, along: float, x: float, y: float) -> tuple[float, float, bool]:
    """A world point's street coordinates, found from a guess of `along`, and whether it is pavement."""
    across = 0.0
    for _ in range(3):
        along = round(along / STEP) * STEP
        row = _row(ground, along)
        along += (x - row.x) * row.cos + (y - row.y) * row.sin
        across = sign * ((y - row.y) * row.cos - (x - row.x) * row.sin)
    return along, across, across > _row(ground, along).kerb or across < FAR_KERB


@inlined
def _is_marking(ground: Array, along: float, across: float) -> bool:
    row = _row(ground, along)
    edge = abs(across + 1.12) < 0.06 and row.kerb > -0.5 and _fraction(along / 2) < row.dash
    return edge or (abs(across + 4.9) < 0.06 and _fraction(along / 9) < 0.4)


@kernel
def cast_ground(eye: Array, rays: Array, ground: Array, sign: float, here: float, hits: Array, labels: Array) -> None:
    for i in range(rays.shape[0]):
        for j in range(rays.shape[1]):
            dx, dy, dz, hit = rays[i, j, 0], rays[i, j, 1], rays[i, j, 2], hits[i, j]
            hit.depth, hit.what, labels[i, j] = np.inf, SKY, VERTICAL
            if dz * HORIZON > -eye[2]:
                continue
            depth, what = (KERB - eye[2]) / dz, ON_GROUND
            along, across, raised = _on_street(ground, sign, here, eye[0] + depth * dx, eye[1] + depth * dy)
            if not raised:
                near, depth = depth, -eye[2] / dz
                along, across, raised = _on_street(ground, sign, along, eye[0] + depth * dx, eye[1] + depth * dy)
                if raised:
                    what = ON_KERB_FACE
                    for _ in range(5):
                        half = (near + depth) / 2
                        inside = _on_street(ground, sign, along, eye[0] + half * dx, eye[1] + half * dy)[2]
                        near, depth = (near, half) if inside else (half, depth)
            hit.depth, hit.what, hit.u, hit.v, hit.w = depth, what, along, across, raised
            labels[i, j] = HORIZONTAL if raised else MARKING if _is_marking(ground, along, across) else ROAD


@inlined
def _outside_tile(solid: Array, cos: float, sin: float, eye: Array, walls: Array) -> bool:
    for k in range(4):
        x, y, z = walls[k, 0], walls[k, 1], walls[k, 2]
        reach = solid[4] * abs(x * cos + y * sin) + solid[5] * abs(y * cos - x * sin) + solid[6] * abs(z)
        if (solid[0] - eye[0]) * x + (solid[1] - eye[1]) * y + (solid[2] - eye[2]) * z < -reach:
            return True
    return False


@inlined
def _has_hole(solid: Array, noise: Array, u: float, v: float, w: float) -> bool:
    if int(solid[8]) == Finish.SPOKES:
        return u * u + w * w < 0.72
    if int(solid[8]) == Finish.FENCE:
        return _fraction(u * solid[4] * 7) < 0.4 and abs(w) < 0.8
    if int(solid[8]) == Finish.LEAVES:
        return _noise(noise, (u * solid[4] + v * solid[5]) * 5, w * solid[6] * 5) > 0.95 - 0.7 * w * w * w
    return False


@kernel
def cast_solids(eye: Array, rays: Array, solids: Array, faces: Array, noise: Array, hits: Array, labels: Array) -> None:
    """Draw solids over the ground, one tile of pixels at a time, skipping those outside the tile's cone."""
    rows, columns = labels.shape
    cosines, sines, walls = np.cos(solids[:, 3]), np.sin(solids[:, 3]), np.empty((4, 3))
    for top in range(0, rows, TILE):
        for left in range(0, columns, TILE):
            bottom, right = min(top + TILE, rows - 1), min(left + TILE, columns - 1)
            corners = (rays[top, left], rays[top, right], rays[bottom, right], rays[bottom, left])
            for k in range(4):
                a, b = corners[k], corners[(k + 1) % 4]
                for axis in range(3):
                    walls[k, axis] = a[axis - 2] * b[axis - 1] - a[axis - 1] * b[axis - 2]
            for index in range(len(solids)):
                solid, cos, sin = solids[index], cosines[index], sines[index]
                if _outside_tile(solid, cos, sin, eye, walls):
                    continue
                form, sx, sy, sz = int(solid[7]), 1 / solid[4], 1 / solid[5], 1 / solid[6]
                x, y = eye[0] - solid[0], eye[1] - solid[1]
                ox, oy, oz = (x * cos + y * sin) * sx, (y * cos - x * sin) * sy, (eye[2] - solid[2]) * sz
                for i in range(top, min(top + TILE, rows)):
                    for j in range(left, min(left + TILE, columns)):
                        x, y, hit = rays[i, j, 0], rays[i, j, 1], hits[i, j]
                        dx, dy, dz = (x * cos + y * sin) * sx, (y * cos - x * sin) * sy, rays[i, j, 2] * sz
                        tx, ty, tz = -ox / dx, -oy / dy, -oz / dz
                        wx, wy, wz = abs(1 / dx), abs(1 / dy), abs(1 / dz)
                        enter = max(tx - wx, ty - wy, tz - wz)
                        leave = min(tx + wx, ty + wy, tz + wz, hit.depth)
                        if not max(enter, 0.0) < leave:
                            continue
                        nx = -math.copysign(enter == tx - wx, dx)
                        ny = -math.copysign(enter == ty - wy, dy)
                        nz = -math.copysign(enter == tz - wz, dz)
                        for k in range(faces.shape[1]):
                            px, py, pz, offset = (
                                faces[form, k, 0],
                                faces[form, k, 1],
                                faces[form, k, 2],
                                faces[form, k, 3],
                            )
                            if offset == 0 or enter >= leave:
                                break
                            slope = px * dx + py * dy + pz * dz
                            crossing = (offset - px * ox - py * oy - pz * oz) / slope
                            if slope >= 0:
                                leave = min(leave, crossing)
                            elif crossing > enter:
                                enter, nx, ny, nz = crossing, px, py, pz
                        u, v, w = ox + enter * dx, oy + enter * dy, oz + enter * dz
                        if 0 < enter < leave and not _has_hole(solid, noise, u, v, w):
                            hit.depth, hit.what, hit.u, hit.v, hit.w = enter, index, u, v, w
                            hit.nx, hit.ny, hit.nz = nx * sx, ny * sy, nz * sz
                            labels[i, j] = solid[9]


@inlined
def _bond(noise: Array, x: float, y: float, joint: float, sharpness: float) -> float:
    """The brightness of unit tiles laid in a running bond."""
    x += 0.5 * math.floor(y)
    if _fraction(x) < joint or _fraction(y) < joint:
        return 1 - 0.4 * sharpness
    return 1 + 0.14 * noise[math.floor(x) & 255, math.floor(y) & 255]


@inlined
def _ground_colour(hit: Any, ground: Array, noise: Array, label: int) -> tuple[float, float, float]:
    along, across, row = hit.u, hit.v, _row(ground, hit.u)
    sharpness = 1 / (1 + 0.03 * hit.depth * hit.depth)  # fine texture fades before it can alias
    blotch, patch = _noise(noise, along * 0.4, across * 0.9), _noise(noise, along * 5, across * 5)
    grain = sharpness * _noise(noise, along * 33, across * 33)
    beyond = max(across - row.kerb, FAR_KERB - across)
    if label == MARKING:
        tone, paving, warmth = 0.8 + 0.15 * patch, Paving.ASPHALT.value, 0.02
    elif label == ROAD and -1.1 < across < 6 and row.kerb < 6:
        tone, paving, warmth = row.strip_tone, row.strip, 0.2 * row.warmth
    elif label == ROAD:
        tone, paving, warmth = row.road_tone, Paving.ASPHALT.value, 0.2 * row.warmth
    elif beyond < 0.15 or hit.what == ON_KERB_FACE:
        tone = row.kerb_tone * (0.7 if hit.what == ON_KERB_FACE or _fraction(along) < 0.03 else 1.0)
        paving, warmth = Paving.ASPHALT.value, 0.03
    else:
        tone, paving, warmth = (row.pavement_tone, row.verge if beyond < row.verge_width else row.pavement, row.warmth)
    tone *= 1 + 0.13 * blotch + 0.06 * patch + 0.2 * grain
    if label == ROAD and beyond > -0.25:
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
    eye: Array,
    rays: Array,
    hits: Array,
    labels: Array,
    solids: Array,
    ground: Array,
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
                blue, green, red = _ground_colour(hit, ground, noise, labels[i, j])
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
