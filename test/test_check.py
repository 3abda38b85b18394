"""`geoseg check` names each problem of a recording, with its cure."""

import numpy as np
import pytest

from geoseg_ros.bags.writer import write_bag
from geoseg_ros.messages import fields
from geoseg_ros.timing import SECOND

IMAGE = "/camera/image_rect/compressed"


def restamped(topic, stamp):
    def spoil(entries):
        for entry in entries:
            head = fields.header(round(stamp(entry.time)), entry.fields.get("header", {}).get("frame_id"))
            yield entry._replace(fields=entry.fields | {"header": head}) if entry.topic == topic else entry

    return spoil


def thinned(topic, keep):
    def spoil(entries):
        own = [entry for entry in entries if entry.topic == topic]
        dropped = {id(entry) for index, entry in enumerate(own) if not keep(index)}
        return [entry for entry in entries if id(entry) not in dropped]

    return spoil


def twelve_bits(entries):
    for entry in entries:
        if entry.topic == IMAGE:
            picture = fields.image(entry.fields["header"], np.full((240, 320), 3000, np.uint16), "mono16")
            entry = entry._replace(topic="/camera/image_rect", kind="sensor_msgs/msg/Image", fields=picture)
        yield entry


def test_a_sound_bag_has_its_rates_and_no_warning(geoseg, simulated):
    status, output, _ = geoseg("check", simulated / "bag")
    assert status == 0
    assert "at 15.0 Hz, 0 missing" in output
    assert "at 50.0 Hz, 0 missing" in output
    assert "warning" not in output


@pytest.mark.parametrize(
    ("spoil", "status", "problem", "cure"),
    [
        (restamped("/camera/disparity", lambda t: t + 0.02 * SECOND), 0, "stamped +0.020 s", "max_stamp_offset: 0.022"),
        (restamped("/odom", lambda t: t + 37 * SECOND), 1, "37.00 s behind the odometry's", "one clock"),
        (restamped(IMAGE, lambda t: 0), 1, "no two valid messages", "header.stamp"),
        (thinned(IMAGE, lambda i: i % 4), 0, "are missing", "fastdds.xml"),
        (thinned(IMAGE, lambda i: i % 4 == 0), 0, "at 3.7 Hz the pictures", "10 Hz or more"),
        (thinned("/odom", lambda i: i % 120 < 40), 0, "no odometry around", "odometry at 10 Hz"),
        (thinned("/camera/disparity", lambda i: i % 2), 0, "no depth within", "depth for every picture"),
        (thinned("/tf_static", lambda i: False), 1, "no camera mount", "camera_position"),
        (twelve_bits, 1, "nearly black", "bit_depth"),
    ],
)
def test_a_problem_is_named_with_its_cure(geoseg, recorded, tmp_path, spoil, status, problem, cure):
    write_bag(tmp_path / "bag", spoil(recorded[:250]))
    result, *printed = geoseg("check", tmp_path / "bag")
    assert result == status
    assert problem in "".join(printed)
    assert cure in "".join(printed)
