"""Reading and writing bags, and choosing their topics. Nothing here needs ROS."""
