"""Why one measurement got its verdict, with a local model or a remote one."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from rich.console import Group

from blocksight.core.result import Result
from blocksight.core.runner import Runner, Scores
from blocksight.core.schema import FeatureMatrix, Tensors
from blocksight_transformer.explain.shapley import Contribution, Mixtures
from blocksight_transformer.explain.text import as_text, lay_out
from blocksight_transformer.observation import HopView, Observation, Row


class Explanation(msgspec.Struct, frozen=True):
    """An `error` row has no hops. A row that the model did not score has no contributions."""

    result: Result
    hops: list[HopView]
    baseline_probability: float
    contributions: list[Contribution]

    def __rich__(self) -> Group:
        return lay_out(self.result, self.hops, self.baseline_probability, self.contributions)

    def __str__(self) -> str:
        return as_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def explain_row(row: Row, result: Result, features: FeatureMatrix, runner: Runner) -> Explanation:
    """Explain a row that was examined with `describe=True`. `features` is its line of the batch's matrix."""
    mixtures = _mixtures(row, features)
    if mixtures is None:
        return Explanation(result, _hops(row), result.probability, [])
    return _explanation(row, result, mixtures, runner.run(mixtures.tensors))


async def explain_row_async(
    row: Row, result: Result, features: FeatureMatrix, score: Callable[[Tensors], Awaitable[Scores]]
) -> Explanation:
    """`explain_row` for a model behind a server. It calls `score` at most once, with up to 4,096 rows."""
    mixtures = _mixtures(row, features)
    if mixtures is None:
        return Explanation(result, _hops(row), result.probability, [])
    return _explanation(row, result, mixtures, await score(mixtures.tensors))


def _explanation(row: Row, result: Result, mixtures: Mixtures, scores: Scores) -> Explanation:
    return Explanation(result, _hops(row), *mixtures.share_out(scores, result.probability))


def _mixtures(row: Row, features: FeatureMatrix) -> Mixtures | None:
    """None if the row's probability is not the model's."""
    if not isinstance(row, Observation) or row.finding.probability is not None:
        return None
    return Mixtures(features, row.finding.mechanism)


def _hops(row: Row) -> list[HopView]:
    return list(row.hops) if isinstance(row, Observation) else []
