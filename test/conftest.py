from pathlib import Path

import cv2
import numpy as np
import pytest

from geoseg_ros import Segmenter
from geoseg_ros.cli import main
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.export import entries, export_bag, export_labelled
from geoseg_ros.simulation.street import Street

DATA = Path(__file__).parents[2] / "shared/data"
cv2.setNumThreads(1)


@pytest.fixture(autouse=True)
def ros_home(tmp_path_factory, monkeypatch):
    """So that no node goes on from the checkpoint of another test's."""
    monkeypatch.setenv("ROS_HOME", str(tmp_path_factory.mktemp("ros")))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def segmenter():
    return Segmenter.load("parking")


@pytest.fixture(scope="session")
def drive():
    """Three cars and one space, in under a hundred frames."""
    street = Street(np.random.default_rng(1)).vehicle().gap(1.2).vehicle().gap(8).vehicle().no_parking(3)
    return Drive(street, Conditions(seed=1, dropped=0), [(street.length + 6, 8, 0)])


@pytest.fixture(scope="session")
def recorded(drive):
    """The drive's messages, for tests to spoil."""
    return list(entries(drive))


@pytest.fixture(scope="session")
def simulated(drive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    export_bag(drive, folder)
    return folder


@pytest.fixture(scope="session")
def raw_drive():
    """A fisheye camera passes two cars and one space."""
    street = Street(np.random.default_rng(1)).vehicle().gap(8).vehicle()
    return Drive(street, Conditions(seed=1, mount="small-fisheye"), [(street.length + 4, 6, 0)])


@pytest.fixture(scope="session")
def raw(raw_drive, tmp_path_factory):
    """That drive's camera and bag."""
    folder = tmp_path_factory.mktemp("raw")
    export_bag(raw_drive, folder)
    return raw_drive.camera, folder / "bag"


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    export_labelled(Drive.random(150, Conditions(seed=5)), 30, folder)
    return folder


@pytest.fixture
def geoseg(capsys):
    """Runs the command, and gives its exit status, output and error output."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refusal(geoseg):
    """Runs a command that must fail with one line, and gives that line."""

    def run(*arguments):
        status, _, error = geoseg(*arguments)
        assert status != 0
        assert len(error.splitlines()) == 1
        return error

    return run
