"""The figures of an evaluation: overall, by group, and for the probabilities."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from blocksight_training.evaluation.cases import Case
from blocksight_training.evaluation.score import Score, score
from blocksight_training.examples import weights_at_base_rate


class Comparison(msgspec.Struct, frozen=True):
    model: Score
    probe: Score | None


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    rows: dict[str, int]
    weighted: bool
    model: Score
    probe: Score | None
    unclear_verdicts: dict[str, int]
    brier: float | None
    brier_of_constant: float | None
    """Of giving every row the share of censored ones: what knowing nothing scores."""
    base_rate: float | None
    brier_at_base_rate: float | None
    average_precision: float | None
    by_mechanism: dict[str, Comparison]
    by_layer: dict[str, Comparison]
    by_country: dict[str, Comparison]


class Forecasts(NamedTuple):
    probability: NDArray[np.float64]
    censored: NDArray[np.bool_]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Forecasts":
        scored = [case for case in cases if case.censored is not None and case.result.verdict != "error"]
        return cls(
            np.array([case.result.probability for case in scored], np.float64),
            np.array([case.censored for case in scored], np.bool_),
            np.array([case.weight for case in scored], np.float64),
        )

    @property
    def has_both_classes(self) -> bool:
        return bool(self.censored.any() and not self.censored.all())

    def at_base_rate(self, base_rate: float | None) -> "Forecasts | None":
        if base_rate is None or not self.has_both_classes:
            return None
        return self._replace(weights=weights_at_base_rate(self.censored, self.weights, base_rate))

    def brier(self) -> float | None:
        if not len(self.censored):
            return None
        return round(float(np.average((self.probability - self.censored) ** 2, weights=self.weights)), 6)

    def constant(self) -> "Forecasts":
        share = self.weights[self.censored].sum() / (self.weights.sum() or 1)
        return self._replace(probability=np.full(len(self.censored), share))

    def average_precision(self) -> float | None:
        if not self.has_both_classes:
            return None
        area = average_precision_score(self.censored, self.probability, sample_weight=self.weights)
        return round(float(area), 6)


def summarise(cases: Sequence[Case], base_rate: float | None) -> Summary:
    scored = [case for case in cases if case.censored is not None]
    unclear = [case for case in cases if case.label and case.censored is None]
    censored = sum(bool(case.censored) for case in scored)
    forecasts = Forecasts.of(scored)
    rebased = forecasts.at_base_rate(base_rate)
    overall = _compare(scored)
    return Summary(
        rows={
            "censored": censored,
            "clean": len(scored) - censored,
            "unclear": len(unclear),
            "unlabelled": len(cases) - len(scored) - len(unclear),
        },
        weighted=any(case.weight != 1 for case in scored),
        model=overall.model,
        probe=overall.probe,
        unclear_verdicts=dict(Counter(case.result.verdict for case in unclear).most_common()),
        brier=forecasts.brier(),
        brier_of_constant=forecasts.constant().brier(),
        base_rate=base_rate,
        brier_at_base_rate=rebased.brier() if rebased else None,
        average_precision=forecasts.average_precision(),
        by_mechanism=_grouped(scored, lambda case: case.suspected or "none"),
        by_layer=_grouped([case for case in scored if case.layer], lambda case: case.layer),
        by_country=_grouped(scored, lambda case: case.result.probe_cc or "ZZ"),
    )


def _compare(cases: Sequence[Case]) -> Comparison:
    probes = [case.probe for case in cases if case.probe]
    return Comparison(score(cases, [case.ours for case in cases]), score(cases, probes) if probes else None)


def _grouped(cases: Sequence[Case], group_of: Callable[[Case], str]) -> dict[str, Comparison]:
    groups = defaultdict(list)
    for case in cases:
        groups[group_of(case)].append(case)
    return {name: _compare(members) for name, members in sorted(groups.items())}
