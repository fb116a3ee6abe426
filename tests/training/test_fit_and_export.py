import json

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy.special import expit

from blocksight.core.errors import InvalidInputError, ModelError
from blocksight.core.schema import FEATURE_NAMES, to_tensors
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_training import export
from blocksight_training.examples import Examples, weights_at_base_rate
from blocksight_training.fit import as_frame, fit
from blocksight_training.recipe import MONOTONE, Recipe

RECIPE = Recipe(trees=30, depth=3, base_rate=0.1, threshold=0.3)
COLUMN = {name: position for position, name in enumerate(FEATURE_NAMES)}


def noisy_examples(rows, seed):
    """About half are censored, and the classes overlap."""
    random = np.random.default_rng(seed)
    features = random.random((rows, len(FEATURE_NAMES))).astype(np.float32)
    features[:, COLUMN["http_status_code"]] = random.choice([0, 200, 403], rows)
    log_odds = 5 * (
        features[:, COLUMN["dns_resolver_mismatch"]] - features[:, COLUMN["body_similarity_score"]]
    )
    features[random.random(rows) < 0.3, COLUMN["rtt_percentile_50"]] = np.nan
    censored = random.random(rows) < expit(log_odds)
    return Examples(features, censored, np.ones(rows), random.integers(50, size=rows).astype(str))


def probabilities(pipeline, features):
    return pipeline.predict_proba(as_frame(features))[:, 1]


@pytest.fixture(scope="module")
def examples():
    return noisy_examples(4000, seed=1)


@pytest.fixture(scope="module")
def pipeline(examples):
    return fit(examples, RECIPE)


@pytest.fixture(scope="module")
def model_file(pipeline, examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    export.write(export.convert(pipeline, RECIPE, {"rows": 4000}), pipeline, examples.features, path)
    return path


def test_the_file_keeps_the_contract(model_file):
    model = onnx.load(model_file)
    assert {opset.domain: opset.version for opset in model.opset_import}[""] == 17
    assert [tensor.name for tensor in model.graph.input] == list(FEATURE_NAMES)
    assert "ZipMap" not in {node.op_type for node in model.graph.node}
    metadata = OnnxRunner(model_file).metadata
    assert metadata.pop("voidly_model_version") == export.content_version(model)
    assert json.loads(metadata.pop("blocksight_training")) == {"rows": 4000}
    assert metadata == {
        "voidly_feature_count": "12",
        "voidly_target_opset": "17",
        "blocksight_format_version": "1",
        "blocksight_threshold": "0.3",
        "blocksight_base_rate": "0.1",
    }


def test_the_graph_alone_calibrates_and_applies_the_threshold(model_file, pipeline):
    features = noisy_examples(2000, seed=2).features
    session = onnxruntime.InferenceSession(model_file, providers=["CPUExecutionProvider"])
    label, scored = session.run(["label", "probabilities"], to_tensors(features))
    np.testing.assert_allclose(scored[:, 1], probabilities(pipeline, features), atol=1e-5)
    assert ((scored[:, 1] > 0.3) & (scored[:, 1] < 0.5)).any()
    assert label.tolist() == (scored[:, 1] >= 0.3).tolist()


def test_probabilities_hold_on_new_rows_at_the_stated_base_rate(pipeline):
    fresh = noisy_examples(40_000, seed=3)
    weights = weights_at_base_rate(fresh.censored, fresh.weights, RECIPE.base_rate)
    given = probabilities(pipeline, fresh.features)
    assert np.average(given, weights=weights) == pytest.approx(RECIPE.base_rate, abs=0.01)
    for low, high in ((0, 0.05), (0.05, 0.3), (0.3, 1)):
        inside = (low <= given) & (given < high)
        seen = np.average(fresh.censored[inside], weights=weights[inside])
        assert np.average(given[inside], weights=weights[inside]) == pytest.approx(seen, abs=0.05)


@pytest.mark.parametrize(("feature", "direction"), MONOTONE.items())
def test_a_constrained_feature_moves_the_score_one_way(pipeline, examples, feature, direction):
    features, scores = examples.features[:300].copy(), []
    for value in np.linspace(0, 1, 9):
        features[:, COLUMN[feature]] = value
        scores.append(probabilities(pipeline, features))
    assert (direction * np.diff(scores, axis=0) >= -1e-6).all()


def test_a_clean_past_scores_as_none_does_even_where_history_gives_the_label_away(examples):
    leaky = examples.features.copy()
    leaky[:, -3:] = examples.censored[:, np.newaxis]
    pipeline = fit(examples._replace(features=leaky), RECIPE)
    scores = []
    for history in (np.nan, 0, 0.4, 1):
        leaky[:, -3:] = history
        scores.append(probabilities(pipeline, leaky))
    none, clean, mixed, blocked = scores
    assert (none == clean).all() and (none == mixed).all()
    assert (blocked >= none).all() and blocked.mean() > none.mean()


def test_heavy_weights_on_clean_rows_do_not_drown_the_blocks(examples, pipeline):
    weighted = fit(examples._replace(weights=np.where(examples.censored, 1, 2.0**20)), RECIPE)
    assert (probabilities(weighted, examples.features) == probabilities(pipeline, examples.features)).all()


def test_rows_of_a_single_site_can_be_fitted(examples):
    given = probabilities(fit(examples._replace(sites=np.full(4000, "one")), RECIPE), examples.features)
    assert given[examples.censored].mean() > 2 * given[~examples.censored].mean()


def test_the_version_follows_the_trees_and_the_threshold(examples, pipeline):
    def version(pipeline, recipe):
        return export.content_version(export.convert(pipeline, recipe, {}))

    assert version(fit(examples, RECIPE), RECIPE) == version(pipeline, RECIPE)
    assert version(pipeline, Recipe(threshold=0.4)) != version(pipeline, RECIPE)
    assert version(fit(noisy_examples(4000, seed=5), RECIPE), RECIPE) != version(pipeline, RECIPE)


def test_a_graph_that_differs_only_on_missing_values_is_not_written(examples, pipeline, tmp_path):
    model = export.convert(pipeline, RECIPE, {})
    (trees,) = (node for node in model.graph.node if node.op_type == "TreeEnsembleClassifier")
    (routes,) = (each for each in trees.attribute if each.name == "nodes_missing_value_tracks_true")
    routes.ints[:] = [1 - route for route in routes.ints]
    target = tmp_path / "model.onnx"
    target.write_bytes(b"the model in use")
    with pytest.raises(ModelError, match="Nothing was written"):
        export.write(model, pipeline, np.nan_to_num(examples.features), target)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"the model in use"]


@pytest.mark.parametrize("setting", [{"base_rate": 5}, {"threshold": np.nan}, {"trees": 0}, {"seed": -1}])
def test_a_setting_out_of_range_is_refused(setting):
    with pytest.raises(InvalidInputError, match="must be between"):
        Recipe(**setting)
