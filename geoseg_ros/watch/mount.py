"""The mount as the last metres show it. A small disagreement is the street's, and is left alone."""

from collections import deque

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.parking.view import NO_MARGINS, Margins
from geoseg_ros.watch.reading import BANK, DEPTH, HEIGHT, LONGER, TURN, Leg, consensus, misfits

# By how much real streets and real odometry mislead over `STREET_METRES`: camber, ramps, and a drifting GNSS.
STREET = np.array([*np.radians([1.3, 1.3, 2.5]), 0.06, 0.04])
STREET_METRES = 15.0
WITHOUT_DEPTH = np.array([1.3, 1, 1, 1.5, 1])  # times as much, where the plane rests on tracks and the odometry
HARMLESS = np.array([*np.radians([1.5, 1.5, 1.5]), 0.06, np.inf])  # a wrong depth is a fault, and is not corrected
REFINEMENT = np.array([*np.radians([0.4, 0.4, 0.6]), 0.02, np.inf])  # for which a correction is renewed
USUAL_MISFIT = 5.0  # that three in four readings stay under
BIAS = 0.3  # the share of a reading's error that the next one repeats, as on a wet road
FEWEST = 5  # legs that can change the mount
LONG_ODOMETRY = 0.05  # makes a space of a gap that is 0.3 m too short
SLIGHT = 0.04  # of a distance: the spaces need no margin for it
LEVER = 2.5  # the share by which a radian of pitch moves the ground that is two camera heights out
SHORT_ODOMETRY = 0.1  # only loses spaces
WINDOWS = (4.0, 12.0, 28.0, 100.0)  # metres: the larger a knock, the shorter the way that shows it


