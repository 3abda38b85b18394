"""`parking.launch.py` for two cameras under `launch_testing`, after `colcon build`. Mounts come from /tf_static."""

import os
import signal
import tempfile
import time
import unittest
from pathlib import Path

import pytest

pytest.importorskip("launch_testing")

import launch_testing
import numpy as np
import rclpy
from std_msgs.msg import UInt32

import launch
from geoseg_ros.bags.reader import Bag
from geoseg_ros.files import shipped
from geoseg_ros.nodes import rig
from geoseg_ros.nodes.player import Player
from geoseg_ros.nodes.runtime import latched, ros_session
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.export import export_bag
from geoseg_ros.simulation.street import Street

CONFIG = "/short/**: {ros__parameters: {space_length: 3.5}}\r\nparking_node: {ros__parameters: {reach: 5}}\r\n"


@pytest.mark.launch_test
def generate_test_description():
    rig.keep_to_this_machine()
    scratch = tempfile.TemporaryDirectory(" with a space")
    (config := Path(scratch.name) / "two.YAML").write_text(CONFIG, encoding="utf-8-sig")
    topics = {name: f"/camera/{name}" for name in ("camera_info", "disparity")}
    common = topics | {"image": "/camera/image_rect/compressed", "odom": "/odom", "config": str(config)}
    cameras = [
        launch.actions.IncludeLaunchDescription(
            launch.launch_description_sources.PythonLaunchDescriptionSource(str(shipped("launch/parking.launch.py"))),
            launch_arguments=(common | {"namespace": namespace}).items(),
        )
        for namespace in ("usual", "short")
    ]
    return launch.LaunchDescription([*cameras, launch_testing.actions.ReadyToTest()]), {"scratch": scratch}


class TestRunning(unittest.TestCase):
    def test_each_namespace_counts_by_its_own_settings_after_a_crash(self, proc_info, scratch):
        street, counts = Street(np.random.default_rng(1)).vehicle().gap(8).vehicle(), {}
        export_bag(Drive(street, Conditions(seed=1), [(street.length + 6, 8, 0)]), Path(scratch.name))
        with ros_session([]):
            player = Player(Bag(Path(scratch.name) / "bag"))
            player.wait_for_nodes(rig.STARTUP)
            victim = next(process for process in proc_info.processes() if "segmentation" in process.name)
            os.kill(pid := victim.process_details["pid"], signal.SIGKILL)
            time.sleep(3)
            self.assertNotEqual(victim.process_details["pid"], pid)
            player.wait_for_nodes(rig.STARTUP)
            time.sleep(5)  # DDS still lists the dead node as ready
            player.play(0.25)  # four nodes may have to share a busy core
            for name in ("usual", "short"):
                note = lambda count, name=name: counts.update({name: count.data})  # noqa: E731
                player.create_subscription(UInt32, f"/{name}/parking/free_count", note, latched())
            for _ in range(100):
                rclpy.spin_once(player, timeout_sec=0 if len(counts) == 2 else 0.1)
        self.assertEqual(counts, {"usual": 1, "short": 2})


@launch_testing.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_the_nodes_exit_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
