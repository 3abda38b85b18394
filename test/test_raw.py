"""Rectification and motion stereo."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from geoseg_ros import Camera
from geoseg_ros.classes import UNLABELLED
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.lens_file import read_lens
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.rectification import VIEW, Rectifier, kerb_view
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.street import Street
from geoseg_ros.steps.segment import without_blanks
from geoseg_ros.stereo.attitude import Attitude
from geoseg_ros.stereo.fusion import StereoFusion
from geoseg_ros.stereo.sweep import disparities

FISHEYE = Lens(
    Camera(180, 181, 320, 200, (2, -1, 1), aimed(-1.4, 0.8, 0.2)), (400, 640), "equidistant", (0.03, 0, 0, 0)
)


def test_real_calibration_files_and_a_raw_still(geoseg, data, tmp_path):
    folder = data / "calibration"
    assert [read_lens(path).model for path in sorted(folder.glob("*.yaml"))] == [*["equidistant"] * 2, "plumb_bob"]
    still = folder / "opencv_fisheye_right.jpg"
    assert geoseg("segment", still, "--calibration", still.with_suffix(".yaml"), "-o", tmp_path)[0] == 0
    assert cv2.imread(str(tmp_path / f"{still.stem}.png"), 0).shape == VIEW


@pytest.mark.parametrize("roll", [0.2, np.pi])
def test_the_view_is_upright_and_motion_runs_along_its_rows(roll):
    view = kerb_view(replace(FISHEYE, camera=replace(FISHEYE.camera, orientation=aimed(-1.4, 0.8, roll))))
    assert view.rotation[:, 0] == pytest.approx([-1, 0, 0])
    assert view.rotation[2, 1] < -0.9


def test_what_the_mask_hides_gets_no_label():
    mask = np.full(FISHEYE.shape, 255, np.uint8)
    mask[:, :320] = 0
    image = Rectifier(FISHEYE, kerb_view(FISHEYE), mask)(np.full((*FISHEYE.shape, 3), 90, np.uint8))
    labels = without_blanks(np.zeros(VIEW, np.uint8), image)
    assert (labels[:, :80] == UNLABELLED).all()
    assert not labels[120:, 240:].any()


def fused(legs, frames=14, curvature=0.0, **conditions):
    """The relative errors of the last frame's near ground and things, and what is needed to go on."""
    street = Street(np.random.default_rng(0), curvature=curvature).gap(9).obstacle().gap(30)
    drive = Drive(street, Conditions(**{"seed": 1, "mount": "small-fisheye", "rate": 30} | conditions), legs)
    rectify = Rectifier(drive.lens, kerb_view(drive.lens)) if drive.is_raw else None
    view, fusion = rectify.camera if rectify else drive.camera, StereoFusion()
    for time in drive.frame_times[-frames:]:
        image = rectify(drive.shot(time).image) if rectify else drive.shot(time).image
        depth = fusion(image, view, drive.reckoned(time))
    true = drive.true_depth(time, view, depth.shape)
    return np.where(true < 6, np.abs(depth / true - 1), -1), lambda change: fusion(
        change(image), view, drive.reckoned(time)
    )


@pytest.mark.parametrize(
    "drive",
    [
        {"legs": [(6, 5 / 3.6, 0)]},
        {"legs": [(6, 50 / 3.6, 0)], "side": "left"},
        {"legs": [(6, 4, 0)], "curvature": -1 / 15},
        {"legs": [(12, 8, 0.1), (6, 3, 0)]},
    ],
    ids=["5 km/h", "50 km/h", "curve", "reversing"],
)
def test_motion_gives_depth(drive):
    errors = (everywhere := fused(**drive)[0])[everywhere != -1]
    assert np.isfinite(errors).mean() > 0.7
    assert np.nanmedian(errors) < 0.03


