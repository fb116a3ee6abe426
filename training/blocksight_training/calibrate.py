"""Platt scaling at a stated base rate, written into the trees so that serving needs no further step."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from xgboost import XGBClassifier

from blocksight_training.examples import weights_at_base_rate
from blocksight_training.recipe import CALIBRATION_SLOPES


class Calibration(NamedTuple):
    """Calibrated log-odds are `slope * margin + intercept`."""

    slope: float
    intercept: float


def fit_calibration(
    margins: NDArray[np.float64], censored: NDArray[np.bool_], weights: NDArray[np.float64], base_rate: float
) -> Calibration:
    weights = weights_at_base_rate(censored, weights, base_rate)
    # Platt's softened targets: a few rows are not grounds for certainty.
    targets = np.where(censored, 1 - 1 / (censored.sum() + 2), 1 / ((~censored).sum() + 2))

    def log_loss(line: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_odds = line[0] * margins + line[1]
        errors = weights * (expit(log_odds) - targets)
        loss = (weights * (np.logaddexp(0, log_odds) - targets * log_odds)).sum()
        return float(loss), np.array([(errors * margins).sum(), errors.sum()])

    best = minimize(log_loss, [1.0, 0.0], jac=True, bounds=[CALIBRATION_SLOPES, (-12, 12)], tol=1e-13)
    # Rounded, so that the last bits of another processor's arithmetic do not make another model.
    return Calibration(round(float(best.x[0]), 2), round(float(best.x[1]), 2))


def fold_into_trees(trees: XGBClassifier, calibration: Calibration) -> None:
    """Scale every leaf, and add the intercept to the first tree's."""
    with edited_trees(trees) as saved:
        for position, tree in enumerate(saved):
            offset = calibration.intercept if position == 0 else 0.0
            # XGBoost keeps a leaf's value where a branch keeps its condition.
            tree["split_conditions"] = [
                value * calibration.slope + offset if left_child == -1 else value
                for value, left_child in zip(tree["split_conditions"], tree["left_children"], strict=True)
            ]


@contextmanager
def edited_trees(trees: XGBClassifier) -> Iterator[list[dict[str, Any]]]:
    """The trees in XGBoost's JSON format, to be changed in place."""
    booster = trees.get_booster()
    saved = json.loads(booster.save_raw("json"))
    yield saved["learner"]["gradient_booster"]["model"]["trees"]
    booster.load_model(bytearray(json.dumps(saved), "ascii"))
