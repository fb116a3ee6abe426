"""The one table of rules. Each module here holds the records of one subject: `web`, `pages`, `apps`, `rows`.

A record is a constant in one of them, and is found without being listed. Its id must never change its
meaning, since users filter stored results by it. `python docs/rule_tables.py` writes the docs' tables.
"""

import importlib
import pkgutil
from enum import Enum

import msgspec

from blocksight.core.mechanisms import Mechanism
from blocksight.core.result import Verdict


class Decider(Enum):
    RULE = "the rule"
    """The row holds proof, or evidence that the 12 features do not show."""
    MODEL = "the model"
    """If the finding has a mechanism, the model's label chooses between `blocked` and `unknown`."""
    EITHER = "either"
    """The model, unless the finding is `settled`."""


class Rule(msgspec.Struct, frozen=True, gc=False):
    id: str
    verdict: Verdict
    """Of the evidence alone, before the model has a say."""
    sentence: str
    """What was found, for the docs."""
    mechanism: Mechanism | None = None
    """None if there is none, or if it depends on the row: the finding then names it."""
    decider: Decider = Decider.RULE
    probability: float | None = None
    """That the row is censored, when the rule decides. It ranks the evidence, and is not fitted."""

    def __post_init__(self) -> None:
        if (self.probability is None) != (self.decider is Decider.MODEL):
            raise ValueError(f"{self.id} must have a probability if, and only if, the rule can decide.")


def rule_table() -> dict[str, list[Rule]]:
    """The records of each module, in the order in which they are written."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    constants = {name: vars(importlib.import_module(f"{__name__}.{name}")).values() for name in names}
    return {name: [each for each in found if isinstance(each, Rule)] for name, found in constants.items()}
