"""One row with everything said about it: its label, our result and the probe's verdict."""

from collections.abc import Sequence
from typing import NamedTuple

from blocksight.core.labels import Label
from blocksight.core.result import Result, Verdict
from blocksight.core.runner import Runner
from blocksight_training.evaluation.probe import LayeredVerdict
from blocksight_training.replay import Item
from blocksight_transformer.observation import Observation
from blocksight_transformer.pipeline import Batch, Pipeline


class Case(NamedTuple):
    position: int
    place: str
    label: Label | None
    result: Result
    suspected: str
    """The mechanism that the evidence points to, whatever the verdict."""
    rules: LayeredVerdict
    """The verdict of the evidence alone, with no model."""
    probe: LayeredVerdict | None

    @property
    def censored(self) -> bool | None:
        return self.label.censored if self.label else None

    @property
    def weight(self) -> float:
        return (self.label and self.label.weight) or 1.0

    @property
    def layers(self) -> tuple[str, ...]:
        """The labelled layers of a block, in the order that a browser meets them."""
        return self.label.layers if self.label and self.label.censored else ()

    @property
    def ours(self) -> LayeredVerdict:
        return _call(self.result.verdict, self.result.mechanism)

    @property
    def is_right(self) -> bool:
        return (self.result.verdict == "blocked") == self.censored


def cases_of(items: Sequence[Item], batch: Batch, runner: Runner) -> list[Case]:
    results = Pipeline().conclude(batch, runner.run(batch.tensors)).results
    return [_case(item, result) for item, result in zip(items, results, strict=True)]


def _case(item: Item, result: Result) -> Case:
    if not isinstance(item.row, Observation):
        return Case(item.position, item.place, item.label, result, "", LayeredVerdict("error"), item.probe)
    finding = item.row.finding
    rules = _call(finding.verdict, finding.mechanism)
    return Case(item.position, item.place, item.label, result, finding.mechanism, rules, item.probe)


def _call(verdict: Verdict, mechanism: str) -> LayeredVerdict:
    return LayeredVerdict(verdict, mechanism.partition(".")[0] if verdict == "blocked" else "")
