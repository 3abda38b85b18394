"""Where we were at each recent stamp, in spite of the odometry's resets, stray messages and clock jumps."""

from bisect import bisect_left
from collections import deque
from enum import IntEnum, auto

from geoseg_ros.geometry.pose import Pose, wrapped
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.timeline import Step, Timeline

LONGEST_GAP = 0.55 * SECOND  # between two poses that are interpolated, unless the odometry is always slower
SLOWEST = 2.2 * SECOND  # between two poses of any odometry
HISTORY = 5 * SECOND
SLACK = 1.5  # metres that a pose may miss its prediction by, however soon it comes
HARMLESS = 0.2  # the same after a leap in the stamps, since the stamp may be wrong
ACCELERATION = 4.0  # metres a second squared, with which braking or steering can leave the prediction
CREEP = 0.5  # metres a second, under which the odometry says that we stand


class Course(IntEnum):
    """What a new pose means for the drive so far, from the mildest on."""

    GOES_ON = auto()
    BREAKS = auto()  # we do not know how far we moved, so what we saw before cannot be joined to what we see next
    RESTARTS = auto()  # time went back


NOTICES = {
    Course.BREAKS: "the odometry jumped by an unknown way: the counts are kept, and a new stretch starts",
    Course.RESTARTS: "time went back: starting a fresh drive",
}


def longest_gap(period: float) -> float:
    """That is bridged between the poses of an odometry with this usual `period`."""
    return min(max(LONGEST_GAP, 1.5 * period), SLOWEST)


class Trajectory:
    """Poses are in the odometry frame as it was at the start: a reset of the odometry is stitched over."""

    def __init__(self) -> None:
        self.stitch = Pose()  # takes the present odometry frame to ours
        self.skipped = False  # a pose or a frame since the last pose: the clock may have gone back
        self._timeline = Timeline(ahead=round(SLOWEST))
        self._doubted: tuple[int, Pose] | None = None
        self._stamps: list[int] = []
        self._poses: list[Pose] = []
        self._misses: deque[float] = deque(maxlen=60)  # of the predictions: the odometry's noise

    @property
    def latest(self) -> int | None:
        return self._stamps[-1] if self._stamps else None

    def add(self, stamp: int, reported: Pose) -> Course:
        """One stray pose or stamp would misplace frames, so a doubtful pose counts only if the next is so too."""
        doubted, self._doubted, course = self._doubted, None, Course.GOES_ON
        if doubted and doubted[0] < stamp and self._is_doubtful(stamp, reported):
            if self._is_step(doubted, (stamp, reported)):
                self.stitch = self._predicted(doubted[0]) @ doubted[1].inverse
            course = self._take(*doubted)
        if len(self._stamps) > 1:
            self._misses.append(self._miss(stamp, reported))
        if not self._is_doubtful(stamp, reported):
            return max(course, self._take(stamp, reported))
        self._doubted = stamp, reported
        return course

    def at(self, stamp: int) -> Pose | None:
        """For a stamp up to the `latest`. None unless poses lie close around it."""
        stamps, poses = self._stamps, self._poses
        after = bisect_left(stamps, stamp)
        if stamps[after] == stamp:
            return poses[after]
        if after > 0 and (gap := stamps[after] - stamps[after - 1]) <= longest_gap(self._timeline.period):
            return poses[after - 1].steered_towards(poses[after], (stamp - stamps[after - 1]) / gap)
        return None

    def _is_doubtful(self, stamp: int, reported: Pose) -> bool:
        if len(self._stamps) < 2 or (gap := stamp - self._stamps[-1]) <= 0:
            return False
        if self._timeline.is_leap(gap):
            return self._predicted(stamp).distance(self.stitch @ reported) > HARMLESS
        seconds = gap / SECOND
        noise = sorted(self._misses)[-2] if len(self._misses) > 8 else SLACK  # what came twice is no step
        return self._miss(stamp, reported) > min(SLACK, HARMLESS + 2 * noise) + ACCELERATION * seconds * (
            seconds + 1 / 3
        )

    def _miss(self, stamp: int, reported: Pose) -> float:
        """From the prediction for its stamp, or for the usual one if that is nearer: stamps jitter too."""
        stamps = stamp, self._stamps[-1] + self._timeline.period
        return min(self._predicted(each).distance(self.stitch @ reported) for each in stamps)

    def _is_step(self, first: tuple[int, Pose], second: tuple[int, Pose]) -> bool:
        """Whether two poses go on as we did, but all at once a little way off. Longer jumps are for `_join`."""
        if self.skipped or self._timeline.is_leap(first[0] - self._stamps[-1]):
            return False
        expected = self._predicted(first[0]).inverse @ self._predicted(second[0])
        miss = self._miss(*first)
        return 3 * expected.distance(first[1].inverse @ second[1]) < miss < 2 * SLACK

    def _take(self, stamp: int, reported: Pose) -> Course:
        step, course = self._timeline.step(stamp), Course.GOES_ON
        after_skip, self.skipped = self.skipped, step is Step.SKIP
        if step is Step.SKIP:
            return course
        if step is Step.INSTEAD:
            del self._stamps[-1], self._poses[-1]
        if step is Step.RESTART:
            course, self.stitch = Course.RESTARTS, Pose()
        elif self._poses:
            course = self._join(stamp, reported, after_skip)
        old = bisect_left(self._stamps, stamp - HISTORY) if course is Course.GOES_ON else len(self._stamps)
        del self._stamps[:old], self._poses[:old]
        self._stamps.append(stamp)
        self._poses.append(self.stitch @ reported)
        return course

    def _predicted(self, stamp: int) -> Pose:
        """Where the motion of the last third of a second leads."""
        stamps, poses = self._stamps, self._poses
        back = max(0, bisect_left(stamps, stamps[-1] - SECOND // 3) - 1)
        return poses[back].steered_towards(poses[-1], (stamp - stamps[back]) / max(1, stamps[-1] - stamps[back]))

    def _join(self, stamp: int, reported: Pose, after_skip: bool) -> Course:
        """Stitch over a jump. It breaks the course unless our motion just before tells where we are."""
        pose, last, expected = self.stitch @ reported, self._poses[-1], self._predicted(stamp)
        seconds, miss = (stamp - self._stamps[-1]) / SECOND, expected.distance(pose)
        speed_error = 5 * seconds if self._stamps[-1] - self._stamps[0] > SECOND // 4 else 70
        jumped = miss > SLACK + speed_error * seconds or abs(wrapped(pose.yaw - last.yaw)) > 0.3 + 2 * seconds
        way, unsteady = last.distance(expected), after_skip or self._timeline.is_leap(stamp - self._stamps[-1])
        # Odometry that froze has caught up, or the clock went back and we drove on meanwhile. A reset lands near 0.
        missed_some = (way < CREEP * seconds or unsteady) and Pose().distance(reported) > SLACK + way
        clock_leapt = miss > SLACK and last.distance(pose) + miss < way + SLACK
        if jumped and (missed_some or clock_leapt):
            return Course.BREAKS
        if jumped:
            self.stitch = expected @ reported.inverse
        is_gap = seconds * SECOND > longest_gap(self._timeline.period)
        return Course.BREAKS if is_gap and miss > SLACK + 2 * seconds else Course.GOES_ON
