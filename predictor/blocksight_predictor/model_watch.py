"""Notices when the model file appears or is replaced."""

from pathlib import Path

from blocksight.core.errors import ModelError
from blocksight_predictor.model_file import find_model
from blocksight_predictor.onnx_runner import OnnxRunner


class ModelWatch:
    def __init__(self, location: Path | None) -> None:
        self._location = location
        self._seen: object = None

    def load_if_changed(self) -> OnnxRunner | None:
        """Each state of the file is tried once: it gives a warmed runner or raises ModelError."""
        state = self._state()
        if state == self._seen:
            return None
        self._seen = state
        return OnnxRunner(self._location)

    def _state(self) -> object:
        try:
            path = find_model(self._location)
            # `stat` follows links, which is how Kubernetes swaps a mounted volume's content.
            status = path.stat()
        except (ModelError, OSError) as error:
            return str(error)
        return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
