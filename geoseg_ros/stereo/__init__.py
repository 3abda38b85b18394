"""Depth from stereo."""
