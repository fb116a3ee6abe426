"""Turns a fitted pipeline into one ONNX graph, and writes it only if it scores as the pipeline does."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

from blocksight.core import model_metadata as keys
from blocksight.core.atomic import atomic_path
from blocksight.core.errors import InvalidInputError, ModelError
from blocksight.core.schema import FEATURE_INPUTS, FEATURE_NAMES, STATUS_FEATURE, FeatureMatrix, to_tensors
from blocksight_training.fit import as_frame
from blocksight_training.recipe import Recipe

PARITY_TOLERANCE = 1e-5
_OPSETS = {"": keys.TARGET_OPSET, "ai.onnx.ml": 3}
_IR_VERSION_OF_OPSET_17 = 8

update_registered_converter(
    XGBClassifier,
    "XGBoostXGBClassifier",
    calculate_linear_classifier_output_shapes,
    convert_xgboost,
    options={"nocl": [True, False], "zipmap": [True, False, "columns"]},
)


def convert(pipeline: Pipeline, recipe: Recipe, training: Mapping[str, object]) -> onnx.ModelProto:
    """`training` says what the model learnt from, and travels in its metadata."""
    inputs = [
        (spec.name, (Int64TensorType if spec.datatype == "INT64" else FloatTensorType)([None, 1]))
        for spec in FEATURE_INPUTS
    ]
    model: onnx.ModelProto = convert_sklearn(
        pipeline, "blocksight", inputs, target_opset=_OPSETS, options={XGBClassifier: {"zipmap": False}}
    )
    _label_by_threshold(model.graph, recipe.threshold)
    # The converter stamps the lowest opsets that it needed, whatever was asked for.
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(domain, opset) for domain, opset in _OPSETS.items())
    model.ir_version = _IR_VERSION_OF_OPSET_17
    helper.set_model_props(
        model,
        {
            keys.VERSION_KEY: content_version(model),
            keys.FEATURE_COUNT_KEY: str(len(FEATURE_NAMES)),
            keys.OPSET_KEY: str(keys.TARGET_OPSET),
            keys.FORMAT_VERSION_KEY: str(keys.FORMAT_VERSION),
            keys.THRESHOLD_KEY: str(recipe.threshold),
            keys.BASE_RATE_KEY: str(recipe.base_rate),
            keys.TRAINING_KEY: json.dumps(training, sort_keys=True),
        },
    )
    return model


def content_version(model: onnx.ModelProto) -> str:
    """Two models share a version only if they share their trees and their threshold."""
    return hashlib.sha256(model.graph.SerializeToString(deterministic=True)).hexdigest()[:12]


def write(model: onnx.ModelProto, pipeline: Pipeline, features: FeatureMatrix, target: Path) -> None:
    """Replace `target` atomically, once the graph agrees with the pipeline on `features`."""
    onnx.checker.check_model(model, full_check=True)
    content = model.SerializeToString(deterministic=True)
    _check_parity(content, pipeline, _with_missing_values(features))
    try:
        with atomic_path(target) as scratch:
            scratch.write_bytes(content)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {target}: {error.strerror}.") from error


def _label_by_threshold(graph: onnx.GraphProto, threshold: float) -> None:
    """The converter's own label cuts at 0.5."""
    for node in graph.node:
        node.output[:] = ["label_at_half" if name == "label" else name for name in node.output]
    graph.initializer.extend(
        [
            helper.make_tensor("censored_column", TensorProto.INT64, [], [1]),
            helper.make_tensor("threshold", TensorProto.FLOAT, [], [threshold]),
        ]
    )
    graph.node.extend(
        [
            helper.make_node("Gather", ["probabilities", "censored_column"], ["censored"], axis=1),
            helper.make_node("GreaterOrEqual", ["censored", "threshold"], ["reaches_threshold"]),
            helper.make_node("Cast", ["reaches_threshold"], ["label"], to=TensorProto.INT64),
        ]
    )


def _with_missing_values(features: FeatureMatrix) -> FeatureMatrix:
    """The rows, then each with its own share of values missing, then a row with nothing known."""
    random = np.random.default_rng(0)
    missing = random.random(features.shape) < random.random((len(features), 1))
    holed = np.vstack([np.where(missing, np.nan, features), np.full(len(FEATURE_NAMES), np.nan)])
    status = holed[:, FEATURE_NAMES.index(STATUS_FEATURE)]
    status[np.isnan(status)] = 0
    return np.vstack([features, holed]).astype(np.float32)


def _check_parity(content: bytes, pipeline: Pipeline, features: FeatureMatrix) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    (exported,) = session.run(["probabilities"], to_tensors(features))
    gap = np.abs(exported - pipeline.predict_proba(as_frame(features))).max()
    if not gap <= PARITY_TOLERANCE:
        raise ModelError(
            f"The exported model's probabilities differ from the pipeline's by up to {gap:.2g}, "
            f"above the limit of {PARITY_TOLERANCE:g}. Nothing was written."
        )