class Estimate:
    """What some legs agree on, with the height in the depth's metres if there is depth: odometry drifts more."""

    def __init__(self, legs: list[Leg], start: Array) -> None:
        readings = [leg.reading for leg in legs]
        self.reading = consensus(readings, start)
        self.metres = sum(leg.share for leg in legs)
        self.values = self.reading.values.copy()
        discord = np.sort(misfits(readings, self.reading.values))[3 * (len(legs) - 1) // 4] / USUAL_MISFIT
        self.noise = self.reading.deviations * np.sqrt(max(1, discord))
        self.deviations = STREET * np.sqrt(STREET_METRES / self.metres)
        self.shown = self.noise < STREET
        if self.shown[DEPTH]:
            self.values[HEIGHT] += self.values[DEPTH]
        else:
            self.deviations *= WITHOUT_DEPTH
            self.shown[HEIGHT] &= self.shown[TURN].all()  # a strip of road looks the same from higher and steeper
        repeated = np.sqrt(1 + BIAS**2 * len(legs))
        self._inflation = repeated * np.sqrt(max(1, discord))  # of the reading's own deviations
        self.deviations = np.hypot(self.deviations, repeated * self.noise)

    @property
    def is_to_scale(self) -> bool:
        return self.is_within(0.0)

    def is_within(self, margin: float) -> bool:
        """Whether the depth and the odometry agree on a metre."""
        return bool(-LONG_ODOMETRY - margin < self.values[DEPTH] < SHORT_ODOMETRY + margin)

    def correction(self, otherwise: Array) -> Array:
        """Of the mount, by the values that the pictures showed."""
        return np.where(self.shown, self.values, otherwise) * np.isfinite(HARMLESS)

    def refutes(self, correction: Array) -> bool:
        """Without depth, a wet road's reflections pass for a camera that is lower and looks further out.

        So that is believed only after a long way.
        """
        misses = self.values - correction
        refuted = self.shown & (np.abs(misses) > HARMLESS + 2 * self.deviations)
        looks_further = misses[BANK] * self.reading.information[BANK, HEIGHT] > 0
        if misses[HEIGHT] < -HARMLESS[HEIGHT] and looks_further and not self.shown[DEPTH] and self.metres < WINDOWS[2]:
            refuted[[BANK, HEIGHT]] = False
        return bool(refuted.any())

    def margins(self, correction: Array) -> Margins:
        """Without depth, things are placed by the road's plane, and nothing else checks the odometry's metre."""
        if self.shown[DEPTH]:
            return NO_MARGINS
        higher = np.eye(5)[HEIGHT]
        further = higher + np.copysign(LEVER, self.reading.information[BANK, HEIGHT]) * np.eye(5)[BANK]
        misplaced = self._sure_share(further, self.values - correction)
        return Margins(abs(misplaced) / 2, max(0.0, self._sure_share(higher, self.values)))

    def _sure_share(self, weights: Array, misses: Array) -> float:
        """The share that a weighted sum of the misses comes to, or 0 if that is slight or unsure."""
        deviation = np.sqrt(weights @ self.reading.covariance @ weights)
        share = float(np.expm1(weights @ misses))
        return share if abs(share) > SLIGHT + self._inflation * deviation else 0.0

    def refines(self, correction: Array) -> bool:
        return bool((np.abs(self.values - correction) > REFINEMENT + self.noise).any())


class Follower:
    """`correction` is what is applied to the given mount, as the values of a reading."""

    def __init__(self) -> None:
        self.correction = np.zeros(5)
        self.legs: deque[Leg] = deque(maxlen=400)
        self.lasting: Estimate | None = None  # over the longest window, since the last knock
        self.wrong_scale: float | None = None  # the depth's metres in one of the odometry's, while they disagree
        self.margins = NO_MARGINS
        self._due = np.zeros(len(WINDOWS))  # the metres after which each window is looked at again

    def add(self, leg: Leg) -> None:
        self.legs.append(leg)
        self._due -= leg.share
        for index in np.flatnonzero((self._due <= 0) & (len(self.legs) >= FEWEST)):
            self._due[index] = min(WINDOWS[index] / 2, 10.0)
            before = self.correction
            self._look(WINDOWS[index])
            if self.correction is not before:
                break  # so that the knock's margin is handed on, before a longer window clears it

    def latest(self, metres: float) -> list[Leg]:
        legs: list[Leg] = []
        for leg in reversed(self.legs):
            legs.append(leg)
            metres -= leg.share
            if metres <= 0 and len(legs) >= FEWEST:
                break
        return legs[::-1]

    def _look(self, metres: float) -> None:
        legs = self.latest(metres)
        estimate = Estimate(legs, self.correction)
        is_whole = len(legs) == len(self.legs) or metres == WINDOWS[-1]
        if is_whole:
            self.lasting = estimate
            self.margins = estimate.margins(self.correction)
        if metres == WINDOWS[1]:
            self._judge_scale(estimate)
        if not estimate.is_to_scale:  # the labels may rest on a wrong depth, and the height surely does
            return
        if estimate.refutes(self.correction):
            self.margins = estimate.margins(self.correction)  # for the kerb that was read since the knock
            self._begin_anew(estimate)
        elif is_whole and self.correction.any() and estimate.refines(self.correction):
            self.correction = estimate.correction(self.correction)

    def _judge_scale(self, recent: Estimate) -> None:
        """Long odometry makes false spaces, so it gets no benefit of the doubt once it has lasted."""
        lasting = self.lasting or recent
        if lasting.values[DEPTH] < -LONG_ODOMETRY - 2 * lasting.noise[DEPTH] and not recent.is_to_scale:
            self.wrong_scale = np.exp(lasting.values[DEPTH])
        elif not recent.is_within(1.5 * recent.deviations[DEPTH]):
            self.wrong_scale = np.exp(recent.values[DEPTH])
        elif recent.is_to_scale:
            self.wrong_scale = None

    def _begin_anew(self, estimate: Estimate) -> None:
        """Keep the legs since the knock: the latest run that fits the estimate better than the mount so far."""
        legs = list(self.legs)
        readings = [leg.reading for leg in legs]
        old = self.correction + LONGER * estimate.values[DEPTH]
        gains = np.log1p(misfits(readings, old)) - np.log1p(misfits(readings, estimate.reading.values))
        since = legs[-1 - int(np.cumsum(gains[::-1]).argmax()) :]
        if len(since) >= FEWEST:
            self.legs = deque(since, self.legs.maxlen)
            self.lasting = Estimate(since, self.correction)
            self.correction = self.lasting.correction(self.correction)


def difference(given: Camera, found: Camera) -> Array:
    """Of yaw, pitch and roll in degrees, and of the height in metres."""
    angles = (np.subtract(found.angles, given.angles) + 180) % 360 - 180
    return np.append(angles, found.position[2] - given.position[2])


def change(given: Camera, found: Camera) -> str:
    return "yaw {:+.1f}, pitch {:+.1f} and roll {:+.1f} degrees, height {:+.2f} m".format(*difference(given, found))
