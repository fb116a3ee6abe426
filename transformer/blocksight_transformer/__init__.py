"""Turns raw OONI measurements into feature tensors, and scores into verdicts."""
