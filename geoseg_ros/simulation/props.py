"""Vehicles and street furniture, as solids around their own origin with x forward."""

import colorsys
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.classes import VEHICLE, VERTICAL
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation.render import Finish
from geoseg_ros.simulation.solids import Form, Solid, table

Colour = tuple[float, ...]  # blue, green, red in 0..1
Span = tuple[float, float]

VEHICLE_LENGTHS = {"car": (3.5, 5.0), "van": (4.8, 6.2), "truck": (6.2, 7.5), "bus": (10.5, 12.5)}
DARK = (0.04, 0.04, 0.04)
WHITE = (0.9, 0.9, 0.9)


def colour(rng: Generator, hue: Span = (0, 1), saturation: Span = (0, 0.8), value: Span = (0.1, 0.9)) -> Colour:
    return colorsys.hsv_to_rgb(rng.uniform(*hue), rng.uniform(*saturation), rng.uniform(*value))[::-1]


def part(
    form: Form, finish: Finish, tint: Colour, x: Span, width: float, z: Span, y: float = 0.0, label: int = VERTICAL
) -> Solid:
    half = (x[1] - x[0]) / 2, width / 2, (z[1] - z[0]) / 2
    return Solid(sum(x) / 2, y, sum(z) / 2, 0.0, *half, form, finish, label, *tint)


def placed(solids: list[Solid], pose: Pose, lift: float = 0.0) -> list[Solid]:
    spots = [pose @ Pose(solid.along, solid.across, solid.yaw) for solid in solids]
    return [s._replace(along=at.x, across=at.y, yaw=at.yaw, z=s.z + lift) for s, at in zip(solids, spots)]


def vehicle(rng: Generator, kind: str, length: float, width: float) -> list[Solid]:
    if kind == "bus":
        return bus(rng, length)
    paint = colour(rng) if rng.random() < 0.45 else colour(rng, saturation=(0, 0.08), value=(0.04, 0.95))
    end = length / 2
    clearance = rng.uniform(0.28, 0.38) if kind == "truck" else rng.uniform(0.14, 0.24)
    waist = rng.uniform(0.85, 1.05) + 0.15 * (kind != "car")
    radius = rng.uniform(0.29, 0.36) + 0.08 * (kind == "truck")
    solids = [part(Form.BODY, Finish.BODY, paint, (-end, end), width, (clearance, waist))]
    if kind == "car":
        form, rear = (Form.SALOON_CABIN, -0.78) if rng.random() < 0.4 else (Form.ESTATE_CABIN, -0.95)
        height = (waist - 0.06, waist + rng.uniform(0.45, 0.65))
        solids.append(part(form, Finish.CABIN, paint, (rear * end, 0.55 * end), width - 0.1, height))
    else:
        cab = rng.choice([-end + 0.05, end - 2.3]) if kind == "van" else end - 2.0
        roof = rng.uniform(1.9, 2.5)
        front = end - (0.55 if kind == "van" else 0.1)
        solids.append(part(Form.VAN_CABIN, Finish.CABIN, paint, (cab, front), width - 0.06, (waist - 0.15, roof)))
        if cab > 0:
            tint, top = (paint, roof) if kind == "van" else (colour(rng, value=(0.5, 0.95)), roof + 0.7)
            solids.append(part(Form.BOX, Finish.PANEL, tint, (-end + 0.03, cab), width - 0.05, (waist - 0.1, top)))
    rim = colour(rng, saturation=(0, 0.05), value=(0.1, 0.85))
    for x in (-0.62 * end, 0.62 * end):
        for y in (width / 2 - 0.1, 0.1 - width / 2):
            solids.append(part(Form.WHEEL, Finish.WHEEL, rim, (x - radius, x + radius), 0.23, (0, 2 * radius), y))
    return [solid._replace(label=VEHICLE) for solid in solids]


