"""Judges a measurement from its raw entries alone."""

from blocksight_transformer.evidence.describe import HopView, Step, describe_hops
from blocksight_transformer.evidence.examination import examine

__all__ = ["HopView", "Step", "describe_hops", "examine"]
