"""The rules for a row that gets no verdict on its evidence."""

from blocksight_transformer.rules import Rule

UNREADABLE = Rule(
    id="row.unreadable",
    verdict="error",
    probability=0.0,
    sentence="The row cannot be read.",
)
OTHER_TEST = Rule(
    id="row.other_test",
    verdict="error",
    probability=0.0,
    sentence="The row is of another test.",
)
