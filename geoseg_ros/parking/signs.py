"""Signs that people park at an empty kerb. Without one, it may as well be a driving or a cycle lane."""

from collections.abc import Iterator

from geoseg_ros.parking.constants import CAR_LENGTH, CAR_WIDTH, DOOR, LABEL_ERROR, NEIGHBOURHOOD
from geoseg_ros.parking.sections import End, Span
from geoseg_ros.parking.settings import ParkingSettings


def confirmed(spans: list[Span], settings: ParkingSettings) -> set[int]:
    """The starts of the pieces whose stretch is closed in at both ends, by a vehicle at its kerb or a recess's end.

    One sure vehicle will do if the stretch soon ends. At a kerb that just goes on, it may be waiting in a lane.
    """
    starts: set[int] = set()
    for begin, end in _stretches(spans):
        pieces, first, last = spans[begin:end], spans[begin], spans[end - 1]
        before = [each.confidence for each in spans[max(0, begin - 2) : begin] if _stands_by(pieces, each)]
        after = [each.confidence for each in spans[end : end + 2] if _stands_by(pieces[::-1], each)]
        may_be_recess = before or after or first.near[0] + CAR_WIDTH <= settings.lane_reach
        closed = may_be_recess and (before or first.ends[0] is End.CLOSED) and (after or last.ends[1] is End.CLOSED)
        is_short = sum(piece.length for piece in pieces) < NEIGHBOURHOOD * first.style.length / CAR_LENGTH
        is_sure = max(before + after, default=0) > 1 - LABEL_ERROR
        if closed or (is_sure and is_short and (before or first.ends[0]) and (after or last.ends[1])):
            starts.update(piece.start for piece in pieces)
    return starts


def _stretches(spans: list[Span]) -> Iterator[tuple[int, int]]:
    """The index ranges of empty pieces that only a cut or an obstacle parts."""
    begin = 0
    for end, (span, following) in enumerate(zip(spans, [*spans[1:], None]), 1):
        if not (span.capacity and following and following.capacity and following.start - span.stop < span.kerb_runs[1]):
            if span.capacity:
                yield begin, end
            begin = end


def _stands_by(pieces: list[Span], vehicle: Span) -> bool:
    """Whether a likely vehicle stands in the strip of the first `pieces`: not out in a lane, nor on the verge.

    Only a car or a van will do. A bus shows no more than a bus stop, and traffic at our pace is drawn out as long.
    """
    piece = pieces[0]
    if vehicle.length > 3 / 2 * vehicle.style.length:
        return False
    if vehicle.capacity or vehicle.confidence < 2 / 3 or vehicle.style.end_on != piece.style.end_on:
        return False
    same_kerb = piece.start - piece.kerb_runs[0] <= vehicle.stop and vehicle.start <= piece.stop + piece.kerb_runs[1]
    overs = [vehicle.near[0] - near for each in pieces[:2] for near in each.near]
    return same_kerb and max(overs) > -(DOOR + piece.style.depth) / 3 and min(overs) < 2 / 5 * piece.style.depth
