"""Mechanisms as the page names and explains them."""

from blocksight.core.mechanisms import Mechanism
from blocksight.core.terminal import printable

_OTHER = "The site or app could not be reached. The reasons of its measurements say how."


def meaning_of(name: str) -> str:
    """Results can hold a label's mechanism, or a later version's."""
    return mechanism.meaning if (mechanism := Mechanism.named(name)) else _OTHER


def mechanism_name(mechanism: str) -> str:
    """A row that a label made `blocked` may have no mechanism."""
    return printable(mechanism) or "unspecified"
