"""Follows new measurements, and tells people when a block begins or ends. See docs/watch.md."""
