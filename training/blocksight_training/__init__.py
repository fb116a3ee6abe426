"""Simulates, fits, exports and evaluates the model."""
