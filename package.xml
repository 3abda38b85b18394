<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>geoseg_ros</name>
  <version>0.1.0</version>
  <description>
    Real-time kerb-side parking detection with geodesic pixel neighborhoods.
    The code is Apache-2.0. The shipped models were fitted on data that is for non-commercial
    research only: see models/README.md.
  </description>
  <maintainer email="maintainers@example.org">The geoseg_ros maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>

  <!-- numba, ONNX Runtime and the other Python libraries come from pip (setup.py):
       Ubuntu's are missing or too old, and listing them would make rosdep fail. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>stereo_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <test_depend>cv_bridge</test_depend>
  <test_depend>launch_testing</test_depend>
  <test_depend>message_filters</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
