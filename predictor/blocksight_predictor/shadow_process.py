"""The process that runs the shadow model. It answers each line on its input with one line.

On a thread, a model that crashes would end the predictor, and a low priority would hold up the GIL.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from blocksight.core.errors import ModelError
from blocksight.core.schema import FEATURE_NAMES, FeatureMatrix, to_tensors
from blocksight_predictor.model_watch import ModelWatch
from blocksight_predictor.onnx_runner import OnnxRunner

_LOWEST_PRIORITY = 19


class ShadowAnswer(msgspec.Struct):
    version: str = ""
    """Empty while no model has loaded."""
    newly_loaded: bool = False
    load_error: str = ""
    run_error: str = ""
    labels: list[int] = []
    probabilities: list[float] = []


class ShadowProcess:
    def __init__(self, location: Path) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(location)]
        # In a group of its own it misses Ctrl-C. It ends when its input closes, however the predictor ends.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )

    def score(self, features: FeatureMatrix) -> ShadowAnswer:
        """Take up a changed model file, then score. Raises OSError if the process has ended."""
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(msgspec.json.encode(features.tobytes()) + b"\n")
        self._process.stdin.flush()
        if not (line := self._process.stdout.readline()).endswith(b"\n"):
            raise BrokenPipeError
        return msgspec.json.decode(line, type=ShadowAnswer)

    def kill(self) -> None:
        self._process.kill()
        # At its priority it may be slow to die, and the event loop must not wait for that.
        threading.Thread(target=self._process.wait, daemon=True).start()


def _answer_requests(watch: ModelWatch) -> None:
    runner: OnnxRunner | None = None
    for line in sys.stdin.buffer:
        answer = ShadowAnswer()
        try:
            if loaded := watch.load_if_changed():
                runner, answer.newly_loaded = loaded, True
        except ModelError as error:
            answer.load_error = str(error).encode(errors="replace").decode()
        if runner:
            answer.version = runner.version
            features = np.frombuffer(msgspec.json.decode(line, type=bytes), np.float32)
            try:
                scores = runner.run(to_tensors(features.reshape(-1, len(FEATURE_NAMES))))
                if not np.isfinite(scores.probabilities).all():
                    raise ModelError("its output 'probabilities' is not between 0 and 1")
                answer.labels = scores.label.tolist()
                answer.probabilities = scores.probabilities[:, 1].tolist()
            except ModelError as error:
                answer.run_error = str(error)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    os.nice(_LOWEST_PRIORITY)
    with suppress(BrokenPipeError, msgspec.DecodeError):  # The predictor ended in the middle of a request.
        _answer_requests(ModelWatch(Path(sys.argv[1])))
