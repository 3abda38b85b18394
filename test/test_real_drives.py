"""Floors on the real side-camera drives, under default settings."""

import json

import pytest


@pytest.mark.parametrize(
    ("drive", "depth_source", "cars", "spaces"),
    [
        ("0103_front_right", "none", 5, 3),
        ("0103_back_right", "auto", 5, 3),
        ("0916_front_right", "auto", 10, 6),  # of 11 cars: behind the one beside an island, grass is labelled road
        ("0916_back_right", "none", 11, 6),
    ],
)
def test_most_cars_and_spaces_and_nothing_false(geoseg, data, tmp_path, drive, depth_source, cars, spaces):
    folder = data / f"drives/nuscenes_{drive}"
    geoseg("replay", folder / "bag", "-o", tmp_path, "--truth", folder / "truth.json", "--depth-source", depth_source)
    scores = json.loads((tmp_path / "slots.json").read_text())["scores"]
    assert scores["parked"]["found"] >= cars
    assert scores["free"]["found"] >= spaces
    assert scores["parked"]["false"] == scores["free"]["false"] == 0
