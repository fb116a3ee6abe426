"""Reads label files as people save them, and finds the measurement that each label is about."""

from blocksight.core.labels.label import Label, Labels
from blocksight.core.labels.match import Candidate, match_labels
from blocksight.core.labels.read import read_labels

__all__ = ["Candidate", "Label", "Labels", "match_labels", "read_labels"]