def test_roll_and_pitch_are_found_from_the_pictures():
    drive = Drive(Street(np.random.default_rng(0)).gap(20), Conditions(seed=1, unsteadiness=4), [(9, 3, 0)])
    times = 2.0, 2.1
    greys = [cv2.cvtColor(drive.shot(time).image, cv2.COLOR_BGR2GRAY) for time in times]
    first, second = map(drive.reckoned, times)
    nearness = 1 / drive.true_depth(times[0], drive.camera, drive.shape)
    body = Attitude(greys[0], drive.camera, first)(greys[1], second, nearness)
    found = (first.inverse @ second).matrix @ np.linalg.inv(body)
    true = Rotation.from_matrix(drive.viewpoint(times[1])[1].T @ drive.viewpoint(times[0])[1]).as_rotvec()[:2]
    assert np.linalg.norm(Rotation.from_matrix(found[:3, :3]).as_rotvec()[:2] - true) < 0.4 * np.linalg.norm(true)


def test_standing_still_keeps_what_holds_and_drops_what_changed():
    _, again = fused([(6, 4, 0)])

    def with_a_visitor(image):
        image[150:180, 150:170] = 255
        return image

    before, after = again(lambda image: image), again(with_a_visitor)
    assert np.isfinite(before[155:175, 155:165]).all()
    assert np.isnan(after[155:175, 155:165]).all()
    np.testing.assert_array_equal(after[:, :100], before[:, :100])


def test_depth_is_unknown_near_the_epipole():
    _, again = fused([(6, 8, 0)], mount="front")
    depth = again(lambda image: image)
    assert np.isnan(depth[55:85, 225:255]).all()
    assert np.isfinite(depth[130:]).mean() > 0.3


def test_the_matcher_finds_a_post_before_a_wall_to_a_fraction_of_a_pixel():
    wall, post = np.split(cv2.blur(np.random.default_rng(0).integers(0, 256, (1600, 32), np.uint8), (1, 8)), 2)

    def seen(wall_shift, post_shift, first):
        """The shifts are in quarters of a pixel."""
        quarters = np.arange(4 * first, 4 * 150)
        on_post = (quarters + post_shift >= 4 * 80) & (quarters + post_shift < 4 * 90)
        fine = np.where(on_post[:, None], post[quarters + post_shift], wall[quarters + wall_shift])
        return cv2.resize(fine, None, fx=1, fy=0.25, interpolation=cv2.INTER_AREA)

    found = disparities(seen(0, 0, 0), seen(22, 80, -32))
    assert np.median(found[100:]) == pytest.approx(5.5, abs=0.15)
    assert np.median(found[81:89]) == pytest.approx(20, abs=0.15)
    assert (found[67:75] < 0).mean() > 0.5  # the post hid this part of the wall


@pytest.mark.parametrize(("forward", "left"), [(0.88, 0), (1, 0.1)], ids=["too slow", "slipping"])
def test_a_forward_camera_outlasts_poor_odometry(forward, left):
    drive = Drive(Street(np.random.default_rng(0)).gap(30), Conditions(seed=1, mount="front", rate=10), [(14, 6, 0)])
    fusion = StereoFusion()
    for time in drive.frame_times:
        x, y, yaw = drive.reckoned(time)
        depth = fusion(drive.shot(time).image, drive.camera, Pose(forward * x, y + left * x, yaw))
    true = drive.true_depth(time, drive.camera, depth.shape)
    errors = np.abs(depth / true - 1)[true < 10]
    assert np.isfinite(errors).mean() > 0.2
    assert np.nanmedian(errors) < 0.04


def test_a_camera_that_has_not_moved_has_no_depth():
    fusion, image = StereoFusion(), np.random.default_rng(0).integers(1, 256, (*VIEW, 3), np.uint8)
    assert all(np.isnan(fusion(image, kerb_view(FISHEYE), Pose())).all() for _ in range(3))


def test_a_raw_drive_is_replayed_with_depth_from_motion(geoseg, raw, tmp_path):
    assert "depth from motion" in geoseg("replay", raw[1], "-o", tmp_path)[1]
    results = json.loads((tmp_path / "slots.json").read_text())
    assert (results["parked_count"], results["free_count"]) == (2, 1)


def test_the_check_draws_a_grid(geoseg, simulated, tmp_path):
    assert geoseg("check", simulated / "bag", "--grid", tmp_path / "grid.png")[0] == 0
    assert (cv2.imread(str(tmp_path / "grid.png")) == (0, 255, 255)).all(axis=2).any()
