import csv
import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import yaml
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import Topics, choose
from geoseg_ros.bags.writer import Entry, typestore, write_bag
from geoseg_ros.config import Config
from geoseg_ros.files import shipped
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields
from geoseg_ros.scoring.truth import Truth, score
from geoseg_ros.survey.slots import Slot
from geoseg_ros.timing import SECOND

IMAGE, INFO = "/camera/image_rect/compressed", "/camera/camera_info"
GEOSEG = sys.executable, "-m", "geoseg_ros"


@pytest.fixture
def replayed(geoseg, tmp_path):
    def run(bag, *options):
        assert geoseg("replay", bag, "-o", tmp_path / "out", *options)[0] == 0
        return json.loads((tmp_path / "out/slots.json").read_text())

    return run


@pytest.fixture
def bag_of(tmp_path):
    def write(entries, *storage):
        write_bag(tmp_path / "bag", entries, *storage)
        return tmp_path / "bag"

    return write


def counts(results):
    return results["parked_count"], results["free_count"]


def test_a_simulated_drive_gives_slots_scores_and_a_report(replayed, simulated, tmp_path):
    results = replayed(simulated / "bag", "--truth", simulated / "truth.json")
    assert (results["format"], results["frame_id"], results["complete"], counts(results)) == (1, "odom", True, (3, 1))
    assert results["free"][0].keys() - results["parked"][0].keys() == {"depth", "capacity"}
    assert results["parked"][0].keys() == {"id", "x", "y", "yaw", "length", "confidence", "time", "side", "verdict"}
    assert [(each["recall"], each["false"]) for each in results["scores"].values()] == [(100, 0), (100, 0)]
    rows = csv.DictReader((tmp_path / "out/slots.csv").read_text().splitlines())
    assert [row["kind"] for row in rows] == ["parked", "parked", "free", "parked"]
    report = (tmp_path / "out/report.html").read_text()
    assert "simulated drive" in report
    assert "://" not in report
    assert {each["verdict"] for each in results["free"] + results["parked"]} == {"found"}
    assert results["surveyed_metres"] > 30 > 8 > results["unseen_metres"] >= 0


def test_another_segmenters_labels_need_no_image(replayed, recorded, bag_of):
    bag = bag_of(entry for entry in recorded if entry.topic != IMAGE)
    assert counts(replayed(bag, "--labels-topic", "truth/labels")) == (3, 1)


def test_kitti_0005_has_its_three_vehicles_and_no_space(replayed, data):
    drive = data / "drives/kitti_0005"
    results = replayed(drive / "bag", "--truth", drive / "truth.json")
    assert [results["scores"]["parked"][key] for key in ("true", "found", "false")] == [3, 3, 0]
    assert results["free"] == []


def test_a_grey_drive_with_no_depth_has_no_space_on_a_vehicle(replayed, data):
    results = replayed(data / "drives/kitti_odometry_00/bag")
    assert 6 <= results["parked_count"] <= 10
    for free in results["free"]:
        assert all(
            np.hypot(free["x"] - car["x"], free["y"] - car["y"]) > free["length"] / 2 for car in results["parked"]
        )


@pytest.mark.parametrize(
    ("topic", "cause"),
    [
        ("/odom", "no odometry"),
        ("/camera/camera_info", "no calibration"),
        ("/tf_static", "no camera mount"),
        (IMAGE, "no camera image"),
    ],
)
def test_what_a_bag_lacks_is_named(refusal, recorded, bag_of, tmp_path, topic, cause):
    bag = bag_of(entry for entry in recorded[:40] if entry.topic != topic)
    assert cause in refusal("replay", bag, "-o", tmp_path / "out")


def test_pictures_that_are_all_stamped_zero_are_refused(refusal, recorded, bag_of, tmp_path):
    zero = {"header": fields.header(0, "camera_optical")}
    bag = bag_of(e._replace(fields=e.fields | zero) if e.topic == IMAGE else e for e in recorded[:90])
    assert "stamp repeats" in refusal("replay", bag, "-o", tmp_path / "out")


