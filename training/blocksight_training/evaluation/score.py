"""Counts of right and wrong verdicts, with their intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from blocksight.core.interval import wilson
from blocksight_training.evaluation.probe import LayeredVerdict


@dataclass(slots=True)
class Weights:
    """The sampling weights of some rows, reduced to the sums that a rate needs."""

    rows: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, weight: float) -> "Weights":
        self.rows += 1
        self.total += weight
        self.squares += weight**2
        return self


class Rate(msgspec.Struct, frozen=True):
    """`count` and `of` are rows. The share and its 95% interval follow the sampling weights."""

    count: int
    of: int
    share: float | None = None
    low: float | None = None
    high: float | None = None


class Score(msgspec.Struct, frozen=True):
    blocks_found: Rate
    false_alarms: Rate
    right_alarms: Rate
    abstentions: Rate
    right_verdicts: Rate
    """`blocked` on a block, and anything else on a clean row."""
    right_layers: Rate
    """Of the blocks whose label names a layer. Where it names several, any of them is right."""


class Judged(msgspec.Struct, frozen=True):
    """Rows that have the same label and were given the same verdict."""

    censored: bool
    layers: tuple[str, ...]
    call: LayeredVerdict
    weights: Weights

    @property
    def alarm(self) -> bool:
        return self.call.verdict == "blocked"


def score(judged: Iterable[Judged]) -> Score:
    groups = list(judged)
    return Score(
        blocks_found=rate((each.alarm, each.weights) for each in groups if each.censored),
        false_alarms=rate((each.alarm, each.weights) for each in groups if not each.censored),
        right_alarms=rate((each.censored, each.weights) for each in groups if each.alarm),
        abstentions=rate((each.call.verdict in ("unknown", "error"), each.weights) for each in groups),
        right_verdicts=rate((each.alarm == each.censored, each.weights) for each in groups),
        right_layers=rate((each.call.layer in each.layers, each.weights) for each in groups if each.layers),
    )


def rate(outcomes: Iterable[tuple[bool, Weights]]) -> Rate:
    """Wilson's interval, on Kish's effective number of rows where the weights differ."""
    groups = list(outcomes)
    if not groups:
        return Rate(0, 0)
    hits = [weights for hit, weights in groups if hit]
    total = math.fsum(weights.total for _, weights in groups)
    share = math.fsum(weights.total for weights in hits) / total
    low, high = wilson(share, total**2 / math.fsum(weights.squares for _, weights in groups))
    return Rate(
        sum(weights.rows for weights in hits),
        sum(weights.rows for _, weights in groups),
        *(round(figure, 6) for figure in (share, low, high)),
    )
