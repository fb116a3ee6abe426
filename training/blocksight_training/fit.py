"""Fits the scikit-learn pipeline: trees to which history can only add, then calibration."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

from blocksight.core.schema import FEATURE_NAMES, MOSTLY_BLOCKED, SITE_RATE_FEATURE, FeatureMatrix, to_tensors
from blocksight_training import recipe as settings
from blocksight_training.calibrate import edited_trees, fit_calibration, fold_into_trees
from blocksight_training.examples import Examples
from blocksight_training.recipe import Recipe
from blocksight_training.split import deal_sites

_SITE_RATE = FEATURE_NAMES.index(SITE_RATE_FEATURE)


def as_frame(features: FeatureMatrix) -> pd.DataFrame:
    """The pipeline's input: the same 12 named, typed columns that the graph takes."""
    return pd.DataFrame({name: tensor[:, 0] for name, tensor in to_tensors(features).items()})


def fit(examples: Examples, recipe: Recipe) -> Pipeline:
    """Return a pipeline whose `predict_proba` is calibrated at the recipe's base rate."""
    examples = examples._replace(features=_as_learnt(examples.features), weights=mean_one_by_class(examples))
    trees = _grow(examples, recipe)
    margins = _margins_on_unseen_sites(examples, recipe, np.random.default_rng(recipe.seed))
    fold_into_trees(trees, fit_calibration(margins, examples.censored, examples.weights, recipe.base_rate))
    join = ColumnTransformer([("features", "passthrough", list(FEATURE_NAMES))])
    return Pipeline([("join", join.fit(as_frame(examples.features))), ("trees", trees)])


def _as_learnt(features: FeatureMatrix) -> FeatureMatrix:
    """Take away the differences that the trees must not split on."""
    learnt = features.copy()
    column = dict(zip(FEATURE_NAMES, learnt.T, strict=True))
    for name in settings.UNUSED:
        column[name][:] = np.nan
    for name in ("rtt_percentile_50", "rtt_percentile_95"):
        # How long a probe waits before it gives up says nothing of the network.
        np.minimum(column[name], settings.TIME_OUT_MS, out=column[name])
    rate = column[SITE_RATE_FEATURE]
    rate[~(rate >= MOSTLY_BLOCKED)] = 0
    return learnt


def _without_a_past(examples: Examples) -> Examples:
    features = examples.features.copy()
    features[:, _SITE_RATE] = 0
    return examples._replace(features=features)


def mean_one_by_class(examples: Examples) -> NDArray[np.float64]:
    """Sampling weights can leave blocks too light to earn a leaf. Calibration restores their share."""
    weights = examples.weights.copy()
    for members in (examples.censored, ~examples.censored):
        if members.any():
            weights[members] /= weights[members].mean()
    return weights


def _grow(examples: Examples, recipe: Recipe) -> XGBClassifier:
    """Every row teaches with no past, and once more if its site had been blocked.

    A clean past then scores as no past does, and the monotone constraint lets a blocked one only add.
    Trees that saw clean pasts would learn that first blocks are rare, and acquit the rows that are news.
    """
    lessons = _without_a_past(examples).joined_with(examples.take(examples.features[:, _SITE_RATE] > 0))
    trees = XGBClassifier(
        n_estimators=recipe.trees,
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
    trees.fit(lessons.features, lessons.censored.astype(np.int64), sample_weight=lessons.weights)
    with edited_trees(trees) as saved:
        # A missing rate must go the way of a rate of 0.
        for tree in saved:
            splits = zip(tree["default_left"], tree["split_indices"], strict=True)
            tree["default_left"] = [int(left or feature == _SITE_RATE) for left, feature in splits]
    return trees


def _margins_on_unseen_sites(
    examples: Examples, recipe: Recipe, random: np.random.Generator
) -> NDArray[np.float64]:
    """Each row's log-odds with no past, from trees that never saw its site: others would be too sure."""
    folds = deal_sites(examples, settings.CALIBRATION_FOLDS, random)
    if any(len(np.unique(folds[members])) < 2 for members in (examples.censored, ~examples.censored)):
        # One fold holds a whole class, so there is no other site to learn it from: deal rows instead.
        rows_as_sites = examples._replace(sites=np.arange(len(folds)).astype(np.str_))
        folds = deal_sites(rows_as_sites, settings.CALIBRATION_FOLDS, random)
    margins = np.zeros(len(folds))
    for fold in np.unique(folds):
        held = folds == fold
        trees = _grow(examples.take(~held), recipe)
        margins[held] = trees.predict(_without_a_past(examples.take(held)).features, output_margin=True)
    return margins
