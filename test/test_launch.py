"""`parking.launch.py` under `launch_testing`, after `colcon build`. The mount comes from /tf_static."""

import tempfile
import unittest
from pathlib import Path

import pytest

pytest.importorskip("launch_testing")

import launch_testing
import numpy as np
import rclpy
from std_msgs.msg import UInt32

import launch
from geoseg_ros.files import shipped
from geoseg_ros.nodes import rig
from geoseg_ros.nodes.player import Player
from geoseg_ros.nodes.runtime import latched, ros_session
from geoseg_ros.replay.bag import Bag
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.export import export_bag
from geoseg_ros.simulation.street import Street


@pytest.mark.launch_test
def generate_test_description():
    rig.keep_to_this_machine()
    topics = {name: f"/camera/{name}" for name in ("camera_info", "disparity")}
    arguments = topics | {"image": "/camera/image_rect", "odom": "/odom", "namespace": "right", "side": "right"}
    source = launch.launch_description_sources.PythonLaunchDescriptionSource(str(shipped("launch/parking.launch.py")))
    included = launch.actions.IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return launch.LaunchDescription([included, launch_testing.actions.ReadyToTest()])


class TestRunning(unittest.TestCase):
    def test_the_launched_nodes_count_a_simulated_street(self):
        street = Street(np.random.default_rng(1)).vehicle().gap(8).vehicle()
        with tempfile.TemporaryDirectory() as folder, ros_session([]):
            export_bag(Drive(street, Conditions(seed=1), [(street.length + 6, 8, 0)]), Path(folder))
            player, counts = Player(Bag(Path(folder) / "bag")), []
            player.wait_for_nodes(rig.STARTUP)
            player.play(1)
            player.create_subscription(UInt32, "/right/parking/parked_count", counts.append, latched())
            for _ in range(100):
                rclpy.spin_once(player, timeout_sec=0 if counts else 0.1)
        self.assertEqual([count.data for count in counts], [2])


@launch_testing.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_the_nodes_exit_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
