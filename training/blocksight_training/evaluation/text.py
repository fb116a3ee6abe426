"""An evaluation as tables for a person to read."""

from collections.abc import Iterator, Mapping, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table

from blocksight.core.terminal import plain
from blocksight.core.wording import count_of
from blocksight_training.evaluation.evaluate import Against, EvaluationReport, Listed
from blocksight_training.evaluation.score import Rate, Score
from blocksight_training.evaluation.summary import Comparison, Summary

_MEASURES = {
    "blocks_found": "Blocks found",
    "false_alarms": "False alarms",
    "right_alarms": "Alarms that are right",
    "abstentions": "Abstentions",
    "right_verdicts": "Right verdicts",
    "right_layers": "Right layers",
}


def describe(report: EvaluationReport) -> Iterator[RenderableType]:
    summary = report.evaluation
    threshold = f", threshold {report.threshold:g}" if report.threshold is not None else ""
    fingerprints = f"fingerprints {report.fingerprints_version}" if report.fingerprints_version else None
    yield plain(f"Model {report.model_version}{threshold}, {fingerprints or 'no fingerprints'}", "bold")
    yield plain("Rows: " + ", ".join(f"{count:,} {kind}" for kind, count in summary.rows.items() if count))
    if summary.model.right_verdicts.of:
        yield from describe_scores(summary, report.against)
        yield from _groups("By the mechanism that the evidence points to", summary.by_mechanism)
        yield from _groups("By labelled layer", summary.by_layer, ("blocks_found", "right_layers"))
        if len(summary.by_test) > 1:
            yield from _groups("By test", summary.by_test)
        yield from _groups("By country", summary.by_country)
        yield from _heading(f"Got wrong: {count_of(len(report.wrong), 'row')}")
        for row in report.wrong:
            layer = f" (labelled {row.label_layer})" if row.label_layer else ""
            yield from _row(row, f"{row.fault}{layer}: {_our_call(row)}; the probe says {row.probe_verdict}")
    if report.against:
        rows = count_of(len(report.against.disagreements), "row")
        yield from _heading(f"Model {report.against.model_version} disagrees on {rows}")
        for split in report.against.disagreements:
            other = f"{split.other_verdict} at {split.other_probability:.3f}"
            label = f"; labelled {split.label}" if split.label else ""
            yield from _row(split, f"{_our_call(split)}; the other model says {other}{label}")
    if report.plots:
        yield from _heading("Plots")
        yield from map(plain, report.plots)


def describe_scores(summary: Summary, against: Against | None = None) -> Iterator[RenderableType]:
    columns = {
        "blocksight": summary.model,
        "rules alone": summary.rules,
        "probe": summary.probe,
        "other model": against and against.score,
    }
    scores = {name: score for name, score in columns.items() if isinstance(score, Score)}
    yield ""
    yield score_table(scores)
    weighted = " Shares follow the sampling weights; counts are rows." if summary.weighted else ""
    yield plain(f"In brackets: 95% intervals. An abstention on a block is also a miss.{weighted}")
    if summary.brier is not None:
        others = [f"a constant guess: {summary.brier_of_constant:.4f}"]
        if summary.brier_at_base_rate is not None:
            others.append(f"at the base rate of {summary.base_rate:.1%}: {summary.brier_at_base_rate:.4f}")
        if against and against.brier is not None:
            others.append(f"the other model: {against.brier:.4f}")
        yield plain(f"Brier score: {summary.brier:.4f} ({'; '.join(others)})")
    if summary.average_precision is not None:
        yield plain(f"Average precision: {summary.average_precision:.3f}")
    if summary.unclear_verdicts:
        verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in summary.unclear_verdicts.items())
        yield plain(f"Unclear rows, not scored: {verdicts}")


def score_table(scores: Mapping[str, Score]) -> Table:
    table = _table(["", *scores])
    for measure, title in _MEASURES.items():
        rates = [getattr(score, measure) for score in scores.values()]
        if measure != "right_layers" or rates[0].of:
            table.add_row(title, *map(_with_interval, rates))
    return table


def _groups(
    title: str,
    groups: Mapping[str, Comparison],
    measures: Sequence[str] = ("blocks_found", "false_alarms", "abstentions"),
) -> Iterator[RenderableType]:
    if not groups:
        return
    table = _table(["", "", *(_MEASURES[measure] for measure in measures)])
    for name, group in groups.items():
        lines = (
            (name, "blocksight", group.model),
            ("", "rules alone", group.rules),
            ("", "probe", group.probe),
        )
        for heading, who, score in lines:
            if score:
                rates = (_with_interval(getattr(score, measure), brief=True) for measure in measures)
                table.add_row(plain(heading), who, *rates, style=None if who == "blocksight" else "dim")
    yield from _heading(title)
    yield table


def _table(headings: Sequence[str]) -> Table:
    columns = (Column(heading, overflow="fold") for heading in headings)
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))


def _heading(title: str) -> Iterator[RenderableType]:
    yield ""
    yield plain(title, "bold")


def _row(row: Listed, judgement: str) -> Iterator[RenderableType]:
    yield plain("  ".join(part for part in (row.input, row.probe_cc, row.measurement_start_time) if part))
    for line in (judgement, row.reason, row.place):
        yield plain(f"    {line}")


def _our_call(row: Listed) -> str:
    return " ".join(part for part in (row.verdict, row.mechanism, f"at {row.probability:.3f}") if part)


def _with_interval(rate: Rate, brief: bool = False) -> str:
    if rate.share is None or rate.low is None or rate.high is None:
        return "-"
    share = "" if brief else f" = {rate.share:.1%}"
    decimals = 0 if brief and rate.high - rate.low > 0.1 else 1
    return f"{rate.count:,} of {rate.of:,}{share} ({100 * rate.low:.{decimals}f}-{rate.high:.{decimals}%})"
