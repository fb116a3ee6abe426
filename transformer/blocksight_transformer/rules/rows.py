"""The rules for a row that gets no verdict on its evidence."""

from blocksight_transformer.rules import Rule

UNREADABLE = Rule("row.unreadable", "error", "The row cannot be read.", probability=0.0)
OTHER_TEST = Rule("row.other_test", "error", "The row is of another test.", probability=0.0)