def test_what_is_no_bag_is_refused(refusal, tmp_path):
    (tmp_path / "notes.mcap").write_text("hello")
    assert "not a bag" in refusal("replay", tmp_path / "notes.mcap", "-o", tmp_path)
    assert "no bag" in refusal("replay", tmp_path / "absent", "-o", tmp_path)


def test_a_wrong_topic_lists_the_right_ones(refusal, simulated, tmp_path):
    assert IMAGE in refusal("replay", simulated / "bag", "-o", tmp_path, "--image-topic", "/typo")


def test_topics_are_chosen_by_name_and_frame(recorded, bag_of):
    first = {entry.topic: entry for entry in recorded[:40]}
    info, other_frame = first["/camera/camera_info"], {"header": fields.header(0, "other")}
    extras = [
        first[IMAGE]._replace(topic="/camera/image_raw/compressed"),
        first["/truth/labels"]._replace(topic="/segmentation/overlay"),
        info._replace(topic="/segmentation/camera_info"),
        info._replace(fields=info.fields | other_frame),
        info._replace(topic="/elsewhere/info"),
    ]
    bag = Bag(bag_of([entry for entry in first.values() if entry is not info] + extras))
    assert choose(bag, Topics()) == Topics(IMAGE, None, "/elsewhere/info", "/camera/disparity", "/odom")


def test_two_cameras_are_listed(refusal, recorded, bag_of, tmp_path):
    second = [entry._replace(topic=f"/left{IMAGE}") for entry in recorded[:40] if entry.topic == IMAGE]
    assert f"--image-topic: {IMAGE}, /left{IMAGE}" in refusal("replay", bag_of(recorded[:40] + second), "-o", tmp_path)


def test_a_bare_sqlite_file(replayed, recorded, bag_of):
    assert counts(replayed(next(bag_of(recorded, StoragePlugin.SQLITE3).glob("*.db3")))) == (3, 1)


def test_a_ros_1_bag(replayed, simulated, tmp_path):
    bag, noetic = Bag(simulated / "bag"), get_typestore(Stores.ROS1_NOETIC)
    noetic.register({kind: typestore().fielddefs[kind] for kind in bag.topics.values() if kind not in noetic.types})
    with rosbag1.Writer(tmp_path / "old.bag") as writer:
        links = {topic: writer.add_connection(topic, kind, typestore=noetic) for topic, kind in bag.topics.items()}
        for record in bag.records(bag.topics):
            writer.write(links[record.topic], record.time, typestore().cdr_to_ros1(record.cdr, record.kind))
    assert counts(replayed(tmp_path / "old.bag")) == (3, 1)


