"""Kept until the watcher no longer imports it."""

CLEAN_HOURS = 12
