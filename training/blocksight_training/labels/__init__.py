"""Reads label files as people save them, and finds the measurement that each label is about."""

from blocksight_training.labels.label import Label, Labels
from blocksight_training.labels.match import Candidate, match_labels
from blocksight_training.labels.read import read_labels

__all__ = ["Candidate", "Label", "Labels", "match_labels", "read_labels"]