@pytest.mark.parametrize("keep_metadata", [True, False])
def test_a_bag_cut_by_a_power_loss_is_read_up_to_the_cut(geoseg, simulated, tmp_path, keep_metadata):
    bag = shutil.copytree(simulated / "bag", tmp_path / "bag")
    (file := next(bag.glob("*.mcap"))).write_bytes(file.read_bytes()[: file.stat().st_size * 4 // 10])
    if not keep_metadata:
        (bag / "metadata.yaml").unlink()
    status, _, warnings = geoseg("replay", bag, "-o", tmp_path)
    results = json.loads((tmp_path / "slots.json").read_text())
    assert (status, results["complete"], results["parked_count"]) == (0, False, 2)
    assert "cut short" in warnings


def test_bad_messages_are_skipped_and_names_stay_text(replayed, recorded, bag_of, tmp_path):
    def spoiled(index, entry):
        if index % 37 == 5 and entry.topic == "/odom":
            return entry._replace(fields=entry.fields | {"pose": {}})
        if 100 < index < 110 and entry.topic == IMAGE:
            return entry._replace(fields=entry.fields | {"format": "<script>", "data": [1]})
        return entry

    assert counts(replayed(bag_of(spoiled(*each) for each in enumerate(recorded)))) == (3, 1)
    assert "format `&lt;script&gt;` cannot be decoded" in (tmp_path / "out/report.html").read_text()


def test_fixes_put_the_slots_on_the_globe(replayed, drive, recorded, bag_of, tmp_path):
    def fix(entry):  # the odometry's x points north
        at = entry.fields["pose"]["pose"]["position"]
        where = {"latitude": 60 + at["x"] / 111_319.5, "longitude": 10 - at["y"] / 55_659.7}
        return Entry(entry.time, "/fix", "sensor_msgs/msg/NavSatFix", {"header": entry.fields["header"]} | where)

    fixes = [fix(entry) for entry in recorded if entry.topic == "/odom"][::10]
    free = replayed(bag_of(sorted(recorded + fixes, key=lambda entry: entry.time)))["free"][0]
    features = json.loads((tmp_path / "out/slots.geojson").read_text())["features"]
    ring = next(each for each in features if each["properties"]["id"] == free["id"])["geometry"]["coordinates"][0]
    assert np.mean(ring[:4], axis=0) == pytest.approx([10 - free["y"] / 55_659.7, 60 + free["x"] / 111_319.5], abs=1e-6)


def test_many_bags_are_scored_against_a_persons_counts(geoseg, simulated, tmp_path):
    (truth := tmp_path / "counts.json").write_text('{"parked_count": 4, "free_count": 1}', encoding="utf-8-sig")
    output = geoseg("replay", *[simulated / "bag"] * 2, "-o", tmp_path, "--truth", truth, truth)[1]
    assert "all bags, parked: 6 of 8 found, 0 false, 75% recall" in output
    assert len(list(tmp_path.glob("*/slots.json"))) == 2


def test_a_space_too_many_is_false():
    truth = Truth(free=[{"x": 10, "y": -3, "length": 11}, {"x": 40, "y": -3, "length": 19}, {"x": 900, "y": 0}])
    slots = [Slot(1, Pose(10, -3), 12.2, 2, 2, 1), Slot(2, Pose(34, -3), 7, 2, 1, 1), Slot(3, Pose(70, -3), 7, 2, 1, 1)]
    result = score(slots, truth, np.column_stack([np.arange(501), np.zeros(501)]), "right", 6)["free"]
    assert (result.true, result.found, result.false, result.summary()["false_per_km"]) == (4, 2, 2, 4)


def test_the_shipped_config_holds_the_defaults():
    assert Config.load(shipped("config/parking.yaml")) == Config()


def test_a_config_as_people_save_it(tmp_path):
    text = "/left:\r\n  parking_node:\r\n    ros__parameters:\r\n      space_length: 5\r\n      use_sim_time: true\r\n"
    (path := tmp_path / "my config.YAML").write_text(text, encoding="utf-8-sig", newline="")
    assert Config.load(path) == Config(space_length=5.0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**: {ros__parameters: {space_lenght: 5}}", "space_lenght: unknown key"),
        ("/**: {ros__parameters: {space_length: 600}}", "space_length"),
        ("/**: {ros__parameters: {camera_position: [1, 2, 3]}}", "camera_orientation"),
        ("/**: {ros__parameters: {reach: 5, reach: 4.5}}", "`reach` a second value"),
        ("space_length: 5", "ros__parameters"),
        ("/**: [", "not valid YAML"),
    ],
)
def test_a_wrong_config_is_named(refusal, simulated, tmp_path, text, cause):
    (tmp_path / "config.yaml").write_text(text)
    assert cause in refusal("replay", simulated / "bag", "-o", tmp_path, "--config", tmp_path / "config.yaml")


def test_one_file_configures_two_cameras(tmp_path):
    sections = {"/**": {"reach": 5}, "/left/**": {"side": "left"}, "/right/parking_node": {"side": "right"}}
    (path := tmp_path / "two.yaml").write_text(json.dumps({k: {"ros__parameters": v} for k, v in sections.items()}))
    assert [Config.load(path, side) for side in ("left", "/right")] == [
        Config(reach=5, side=s) for s in ("left", "right")
    ]


def test_the_plan_for_a_bag_has_its_topics_and_only_floats_in_the_mount(geoseg, drive, simulated, tmp_path):
    mount = {"camera_position": [2, -1, 1.1], "camera_orientation": drive.camera.orientation, "use_sim_time": True}
    (tmp_path / "c.yaml").write_text(json.dumps({"parking_node": {"ros__parameters": mount}}))
    plan = json.loads(geoseg("plan", simulated / "bag", "--config", tmp_path / "c.yaml", "--namespace", "right")[1])
    assert (str(plan["parameters"]["camera_position"]), plan["parameters"]["use_sim_time"]) == (
        "[2.0, -1.0, 1.1]",
        True,
    )
    assert plan["topics"] == {"image": IMAGE, "camera_info": INFO, "disparity": "/camera/disparity", "odom": "/odom"}


@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_a_compressed_bag(replayed, simulated, tmp_path, mode):
    bag, writer = Bag(simulated / "bag"), Writer(tmp_path / "packed", version=8)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        links = {topic: writer.add_connection(topic, kind, typestore=typestore()) for topic, kind in bag.topics.items()}
        for record in bag.records(bag.topics):
            writer.write(links[record.topic], record.time, record.cdr)
    assert counts(replayed(tmp_path / "packed")) == (3, 1)


def test_a_split_bag(replayed, recorded, tmp_path):
    for index, part in enumerate((recorded[:300], recorded[300:])):
        write_bag(tmp_path / f"split_{index}", part)
        shutil.move(tmp_path / f"split_{index}/split_{index}.mcap", tmp_path / "split_0" / f"part_{index}.mcap")
    metadata = yaml.safe_load((path := tmp_path / "split_0/metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"]["relative_file_paths"] = ["part_0.mcap", "part_1.mcap"]
    path.write_text(yaml.safe_dump(metadata))
    results = replayed(path.parent)
    assert (counts(results), results["complete"]) == ((3, 1), True)


def test_each_drive_of_a_bag_whose_time_goes_back_is_written(replayed, simulated, recorded, bag_of, tmp_path):
    again = [entry._replace(time=entry.time + 100 * SECOND) for entry in recorded[: len(recorded) * 4 // 10]]
    assert counts(replayed(bag_of(recorded + again))) == (2, 0)
    assert counts(json.loads((tmp_path / "out/drive_1/slots.json").read_text())) == (3, 1)
    shutil.copytree(tmp_path / "out/drive_1", tmp_path / "out/drive_2")
    (tmp_path / "out/drive_2/notes.txt").write_text("mine")
    replayed(simulated / "bag")
    assert [path.name for path in tmp_path.glob("out/drive_*/**/*")] == ["notes.txt"]
    assert not (tmp_path / "out/drive_1").exists()


def test_ctrl_c_writes_the_results_so_far(simulated, tmp_path):
    command = [*GEOSEG, "replay", simulated / "bag", "-o", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "replay was cut short" in process.communicate(timeout=60)[1]
    assert (process.returncode, json.loads((tmp_path / "slots.json").read_text())["complete"]) == (0, False)


def test_results_replace_only_earlier_results(geoseg, refusal, simulated, tmp_path):
    command = "replay", simulated / "bag", "-o", tmp_path
    (own := tmp_path / "slots.csv").write_text("my survey")
    assert "not an earlier result" in refusal(*command)
    own.rename(tmp_path / "survey.csv")
    geoseg(*command)
    assert "overwrite the truth" in refusal(*command, "--truth", tmp_path / "slots.json")
    status, _, notes = geoseg(*command)
    assert (status, notes.count("replacing")) == (0, 3)


def test_a_bad_bag_costs_the_others_nothing(refusal, simulated, tmp_path):
    assert "no bag" in refusal("replay", tmp_path / "absent", simulated / "bag", "-o", tmp_path)
    assert len(list(tmp_path.glob("2_*/slots.json"))) == 1


def test_a_file_past_its_limit_is_refused(refusal, simulated, tmp_path):
    assert "limit" in refusal("replay", simulated / "bag", "-o", tmp_path, "--config", next(simulated.glob("*/*.mcap")))


def test_frames_makes_its_folder(geoseg, simulated, tmp_path):
    assert geoseg("frames", simulated / "bag", "-o", tmp_path / "new", "--count", 1)[0] == 0
    assert (tmp_path / "new/drafts.zip").is_file()