def bus(rng: Generator, length: float) -> list[Solid]:
    paint, end, width = colour(rng, value=(0.4, 0.95)), length / 2, 2.5
    solids = [
        part(Form.BOX, Finish.PANEL, paint, (-end, end), width, (0.3, 3.1)),
        part(Form.BOX, Finish.PANEL, DARK, (0.3 - end, end + 0.01), width + 0.02, (1.4, 2.5)),
        *(
            part(Form.WHEEL, Finish.WHEEL, paint, (x - 0.5, x + 0.5), 0.3, (0, 1), y)
            for x in (-0.55 * end, 0.6 * end)
            for y in (-1.11, 1.11)
        ),
    ]
    return [solid._replace(label=VEHICLE) for solid in solids]


def trailer(rng: Generator, length: float) -> list[Solid]:
    paint, end = colour(rng, value=(0.4, 0.95)), length / 2
    solids = [
        part(Form.BOX, Finish.PANEL, paint, (-end, end), 2.3, (0.6, 3)),
        *(
            part(Form.WHEEL, Finish.WHEEL, paint, (-0.3 * end - 0.4, -0.3 * end + 0.4), 0.3, (0, 0.8), y)
            for y in (-1, 1)
        ),
    ]
    return [solid._replace(label=VEHICLE) for solid in solids]


def post(tint: Colour, radius: float, z: Span, x: float = 0.0, finish: Finish = Finish.PLAIN) -> Solid:
    return part(Form.POST, finish, tint, (x - radius, x + radius), 2 * radius, z)


def wheelie_bin(rng: Generator) -> list[Solid]:
    half, height, tint = rng.uniform(0.28, 0.4), rng.uniform(0.9, 1.25), colour(rng, value=(0.1, 0.6))
    lid = part(Form.BOX, Finish.PLAIN, colour(rng), (-half - 0.02, half + 0.02), 2 * half, (height, height + 0.06))
    return [part(Form.BOX, Finish.PLAIN, tint, (-half, half), 2 * half, (0.02, height)), lid]


def pole(rng: Generator) -> list[Solid]:
    return [post(colour(rng, saturation=(0, 0.3)), rng.uniform(0.04, 0.09), (0, rng.choice([0.9, 3.0, 6.0])))]


def bollard(rng: Generator) -> list[Solid]:
    return [post(colour(rng, (0, 0.15), value=(0.2, 0.95)), rng.uniform(0.04, 0.1), (0, rng.uniform(0.7, 1.1)))]


def person(rng: Generator) -> list[Solid]:
    height, trousers = rng.uniform(1.5, 1.9), colour(rng, value=(0.05, 0.5))
    skin = colour(rng, (0.04, 0.09), (0.3, 0.6), (0.3, 0.9))
    return [
        *(post(trousers, 0.085, (0, height / 2), x) for x in (-0.11, rng.uniform(0.08, 0.2))),
        part(Form.POST, Finish.PLAIN, colour(rng), (-0.22, 0.22), 0.32, (0.47 * height, height - 0.25)),
        part(Form.BLOB, Finish.PLAIN, skin, (-0.1, 0.1), 0.2, (height - 0.26, height)),
    ]


def bicycle(rng: Generator) -> list[Solid]:
    frame = colour(rng)
    return [
        *(part(Form.WHEEL, Finish.SPOKES, DARK, (x - 0.34, x + 0.34), 0.05, (0, 0.68)) for x in (-0.53, 0.53)),
        *(part(Form.BOX, Finish.PLAIN, frame, (-0.5, 0.45), 0.05, (z, z + 0.06)) for z in (0.33, 0.75)),
        *(post(frame, 0.03, (0.3, 1.0), x) for x in (-0.2, 0.45)),
    ]


def motorcycle(rng: Generator) -> list[Solid]:
    return [
        *(part(Form.WHEEL, Finish.WHEEL, DARK, (x - 0.3, x + 0.3), 0.14, (0, 0.6)) for x in (-0.7, 0.7)),
        part(Form.BLOB, Finish.PANEL, colour(rng), (-0.9, 0.7), 0.5, (0.25, 0.95)),
        part(Form.BOX, Finish.PLAIN, DARK, (0.4, 0.55), 0.7, (0.9, 1.15)),
    ]


