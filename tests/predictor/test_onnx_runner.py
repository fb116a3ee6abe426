import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto

from blocksight.core.errors import ModelError
from blocksight.core.schema import to_tensors
from blocksight_predictor.onnx_runner import OnnxRunner
from support.tiny_models import put, tiny_model

NAME = "control_delta_ms"


def scoring(*scores):
    return to_tensors(np.repeat(np.float32(scores)[:, np.newaxis], 12, axis=1))


@pytest.mark.parametrize("opset", [13, 17])
def test_a_model_with_only_the_required_keys_loads(tmp_path, opset):
    scores = OnnxRunner(put(tmp_path / "m.onnx", tiny_model(opset=opset))).run(scoring(0.25, 0.75))
    assert scores.label.tolist() == [0, 1] and scores.model_version == "v1"
    assert scores.probabilities.tolist() == [[0.75, 0.25], [0.25, 0.75]]


def test_the_threshold_travels_with_the_model(tmp_path):
    runner = OnnxRunner(put(tmp_path / "m.onnx", tiny_model(metadata={"blocksight_threshold": "0.2"})))
    assert runner.run(scoring(0.125, 0.25)).label.tolist() == [0, 1]


def test_the_bundled_model_takes_no_rows_and_missing_values():
    runner = OnnxRunner()
    assert runner.run(scoring()).probabilities.shape == (0, 2)
    features = np.full((1, 12), np.nan, np.float32)
    features[:, 4] = 0
    assert runner.run(to_tensors(features)).probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an ONNX model"),
        (b"<html>Not found</html>", "not an ONNX model"),
        (tiny_model()[:200], "cut short"),
        (tiny_model(opset=12), "opset 12"),
        (tiny_model(opset=18), "opset 18"),
        (tiny_model(version=None), "lacks voidly_model_version"),
        (tiny_model(metadata={"voidly_feature_count": "47"}), "voidly_feature_count is '47'"),
        (tiny_model(metadata={"voidly_target_opset": "x"}), "voidly_target_opset"),
        (tiny_model(metadata={"blocksight_format_version": "2"}), "upgrade blocksight"),
        (tiny_model(metadata={"blocksight_threshold": "nan"}), "blocksight_threshold"),
        (tiny_model(inputs={NAME: None}), f"lacks the input '{NAME}'"),
        (tiny_model(inputs={NAME: (TensorProto.INT64, [None, 1])}), f"'{NAME}' is INT64, not FP32"),
        (tiny_model(inputs={NAME: (TensorProto.FLOAT, [1, 1])}), f"'{NAME}' has shape"),
        (tiny_model(inputs={"spare": (TensorProto.FLOAT, [None, 1])}), "unknown input 'spare'"),
        (tiny_model(label="output_label"), "lacks the output 'label'"),
        (tiny_model(tile_rows=True), "output 'probabilities' has shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(ModelError, match=message) as caught:
        OnnxRunner(put(tmp_path / "m.onnx", content))
    assert str(tmp_path) in str(caught.value)


def test_a_folder_must_point_to_one_file(tmp_path):
    with pytest.raises(ModelError, match="cannot read"):
        OnnxRunner(tmp_path / "absent")
    with pytest.raises(ModelError, match=r"holds no \.onnx"):
        OnnxRunner(tmp_path)
    put(tmp_path / "a.onnx", tiny_model("a"))
    assert OnnxRunner(tmp_path).version == "a"
    put(tmp_path / "b.onnx", tiny_model("b"))
    with pytest.raises(ModelError, match="holds 2"):
        OnnxRunner(tmp_path)
    put(tmp_path / "model.onnx", tiny_model("chosen"))
    assert OnnxRunner(tmp_path).version == "chosen"


@given(place=st.integers(0, len(tiny_model()) - 1), byte=st.integers(0, 255))
def test_a_damaged_file_loads_or_is_refused(tmp_path_factory, place, byte):
    content = bytearray(tiny_model())
    content[place] = byte
    try:
        runner = OnnxRunner(put(tmp_path_factory.getbasetemp() / "damaged.onnx", content))
    except ModelError:
        return
    assert runner.run(scoring(0.5)).label.shape == (1,)


def test_the_runners_import_no_kserve():
    modules = "blocksight_predictor.onnx_runner, blocksight.serving.clients.remote_runner"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'kserve' not in sys.modules"], check=True
    )
