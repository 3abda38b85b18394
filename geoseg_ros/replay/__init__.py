"""Bags in; slots, scores and the report out. Nothing here needs ROS."""
