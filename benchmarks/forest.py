"""The model that servers are compared on, and requests for it."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from blocksight.core.schema import FEATURE_NAMES, STATUS_FEATURE, FeatureMatrix, to_tensors

TREES, DEPTH = 300, 6
# One request repeated would train the branch predictor, and make the forest look cheap.
_DISTINCT_BATCHES = 32


def random_features(rows: int, seed: int) -> FeatureMatrix:
    """No value is missing, because the peers disagree on how JSON spells that."""
    random = np.random.default_rng(seed)
    features = random.random((rows, len(FEATURE_NAMES))).round(3).astype(np.float32)
    features[:, FEATURE_NAMES.index(STATUS_FEATURE)] = random.choice([0, 200, 302, 403, 503], rows)
    return features


def batches_of(rows: int) -> list[FeatureMatrix]:
    return [random_features(rows, seed) for seed in range(1, _DISTINCT_BATCHES + 1)]


def write_forest(target: Path) -> None:
    """XGBoost's plain trees on noisy labels. `blocksight train` prunes, and would give a smaller forest."""
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import Pipeline
    from xgboost import XGBClassifier

    from blocksight_training import export
    from blocksight_training.fit import as_frame
    from blocksight_training.recipe import Recipe

    features = random_features(20_000, seed=0)
    censored = features[:, :4].sum(axis=1) + np.random.default_rng(0).normal(0, 1, len(features)) > 2
    join = ColumnTransformer([("features", "passthrough", list(FEATURE_NAMES))])
    trees = XGBClassifier(n_estimators=TREES, max_depth=DEPTH, learning_rate=0.1, base_score=0.5, n_jobs=1)
    pipeline = Pipeline([("join", join), ("trees", trees)]).fit(as_frame(features), censored.astype(np.int64))
    export.write(
        export.convert(pipeline, Recipe(trees=TREES, depth=DEPTH), {}), pipeline, features[:1000], target
    )


class RuntimeAlone:
    """ONNX Runtime with no server around it: the floor for every server's cost, and the right answers."""

    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def cpu_us(self, batches: Sequence[FeatureMatrix], seconds: float) -> float:
        inputs = [to_tensors(batch) for batch in batches]
        started, runs = time.thread_time(), 0
        while time.thread_time() - started < seconds:
            for tensors in inputs:
                self._session.run(None, tensors)
            runs += len(inputs)
        return (time.thread_time() - started) / runs * 1e6

    def check(self, batch: FeatureMatrix, label: ArrayLike, probabilities: ArrayLike) -> None:
        right = self._session.run(["label", "probabilities"], to_tensors(batch))
        for given, expected in zip((np.ravel(label), np.ravel(probabilities)), right, strict=True):
            if given.size != expected.size or not np.allclose(given, expected.ravel(), rtol=0, atol=1e-6):
                raise RuntimeError("its answer differs from ONNX Runtime's")
