"""Lens models, and the files that users write: calibrations, parameters and class maps."""

import json

import cv2
import numpy as np
import pytest

from geoseg_ros import Camera
from geoseg_ros.classes import VEHICLE
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.lens_file import read_lens
from geoseg_ros.geometry.rectification import VIEW, Rectifier, kerb_view
from geoseg_ros.labelled.class_map import read_class_map

CAMERA = Camera(180, 181, 320, 200, (0, 0, 0), (0, 0, 0, 1))
SHAPE = (400, 640)
K = [180, 0, 320, 0, 181, 200, 0, 0, 1]
D = [0.03, 0.01, 0.002, 0.001]
SIZE = "image_width: 640\nimage_height: 400\n"


def ros(model, coefficients):
    distortion = f"distortion_model: {model}\ndistortion_coefficients: {{data: {coefficients}}}"
    return f"{SIZE}camera_matrix: {{data: {K}}}\n{distortion}"


def opencv(suffix=".yaml", **entries):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    usual = {"image_width": 640, "image_height": 400, "camera_matrix": np.reshape(K, (3, 3)) * 1.0, "D": np.array([D])}
    for key, value in (usual | entries).items():
        if value is not None:
            storage.write(key, value)
    return storage.releaseAndGetString()


def kalibr(projection, own, model, coefficients):
    return (
        f"cam0:\n  camera_model: {projection}\n  intrinsics: {[*own, 180, 181, 320, 200]}\n"
        f"  distortion_model: {model}\n  distortion_coeffs: {coefficients}\n  resolution: [640, 400]\n"
    )


KITTI_360 = f"""%YAML:1.0
---
model_type: MEI
{SIZE}mirror_parameters:
   xi: 1.5e+00
distortion_parameters: {{k1: 3e-2, k2: 0.01, p1: 0.002, p2: 0.001}}
projection_parameters: {{gamma1: 180, gamma2: 181, u0: 320, v0: 200}}
"""
UNSIZED = {"image_width": None, "image_height": None}
FILES = [
    (ros("equidistant", D), "equidistant", D),
    (ros("Fisheye", [*D, 0]), "equidistant", D),
    (ros("plumb_bob", [*D, 0, 0]), "plumb_bob", [*D, 0]),
    (ros("plumb_bob", D + D), "plumb_bob", D + D),
    (opencv(), "equidistant", D),
    (opencv(".xml", fisheye_model=1), "equidistant", D),
    (opencv(fisheye_model=0), "plumb_bob", D),
    (opencv(distortion_model="plumb_bob"), "plumb_bob", D),
    (opencv(xi=1.5, **UNSIZED), "omni", [1.5, *D]),
    (opencv(".xml", xi=np.array([[1.5]])), "omni", [1.5, *D]),
    (opencv(".json", cameraResolution=np.array([[640.0, 400]]), **UNSIZED), "equidistant", D),
    ("%YAML:1.0\n" + kalibr("pinhole", [], "equidistant", D), "equidistant", D),
    (kalibr("omni", [1.5], "radtan", D), "omni", [1.5, *D]),
    (kalibr("omni", [1.5], "none", []), "omni", [1.5]),
    (kalibr("ds", [-0.2, 0.6], "none", []), "double_sphere", [-0.2, 0.6]),
    (kalibr("eucm", [0.6, 1.1], "none", []), "eucm", [0.6, 1.1]),
    (KITTI_360, "omni", [1.5, *D]),
]


@pytest.mark.parametrize(("text", "model", "distortion"), FILES, ids=range(len(FILES)))
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_calibration_file_gives_its_lens(tmp_path, text, model, distortion, encoding, newline):
    (path := tmp_path / "my camera.YAML").write_text(text, encoding, newline=newline)
    assert read_lens(path).resized(SHAPE) == Lens(CAMERA, SHAPE, model, tuple(distortion))


