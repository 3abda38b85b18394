"""Folders of labelled pictures, which the simulator writes and training reads."""
