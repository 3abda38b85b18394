"""Slots once they are found: one map of many passes, and the log from which a drive goes on."""
