"""Labelled folders, fitting and scoring."""
