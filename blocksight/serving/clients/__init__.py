"""Clients of a v2 server: one for each protocol, and blocking wrappers for those who have no event loop."""
