"""Signs that people park at an empty kerb. Without one, it may as well be a driving or a cycle lane."""

from geoseg_ros.parking.constants import CAR_WIDTH, DOOR, LABEL_ERROR, NEIGHBOURHOOD
from geoseg_ros.parking.sections import Span
from geoseg_ros.parking.settings import ParkingSettings


def confirmed(spans: list[Span], settings: ParkingSettings) -> set[int]:
    """The starts of the empty pieces that lie near a vehicle at their own kerb, or that are closed in at both ends.

    Such a vehicle closes a stretch in, and so does the end of a recess.
    """
    vehicles = [span for span in spans if not span.capacity and span.confidence > 1 - LABEL_ERROR]
    near = NEIGHBOURHOOD / settings.section_width
    starts = set()
    for stretch in _stretches(spans):
        first, last = stretch[0], stretch[-1]
        before = [v for v in vehicles if 0 <= first.start - v.stop <= first.kerb_runs[0] and _stands_at(v, first)]
        after = [v for v in vehicles if 0 <= v.start - last.stop <= last.kerb_runs[1] and _stands_at(v, last)]
        may_be_recess = before or after or first.near[0] + CAR_WIDTH <= settings.lane_reach
        closed = may_be_recess and (before or first.recessed[0]) and (after or last.recessed[1])
        for piece in stretch:
            middle = (piece.start + piece.stop) / 2
            if closed or any(v.start - near < middle < v.stop + near for v in before + after):
                starts.add(piece.start)
    return starts


def _stretches(spans: list[Span]) -> list[list[Span]]:
    """The empty pieces, with those together that only a cut or an obstacle parts."""
    stretches: list[list[Span]] = []
    for before, span in zip([None, *spans], spans):
        if span.capacity and before and before.capacity and span.start - before.stop < before.kerb_runs[1]:
            stretches[-1].append(span)
        elif span.capacity:
            stretches.append([span])
    return stretches


def _stands_at(vehicle: Span, piece: Span) -> bool:
    """Whether it stands in the piece's strip: at most half of it over the kerb, and not in the next lane."""
    depth = piece.style.depth
    overs = (vehicle.near[0] - near for near in piece.near)
    return vehicle.style.end_on == piece.style.end_on and any(
        -2 * DOOR / CAR_WIDTH < over / depth < 1 / 2 for over in overs
    )