def cone(rng: Generator) -> list[Solid]:
    orange = colour(rng, (0.02, 0.07), (0.8, 0.95), (0.8, 0.95))
    return [
        post(orange, 0.18, (0, 0.05)),
        post(orange, 0.12, (0, 0.35)),
        post(WHITE, 0.08, (0, 0.55)),
        post(orange, 0.05, (0, 0.75)),
    ]


def barrier(rng: Generator) -> list[Solid]:
    return [part(Form.BOX, Finish.ROUGH, colour(rng, (0, 0.1), value=(0.5, 0.9)), (-0.25, 0.25), 2, (0, 0.9))]


def _green(rng: Generator) -> Colour:
    return colour(rng, (0.1, 0.36), (0.35, 0.85), (0.15, 0.55))


def tree(rng: Generator) -> list[Solid]:
    bark, crown, base = (
        colour(rng, (0.05, 0.12), (0.1, 0.5), (0.15, 0.4)),
        rng.uniform(1.3, 2.8),
        rng.uniform(2.6, 3.5),
    )
    return [
        post(bark, rng.uniform(0.1, 0.3), (0, base + 1), finish=Finish.ROUGH),
        part(Form.BLOB, Finish.LEAVES, _green(rng), (-crown, crown), 2 * crown, (base, base + 2 * crown)),
    ]


def bush(rng: Generator) -> list[Solid]:
    radius = rng.uniform(0.35, 0.6)
    return [part(Form.BLOB, Finish.LEAVES, _green(rng), (-1.5 * radius, 1.5 * radius), 2 * radius, (-0.4, 2 * radius))]


def frontage(rng: Generator, length: float) -> list[Solid]:
    """A house, a wall, a fence or a hedge whose face is on y = 0."""
    x, masonry = (-length / 2, length / 2), colour(rng, (0, 0.17), (0, 0.55), (0.25, 0.9))
    choice = rng.integers(5)
    setback = 0.0 if choice < 2 else rng.uniform(3, 9)
    house = part(Form.BOX, Finish.FACADE, masonry, x, 6, (0, rng.uniform(3, 13)), setback + 3)
    if choice < 2:
        return [house]
    finish = (Finish.BRICKS, Finish.FENCE, Finish.LEAVES)[choice - 2]
    tint = _green(rng) if finish == Finish.LEAVES else colour(rng, (0, 0.15), (0, 0.6))
    thickness = 0.06 if finish == Finish.FENCE else 0.5
    return [house, part(Form.BOX, finish, tint, x, thickness, (0, rng.uniform(0.6, 2)), thickness / 2)]


OBSTACLES = {"bin": wheelie_bin, "pole": pole, "person": person, "bicycle": bicycle}
FURNITURE = (*OBSTACLES.values(), pole, tree, tree, bush)


# A layout's kinds of object, each built for a length.
KINDS: dict[str, Callable[[Generator, float], list[Solid]]] = {
    "car": lambda rng, length: vehicle(rng, "car", length, 1.8),
    "truck": lambda rng, length: vehicle(rng, "van" if length < 6.2 else "truck", max(length, 4), 2.1),
    "construction_vehicle": lambda rng, length: vehicle(rng, "truck", max(length, 4), 2.3),
    "bus": bus,
    "trailer": trailer,
    "motorcycle": lambda rng, _: motorcycle(rng),
    "bicycle": lambda rng, _: bicycle(rng),
    "pedestrian": lambda rng, _: person(rng),
    "barrier": lambda rng, _: barrier(rng),
    "traffic_cone": lambda rng, _: cone(rng),
}


def sized(rng: Generator, kind: str, size: tuple[float, float, float]) -> Array:
    """A table of solids that fill a box of this length, width and height."""
    solids = table(KINDS[kind](rng, size[0]))
    scale = np.divide(size, (np.abs(solids[:, :3]) + solids[:, 4:7]).max(axis=0) * [2, 2, 1])
    solids[:, :3] *= scale
    solids[:, 4:7] *= scale
    return solids


def extent(solids: list[Solid]) -> float:
    """The length of unturned solids along x."""
    ends = [solid.along + sign * solid.half_length for solid in solids for sign in (1, -1)]
    return float(np.ptp(ends))
