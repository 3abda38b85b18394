"""Both sides' cameras from one bag, and several bags into one map. The drives are simulated."""

import cmath
import csv
import json

import numpy as np
import pytest

from geoseg_ros.bags.writer import Entry, write_bag
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.export import FRAME, entries
from geoseg_ros.simulation.street import Street
from geoseg_ros.timing import SECOND

LABELS = "--labels-topic", "/truth/labels"


def with_fixes(recorded, hours=0, error=0j, frame=Pose()):  # noqa: B008
    """The street runs north. The odometry is given in another `frame`, and the fixes are off by `error` metres."""
    for number, entry in enumerate(recorded):
        later = {"time": entry.time + hours * 3600 * SECOND}
        head = entry.fields.get("header") and {
            "header": fields.header(later["time"], entry.fields["header"]["frame_id"])
        }
        entry = entry._replace(**later, fields=entry.fields | (head or {}))
        if entry.topic == "/odom":
            pose = entry.fields["pose"]["pose"]
            yaw = 2 * cmath.phase(complex(pose["orientation"]["w"], pose["orientation"]["z"]))
            x, y = pose["position"]["x"], pose["position"]["y"]
            entry = entry._replace(fields=entry.fields | {"pose": {"pose": fields.pose(frame @ Pose(x, y, yaw))}})
            where = {"latitude": 60 + (x + error.real) / 111_319.5, "longitude": 10 - (y + error.imag) / 55_659.7}
            if number % 5 == 0:
                yield Entry(entry.time, "/fix", "sensor_msgs/msg/NavSatFix", head | where)
        yield entry


def test_bags_with_gnss_give_one_map_with_the_latest_state(geoseg, recorded, tmp_path):
    street = Street(np.random.default_rng(1))
    for _ in range(4):
        street.vehicle(length=4.4).gap(1.4)
    full = Drive(street.no_parking(2), Conditions(seed=1, dropped=0, rate=8), [(street.length + 8, 8, 0)])
    write_bag(tmp_path / "noon", with_fixes(entries(full), 3, 1.5 + 4j, Pose(50, 20, 2)))
    write_bag(tmp_path / "morning", with_fixes(recorded))
    output = geoseg("replay", tmp_path / "noon", tmp_path / "morning", "-o", out := tmp_path / "out", *LABELS)[1]
    assert "all bags: 0 free spaces, 4 parked vehicles" in output
    totals = json.loads((out / "map.json").read_text())
    assert [(each["parked_count"], each["free_count"]) for each in totals["drives"]] == [(4, 0), (3, 1)]
    assert totals["surveyed_metres"] == pytest.approx(max(each["surveyed_metres"] for each in totals["drives"]), abs=5)
    features = [each["properties"] for each in json.loads((out / "map.geojson").read_text())["features"]]
    assert [each["drive"] for each in features if each["kind"] != "kerb"] == [str(tmp_path / "noon")] * 4
    middle = list(csv.DictReader((out / "map.csv").read_text().splitlines()))[1]
    assert (middle["passes"], float(middle["latitude"])) == ("2", pytest.approx(60 + 25 / 111_319.5, abs=5e-5))
    assert 0.4 < float(middle["occupancy"]) < float(middle["latest_occupancy"]) < 0.9
    car = next(csv.DictReader((out / "2_morning/slots.csv").read_text().splitlines()))
    assert float(car["latitude"]) == pytest.approx(60 + float(car["x"]) / 111_319.5, abs=1e-6)
    changes = geoseg("compare", out / "2_morning", out / "2_morning")[1]
    assert changes == "nothing changed\n"


def of_side(side, recorded):
    def renamed(value):
        if isinstance(value, list | dict):
            return [*map(renamed, value)] if isinstance(value, list) else {k: renamed(v) for k, v in value.items()}
        return f"{side}_optical" if isinstance(value, str) and value == FRAME else value

    for entry in recorded:
        if entry.topic.startswith("/camera") or entry.topic == "/tf_static":
            topic = entry.topic.replace("/camera", f"/{side}/camera", 1)
            yield entry._replace(topic=topic, fields=renamed(entry.fields))


def test_both_sides_cameras_come_from_one_bag(geoseg, refusal, drive, recorded, tmp_path):
    street = Street(np.random.default_rng(2)).vehicle().gap(14).vehicle()
    left = Drive(street, Conditions(seed=1, side="left", dropped=0, rate=8), [(drive.street.length + 6, 8, 0)])
    odometry = [entry for entry in recorded if entry.topic == "/odom"]
    both = [*of_side("right", recorded), *of_side("left", entries(left)), *odometry]
    write_bag(bag := tmp_path / "bag", sorted(both, key=lambda entry: entry.time))
    sections = {"/left/**": {"space_length": 4}, "/right/**": {"space_length": 6}}
    (config := tmp_path / "car.yaml").write_text(json.dumps({k: {"ros__parameters": v} for k, v in sections.items()}))
    output = geoseg("replay", bag, "-o", tmp_path, "--config", config, "--namespace", "left,right")[1]
    assert "both sides: 4 free spaces, 5 parked vehicles" in output
    for side, sign in (("left", 1), ("right", -1)):
        cars = json.loads((tmp_path / side / "slots.json").read_text())["parked"]
        assert {(car["side"], np.sign(car["y"])) for car in cars} == {(side, sign)}
    assert "2 free spaces, 2 parked vehicles on the left" in geoseg("replay", bag, "-o", tmp_path, "--side", "left")[1]
    (truth := tmp_path / "counts.json").write_text('{"parked_count": 5}')
    assert "each with its `side`" in refusal("replay", bag, "-o", tmp_path, "--truth", truth)
