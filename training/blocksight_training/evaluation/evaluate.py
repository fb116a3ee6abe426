"""Evaluates a model file on labelled measurements, beside the probe and beside another model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from blocksight.core.errors import InvalidInputError
from blocksight.core.model_metadata import BASE_RATE_KEY
from blocksight.core.result import Verdict
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_training.evaluation.cases import Case, cases_of
from blocksight_training.evaluation.score import Score
from blocksight_training.evaluation.summary import Scorecard, Summary
from blocksight_training.replay import load_reader, read_items, replay

REPORT_FORMAT_VERSION = 1

Fault = Literal["missed", "false alarm", "wrong layer"]


class Listed(msgspec.Struct, frozen=True, kw_only=True):
    """A row that deserves a look."""

    place: str
    measurement_uid: str | None
    report_id: str | None
    input: str | None
    measurement_start_time: str | None
    probe_cc: str | None
    label: Literal["yes", "no", "unclear"] | None
    label_layer: str
    fault: Fault | None
    verdict: Verdict
    mechanism: str
    probability: float
    reason: str
    probe_verdict: Verdict | None


Row = TypeVar("Row", bound=Listed)


class Disagreement(Listed, frozen=True, kw_only=True):
    other_verdict: Verdict
    other_probability: float


class Against(msgspec.Struct, frozen=True):
    model_version: str
    score: Score
    brier: float | None
    disagreements: list[Disagreement]


class EvaluationReport(msgspec.Struct, kw_only=True):
    format_version: int = REPORT_FORMAT_VERSION
    model_version: str
    threshold: float | None
    fingerprints_version: str | None
    evaluation: Summary
    wrong: list[Listed]
    against: Against | None
    plots: list[str]
    warnings: list[str]


def evaluate(
    paths: Sequence[Path | str],
    labels: Path | None,
    *,
    model: Path | None = None,
    against: Path | None = None,
    fingerprints: Path | None = None,
    page_model: Path | None = None,
    history: str = "memory",
    plots: Path | None = None,
) -> EvaluationReport:
    if labels is None and against is None:
        raise InvalidInputError(
            "Give --labels FILE to score the model, or --against OTHER.onnx to compare two."
        )
    runner = OnnxRunner(model)
    other = OnnxRunner(against) if against else None
    reader = load_reader(fingerprints, page_model)
    ours, theirs = Scorecard(), Scorecard()
    wrong: dict[int, Listed] = {}
    disagreements: dict[int, Disagreement] = {}
    with read_items(paths, labels, reader) as (by_day, warnings):
        for items, batch in replay(by_day, history):
            cases = cases_of(items, batch, runner)
            for case in cases:
                ours.add(case)
                if _fault(case):
                    wrong[case.position] = _listed(case)
            for case, other_case in zip(cases, cases_of(items, batch, other), strict=True) if other else ():
                theirs.add(other_case)
                if case.result.verdict != other_case.result.verdict:
                    disagreements[case.position] = _disagreement(case, other_case)
    summary, forecasts = ours.summary(_base_rate(runner)), ours.forecasts

    drawn: list[Path] = []
    if plots and forecasts.has_both_classes:
        from blocksight_training.evaluation.plots import draw_plots

        try:
            drawn = draw_plots(forecasts, summary, runner.version, plots)
        except OSError as error:
            warnings.append(f"Cannot write the plots to {plots}: {error.strerror}.")
    elif plots and labels:
        warnings.append("No plots: they need both censored and clean rows.")

    return EvaluationReport(
        model_version=runner.version,
        threshold=runner.threshold,
        fingerprints_version=reader.fingerprints.version if reader.fingerprints else None,
        evaluation=summary,
        wrong=_in_file_order(wrong),
        against=Against(other.version, theirs.score, theirs.forecasts.brier(), _in_file_order(disagreements))
        if other
        else None,
        plots=[str(path) for path in drawn],
        warnings=warnings,
    )


def _base_rate(runner: OnnxRunner) -> float | None:
    """A model from another recipe need not state one."""
    with suppress(KeyError, ValueError):
        if 0 < (base_rate := float(runner.metadata[BASE_RATE_KEY])) < 1:
            return base_rate
    return None


def _in_file_order(rows: Mapping[int, Row]) -> list[Row]:
    return [rows[position] for position in sorted(rows)]


def _disagreement(case: Case, other: Case) -> Disagreement:
    return Disagreement(
        **msgspec.structs.asdict(_listed(case)),
        other_verdict=other.result.verdict,
        other_probability=other.result.probability,
    )


def _fault(case: Case) -> Fault | None:
    if case.result.verdict != "blocked":
        return "missed" if case.censored else None
    if case.censored is False:
        return "false alarm"
    return "wrong layer" if case.layers and case.ours.layer not in case.layers else None


def _listed(case: Case) -> Listed:
    result = case.result
    return Listed(
        place=case.place,
        measurement_uid=result.measurement_uid,
        report_id=result.report_id,
        input=result.input,
        measurement_start_time=result.measurement_start_time,
        probe_cc=result.probe_cc,
        label=case.label and ("unclear" if case.censored is None else "yes" if case.censored else "no"),
        label_layer=case.layers[0] if case.layers else "",
        fault=_fault(case),
        verdict=result.verdict,
        mechanism=result.mechanism,
        probability=result.probability,
        reason=result.reason,
        probe_verdict=case.probe.verdict if case.probe else None,
    )
