"""The runner that scores in this process, with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime

from blocksight.core.errors import ModelError
from blocksight.core.model_metadata import VERSION_KEY
from blocksight.core.runner import Scores
from blocksight.core.schema import FEATURE_INPUTS, FEATURE_NAMES, SCORE_OUTPUTS, Tensors, to_tensors
from blocksight.core.scores import check_scores, no_scores
from blocksight_predictor import model_file
from blocksight_predictor.model_file import BUNDLED_MODEL

__all__ = ["BUNDLED_MODEL", "OnnxRunner"]

_OUTPUT_NAMES = [spec.name for spec in SCORE_OUTPUTS]
_FATAL_ONLY = 4


class OnnxRunner:
    """One checked and warmed session, which any number of threads may share."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = model_file.find_model(path)
        try:
            content = self.path.read_bytes()
        except OSError as error:
            raise ModelError(f"cannot read the model {self.path}: {error.strerror}") from None
        try:
            model_file.check_opset(content)
            self._session = _open_session(content)
            self.metadata: dict[str, str] = dict(self._session.get_modelmeta().custom_metadata_map)
            model_file.check_metadata(self.metadata)
            model_file.check_tensors("input", self._session.get_inputs(), FEATURE_INPUTS)
            model_file.check_tensors("output", self._session.get_outputs(), SCORE_OUTPUTS)
            self.version = self.metadata[VERSION_KEY]
            self.threshold = model_file.read_threshold(self.metadata)
            self._warm_up()
        except ModelError as error:
            raise ModelError(f"cannot use the model {self.path}: {error}") from None
        except UnicodeDecodeError:
            raise ModelError(f"cannot use the model {self.path}: a name in it is not UTF-8") from None

    def run(self, tensors: Tensors) -> Scores:
        rows = len(tensors[FEATURE_NAMES[0]])
        if not rows:
            return no_scores(self.version)
        try:
            label, probabilities = self._session.run(_OUTPUT_NAMES, tensors)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"ONNX Runtime failed: {error}") from None
        if self.threshold is not None and probabilities.shape == (rows, 2):
            label = (probabilities[:, 1] >= self.threshold).astype(np.int64)
        return check_scores(Scores(label, probabilities, self.version), rows)

    def _warm_up(self) -> None:
        for rows in (1, 200):
            features = np.zeros((rows, len(FEATURE_NAMES)), np.float32)
            probabilities = self.run(to_tensors(features)).probabilities
            if not (np.abs(probabilities - 0.5) <= 0.5001).all():
                raise ModelError("its output 'probabilities' is not between 0 and 1")


def _open_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ModelError(f"ONNX Runtime refuses it: {error}") from None
