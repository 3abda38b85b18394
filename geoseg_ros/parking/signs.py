"""Signs that people park at an empty kerb. Without one, it may as well be a driving or a cycle lane."""

from collections.abc import Iterator

from geoseg_ros.parking.constants import CAR_WIDTH, DOOR, LABEL_ERROR, NEIGHBOURHOOD
from geoseg_ros.parking.sections import Span
from geoseg_ros.parking.settings import ParkingSettings


def confirmed(spans: list[Span], settings: ParkingSettings) -> set[int]:
    """The starts of the empty pieces that lie near a sure vehicle at their own kerb, or are closed in at both ends.

    A vehicle at that kerb closes a stretch in, and so does the end of a recess.
    """
    near = NEIGHBOURHOOD / settings.section_width
    starts = set()
    for begin, end in _stretches(spans):
        first, last = spans[begin], spans[end - 1]
        before = [each for each in spans[max(0, begin - 2) : begin] if _stands_by(first, each)]
        after = [each for each in spans[end : end + 2] if _stands_by(last, each)]
        may_be_recess = before or after or first.near[0] + CAR_WIDTH <= settings.lane_reach
        closed = may_be_recess and (before or first.recessed[0]) and (after or last.recessed[1])
        sure = [vehicle for vehicle in before + after if vehicle.confidence > 1 - LABEL_ERROR]
        for piece in spans[begin:end]:
            middle = (piece.start + piece.stop) / 2
            if closed or any(vehicle.start - near < middle < vehicle.stop + near for vehicle in sure):
                starts.add(piece.start)
    return starts


def _stretches(spans: list[Span]) -> Iterator[tuple[int, int]]:
    """The index ranges of empty pieces that only a cut or an obstacle parts."""
    begin = 0
    for end, (span, following) in enumerate(zip(spans, [*spans[1:], None]), 1):
        if not (span.capacity and following and following.capacity and following.start - span.stop < span.kerb_runs[1]):
            if span.capacity:
                yield begin, end
            begin = end


def _stands_by(piece: Span, vehicle: Span) -> bool:
    """Whether a likely vehicle stands in the piece's own strip: not out in a lane, and at most half over the kerb."""
    if vehicle.capacity or vehicle.confidence < 2 / 3 or vehicle.style.end_on != piece.style.end_on:
        return False
    same_kerb = piece.start - piece.kerb_runs[0] <= vehicle.stop and vehicle.start <= piece.stop + piece.kerb_runs[1]
    least, most = ((vehicle.near[0] - near) / piece.style.depth for near in sorted(piece.near, reverse=True))
    return same_kerb and most > -2 * DOOR / CAR_WIDTH and least < 1 / 2
