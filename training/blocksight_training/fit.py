"""Fits the scikit-learn pipeline: trees on the evidence, a bounded say for history, then calibration."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

from blocksight.core.schema import EVIDENCE_FEATURES, FEATURE_NAMES, STATUS_FEATURE, FeatureMatrix, to_tensors
from blocksight_training import recipe as settings
from blocksight_training.calibrate import fit_calibration, fold_into_trees
from blocksight_training.examples import Examples
from blocksight_training.recipe import Recipe
from blocksight_training.split import deal_sites

_HISTORY = slice(len(EVIDENCE_FEATURES), None)


def as_frame(features: FeatureMatrix) -> pd.DataFrame:
    """The pipeline's input: the same 12 named, typed columns that the graph takes."""
    return pd.DataFrame({name: tensor[:, 0] for name, tensor in to_tensors(features).items()})


def fit(examples: Examples, recipe: Recipe) -> Pipeline:
    """Return a pipeline whose `predict_proba` is calibrated at the recipe's base rate."""
    random = np.random.default_rng(recipe.seed)
    examples = examples._replace(
        features=blank_history(confine_history(examples.features, random), random),
        weights=mean_one_by_class(examples),
    )
    trees = _grow(examples, recipe)
    margins = _margins_on_unseen_sites(examples, recipe, random)
    fold_into_trees(trees, fit_calibration(margins, examples.censored, examples.weights, recipe.base_rate))
    join = ColumnTransformer([("features", "passthrough", list(FEATURE_NAMES))])
    return Pipeline([("join", join.fit(as_frame(examples.features))), ("trees", trees)])


def confine_history(features: FeatureMatrix, random: np.random.Generator) -> FeatureMatrix:
    """Give every row but a lone time-out another row's history, so that the trees learn to ignore it there.

    Otherwise they learn that first blocks are rare, and acquit the very measurements that are news.
    """
    column = dict(zip(FEATURE_NAMES, features.T, strict=True))
    slowest = column["rtt_percentile_95"]
    # Without timings, a time-out looks like any other failure.
    maybe_timed_out = (slowest >= settings.TIME_OUT_MS) | (np.isnan(slowest) & (column[STATUS_FEATURE] == 0))
    alone = (column["dns_resolver_mismatch"] != 1) & (column["tls_cert_invalid"] != 1)
    lone = (column["body_similarity_score"] == 0) & (
        (maybe_timed_out & alone) | (column["dns_nxdomain"] == 0.5)
    )
    others = np.flatnonzero(~lone)
    confined = features.copy()
    confined[others, _HISTORY] = features[random.permutation(others), _HISTORY]
    return confined


def blank_history(features: FeatureMatrix, random: np.random.Generator) -> FeatureMatrix:
    """Hide history from some rows, as a new installation or a rarely tested site does."""
    blanked = features.copy()
    history = blanked[:, _HISTORY]
    history[random.random(len(history)) < settings.BLANK_ALL_HISTORY_SHARE] = np.nan
    history[random.random(history.shape) < settings.BLANK_ONE_HISTORY_SHARE] = np.nan
    return blanked


def mean_one_by_class(examples: Examples) -> NDArray[np.float64]:
    """Sampling weights can leave blocks too light to earn a leaf. Calibration restores their share."""
    weights = examples.weights.copy()
    for members in (examples.censored, ~examples.censored):
        if members.any():
            weights[members] /= weights[members].mean()
    return weights


def _grow(examples: Examples, recipe: Recipe) -> XGBClassifier:
    history_trees = max(1, round(recipe.trees * settings.HISTORY_TREE_SHARE))
    trees = XGBClassifier(
        n_estimators=recipe.trees - history_trees,
        max_depth=recipe.depth,
        learning_rate=settings.LEARNING_RATE,
        min_child_weight=settings.MIN_CHILD_WEIGHT,
        gamma=settings.MIN_SPLIT_GAIN,
        reg_lambda=settings.L2_PENALTY,
        monotone_constraints=tuple(settings.MONOTONE.get(name, 0) for name in FEATURE_NAMES),
        base_score=0.5,
        tree_method="hist",
        # Sums taken on several threads would depend on their number.
        n_jobs=1,
        random_state=recipe.seed,
    )
    evidence_only = examples.features.copy()
    evidence_only[:, _HISTORY] = np.nan
    labels = examples.censored.astype(np.int64)
    trees.fit(evidence_only, labels, sample_weight=examples.weights)

    # No leaf exceeds max_delta_step * learning_rate, so history can tip a close call but never convict.
    trees.set_params(
        n_estimators=history_trees,
        max_delta_step=1,
        # Their steps are too short to pay for a split, yet they must find the rows where history counts.
        max_depth=recipe.depth + 1,
        gamma=0,
        learning_rate=settings.HISTORY_MAX_LOG_ODDS / history_trees,
    )
    trees.fit(examples.features, labels, sample_weight=examples.weights, xgb_model=trees.get_booster())
    trees.n_estimators = recipe.trees
    return trees


def _margins_on_unseen_sites(
    examples: Examples, recipe: Recipe, random: np.random.Generator
) -> NDArray[np.float64]:
    """Each row's log-odds from trees that never saw its site: trees are too sure of their own rows."""
    folds = deal_sites(examples, settings.CALIBRATION_FOLDS, random)
    if any(len(np.unique(folds[members])) < 2 for members in (examples.censored, ~examples.censored)):
        # One fold holds a whole class, so there is no other site to learn it from: deal rows instead.
        rows_as_sites = examples._replace(sites=np.arange(len(folds)).astype(np.str_))
        folds = deal_sites(rows_as_sites, settings.CALIBRATION_FOLDS, random)
    margins = np.zeros(len(folds))
    for fold in np.unique(folds):
        held = folds == fold
        trees = _grow(examples.take(~held), recipe)
        margins[held] = trees.predict(examples.features[held], output_margin=True)
    return margins