def test_a_woodscape_file_gives_its_polynomial_and_its_mount(tmp_path):
    values = {"model": "radial_poly", "poly_order": 4, "width": 1280.0, "height": 966.0, "aspect_ratio": 1.1}
    values |= {"cx_offset": 4, "cy_offset": -3, "k1": 340, "k2": -32, "k3": 48, "k4": -7}
    mount = {"translation": [2, -1, 0.9], "quaternion": aimed(-1.5, 0.7)}
    (path := tmp_path / "MVR.json").write_text(json.dumps({"intrinsic": values, "extrinsic": mount}, indent="\t"))
    lens = read_lens(path)
    ray = np.array([0.6 * np.sin(1), 0.8 * np.sin(1), np.cos(1)])  # one radian off the axis
    radius = 340 - 32 + 48 - 7
    assert lens.pixels(lens.camera.rotation @ ray) == pytest.approx([643.5 + 0.6 * radius, 479.5 + 0.88 * radius])
    assert (lens.camera.position, lens.camera.heading) == ((2, -1, 0.9), pytest.approx(-1.5))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ros("omni", D), "omni"),
        (ros("equidistant", D).replace("image_width", "width"), "image_width"),
        (ros("equidistant", D).replace("distortion_model", "distortion_modle"), "need a `distortion_model`"),
        (ros("equidistant", D).replace("[180", "[0"), "not calibrated"),
        (ros("equidistant", D).replace("640", "1280").replace("400", "800"), "another resolution"),
        (ros("equidistant", [*D, 0.1]), "4 coefficients"),
        (opencv(camera_matrix=np.reshape(K, (3, 3)).T * 1.0), "transposed"),
        (opencv(camera_matrix=None), "ROS and OpenCV .* Kalibr .* KITTI-360 .* WoodScape"),
        (opencv().replace("180.,", ""), "8 values"),
        (kalibr("ds", [0.6], "none", []), "6 intrinsics"),
        (kalibr("pinhole", [], "equidistant", D[2:]), "4 coefficients"),
        ("P_rect_00 1 2 3", "we read"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_calibration_file_is_named(tmp_path, text, cause):
    (path := tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_lens(path)


@pytest.mark.parametrize(
    ("model", "distortion", "skew"),
    [
        ("equidistant", (0.03, 0.01, 0, 0), 0.01),
        ("plumb_bob", (-0.2, 0.05, 0.001, 0, 0), 0),
        ("rational_polynomial", (0.4, 0.1, 0, 0, 0, 0.7, 0.1, 0), 0),
    ],
)
def test_rays_land_where_opencv_puts_them(model, distortion, skew):
    rays = np.random.default_rng(0).uniform(0.5, 1, (1, 20, 3)) - (0.7, 0.7, 0)
    arguments = rays, np.zeros(3), np.zeros(3), CAMERA.matrix, np.array(distortion)
    theirs = cv2.fisheye.projectPoints(*arguments, alpha=skew) if skew else cv2.projectPoints(*arguments)
    assert Lens(CAMERA, SHAPE, model, distortion, skew).pixels(rays) == pytest.approx(theirs[0].reshape(1, 20, 2))


# The papers' closed forms for the way back, from the image plane to a ray.


def off_the_sphere(x, y, z, xi):
    scale = (z * xi + np.sqrt(z**2 + (1 - xi**2) * (x**2 + y**2))) / (x**2 + y**2 + z**2)
    return np.dstack([scale * x, scale * y, scale * z - xi])


def omni_rays(x, y, xi, *coefficients):
    plane = cv2.undistortPoints(np.dstack([x, y]).reshape(-1, 1, 2), np.eye(3), np.array(coefficients))
    return off_the_sphere(*plane.T.reshape(2, *x.shape), 1, xi)


def eucm_rays(x, y, alpha, beta):
    square = beta * (x**2 + y**2)
    return np.dstack([x, y, (1 - alpha**2 * square) / (alpha * np.sqrt(1 - (2 * alpha - 1) * square) + 1 - alpha)])


def double_sphere_rays(x, y, xi, alpha):
    return off_the_sphere(x, y, eucm_rays(x, y, alpha, 1)[..., 2], xi)


def fov_rays(x, y, width):
    radius = np.hypot(x, y) + 1e-12
    scale = np.sin(radius * width) / (2 * radius * np.tan(width / 2))
    return np.dstack([scale * x, scale * y, np.cos(radius * width)])


@pytest.mark.parametrize(
    ("model", "distortion", "focal", "back"),
    [
        ("omni", (2.2, 0.02, 0.3, 0.001, 0.002), 600, omni_rays),
        ("eucm", (0.6, 1.1), 180, eucm_rays),
        ("double_sphere", (-0.2, 0.57), 150, double_sphere_rays),
        ("fov", (0.95,), 170, fov_rays),
    ],
)
def test_every_fisheye_gives_the_same_view_of_the_world(model, distortion, focal, back):
    def world(rays):
        return (127 + 120 * np.sin(9 * rays / np.linalg.norm(rays, axis=2)[..., None])).astype(np.float32)

    lens = Lens(Camera(focal, focal, 320, 200, (2, -1, 1), aimed(-1.5, 0.4, 0.1)), SHAPE, model, distortion)
    x, y = np.meshgrid((np.arange(640) - 320) / focal, (np.arange(400) - 200) / focal)
    with np.errstate(invalid="ignore"):  # outside the image circle
        raw = world(back(x, y, *distortion) @ lens.camera.rotation.T)
    view = kerb_view(lens)
    assert (view.fx, view.heading) == (125, pytest.approx(-np.pi / 2))
    assert np.abs(Rectifier(lens, view)(raw) - world(view.rays(VIEW))).max() < 1


@pytest.mark.parametrize(("model", "distortion"), [("plumb_bob", (-0.35, 0, 0, 0)), ("radial_poly", (0, 0, -0.5))])
def test_a_lens_shows_no_ghosts_where_its_polynomial_folds_back(model, distortion):
    near, far = Lens(CAMERA, SHAPE, model, distortion).pixels(np.array([[0.3, 0, 1], [1.5, 0, 1]]))
    assert np.isfinite(near).all()
    assert np.isnan(far).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**:\n  ros__parameters:\n    side: left\n  reach: 5", r"`reach` stands under `/\*\*`"),
        ("/**:\n  ros__parameters:\n    side: left\nreach: 5", "`reach` stands at the top"),
        ("/**: {ros__parameters: {side: left}}\nnode: {ros_parameters: {reach: 5}}", "under `/node/ros_parameters`"),
        ("/**: {ros__parameters: {use_sim_times: true}}", "use_sim_times: unknown key"),
    ],
)
def test_a_parameter_that_would_have_no_effect_is_named(tmp_path, text, cause):
    (path := tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Config.load(path)


def test_a_class_map_is_read_strictly(tmp_path):
    (path := tmp_path / "map.yaml").write_text("vehicle: [Car]")
    assert read_class_map(path) == {"car": VEHICLE}
    for text, cause in (("vehicles: [car]", "`vehicles` is none"), ("road: [car]\nvehicle: [car]", "two classes")):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_class_map(path)
