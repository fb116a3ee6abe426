"""Measures the services on this machine, and sizes a deployment from that."""
