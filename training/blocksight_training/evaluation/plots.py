"""The reliability and precision-recall plots."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import precision_recall_curve

from blocksight.core.atomic import atomic_path
from blocksight_training.evaluation.forecasts import Forecasts
from blocksight_training.evaluation.score import rate
from blocksight_training.evaluation.summary import Summary

# Narrow at the ends, where nearly all rows fall.
_BIN_EDGES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)
_OURS, _OTHER, _GUIDE = "#0072B2", "#D55E00", "#888888"


def draw_plots(forecasts: Forecasts, summary: Summary, version: str, folder: Path) -> list[Path]:
    """`forecasts` holds both classes."""
    paths = []
    for name, draw in (("reliability", _reliability), ("precision-recall", _precision_recall)):
        figure = Figure(figsize=(6.4, 6.6), dpi=130, layout="constrained")
        axes = figure.subplots()
        axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.07))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
        rows = f"{summary.rows['censored']:,} censored and {summary.rows['clean']:,} clean rows"
        axes.set_title(f"{name.capitalize()} of model {version}\n{rows}", parse_math=False)
        draw(axes, forecasts, summary)
        figure.legend(loc="outside lower center", frameon=False)
        paths.append(folder / f"{name}.png")
        with atomic_path(paths[-1]) as scratch:
            figure.savefig(scratch, format="png")
    return paths


def _reliability(axes: Axes, forecasts: Forecasts, summary: Summary) -> None:
    axes.set(xlabel="Probability given", ylabel="Share labelled censored")
    axes.plot([0, 1], [0, 1], linestyle="--", color=_GUIDE, linewidth=1, label="Perfect calibration")
    given, seen, low, high, rows = _bins(forecasts)
    label = "These rows, with 95% intervals and the rows in each bin"
    axes.errorbar(
        given, seen, np.abs([seen - low, high - seen]), fmt="o", color=_OURS, capsize=3, label=label
    )
    for x, y, count in zip(given, high, rows, strict=True):
        axes.annotate(f"{count:,.0f}", (x, y), (0, 8), textcoords="offset points", ha="center", fontsize=8)
    if rebased := forecasts.at_base_rate(summary.base_rate):
        given, seen, *_ = _bins(rebased)
        label = f"Reweighted to the model's base rate of {summary.base_rate:.1%}"
        axes.plot(given, seen, "D", color=_OTHER, markerfacecolor="none", markersize=8, label=label)


def _bins(forecasts: Forecasts) -> np.ndarray:
    """For each bin that has rows: mean probability, share censored, its bounds as sampled, and rows."""
    bin_of_row = np.digitize(forecasts.probability, _BIN_EDGES)
    points = []
    for number in np.unique(bin_of_row):
        members = np.flatnonzero(bin_of_row == number)
        weights = forecasts.weights[members]
        given, seen = (
            np.average(column[members], weights=weights)
            for column in (forecasts.probability, forecasts.censored)
        )
        sampled = rate((bool(forecasts.censored[each]), forecasts.groups[each]) for each in members)
        points.append((given, seen, sampled.low, sampled.high, sampled.of))
    return np.array(points, np.float64).T


def _precision_recall(axes: Axes, forecasts: Forecasts, summary: Summary) -> None:
    axes.set(xlabel="Recall: blocks found", ylabel="Precision: alarms that are right")
    precision, recall, _ = precision_recall_curve(
        forecasts.censored, forecasts.probability, sample_weight=forecasts.weights
    )
    label = f"The model at every threshold (average precision {summary.average_precision:.3f})"
    axes.plot(recall, precision, drawstyle="steps-post", color=_OURS, label=label)
    for name, score, marker, colour in (
        ("blocksight's verdicts", summary.model, "o", _OURS),
        ("The rules alone", summary.rules, "^", _GUIDE),
        ("The probe's verdicts", summary.probe, "s", _OTHER),
    ):
        if score and score.right_alarms.share is not None and score.blocks_found.share is not None:
            point = (score.blocks_found.share, score.right_alarms.share)
            axes.plot(*point, marker=marker, linestyle="none", markersize=9, color=colour, label=name)
