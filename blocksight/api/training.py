"""Trains and evaluates models.

The training libraries are imported on use, so that `from blocksight import *` works without their extra.
"""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from blocksight.api.arguments import PathLike, as_path, as_paths
from blocksight_training.recipe import Recipe

if TYPE_CHECKING:
    import pandas


def train(
    paths: PathLike | Iterable[PathLike] = (),
    labels: PathLike | None = None,
    output: PathLike = "model.onnx",
    *,
    simulated: int | None = None,
    seed: int = Recipe.seed,
    trees: int = Recipe.trees,
    depth: int = Recipe.depth,
    base_rate: float = Recipe.base_rate,
    threshold: float = Recipe.threshold,
    fingerprints: PathLike | None = None,
    page_model: PathLike | None = None,
    history: PathLike = "memory",
) -> dict[str, Any]:
    """Write a model to `output`, and return what `blocksight train --json` prints."""
    from blocksight_training.train import train_model

    report = train_model(
        as_paths(paths),
        as_path(labels),
        Path(output).expanduser(),
        recipe=Recipe(seed=seed, trees=trees, depth=depth, base_rate=base_rate, threshold=threshold),
        simulated_rows=simulated,
        fingerprints=as_path(fingerprints),
        page_model=as_path(page_model),
        history=os.fspath(history),
    )
    _warn(report.warnings)
    return dict(msgspec.to_builtins(report))


def evaluate(
    paths: PathLike | Iterable[PathLike],
    labels: PathLike | None = None,
    *,
    model: PathLike | None = None,
    against: PathLike | None = None,
    plots: PathLike | None = None,
    fingerprints: PathLike | None = None,
    page_model: PathLike | None = None,
    history: PathLike = "memory",
) -> dict[str, Any]:
    """Score a model against labels, and return what `blocksight evaluate --json` prints."""
    from blocksight_training.evaluation.evaluate import evaluate as evaluate_model

    report = evaluate_model(
        as_paths(paths),
        as_path(labels),
        model=as_path(model),
        against=as_path(against),
        fingerprints=as_path(fingerprints),
        page_model=as_path(page_model),
        history=os.fspath(history),
        plots=as_path(plots),
    )
    _warn(report.warnings)
    return dict(msgspec.to_builtins(report))


def features(
    paths: PathLike | Iterable[PathLike],
    labels: PathLike | None = None,
    *,
    fingerprints: PathLike | None = None,
    page_model: PathLike | None = None,
    history: PathLike = "memory",
) -> "pandas.DataFrame":
    """The 12 features of each measurement, and its `site`.

    With labels, these are the rows that a model can learn from, with `censored` and `weight`.
    Without, they are all readable rows, with the fields that say which measurement each is.
    """
    from blocksight_training.feature_table import feature_table
    from blocksight_training.replay import load_reader

    reader = load_reader(as_path(fingerprints), as_path(page_model))
    table, messages = feature_table(as_paths(paths), as_path(labels), reader, os.fspath(history))
    _warn(messages)
    return table


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)
