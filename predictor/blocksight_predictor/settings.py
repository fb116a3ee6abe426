"""The predictor's own settings."""
# ruff: noqa: RUF009

import os
from dataclasses import dataclass
from pathlib import Path

from blocksight.core.cpus import usable_cpus
from blocksight.core.errors import InvalidInputError
from blocksight.serving.settings import setting

_DEFAULT_THREADS = 4
_KSERVE_MODEL_FOLDER = Path("/mnt/models")


@dataclass(frozen=True)
class PredictorSettings:
    threads: int | None = setting(
        None,
        "Inference threads, at most one a usable CPU.",
        min=1,
        show_default=f"the usable CPUs, up to {_DEFAULT_THREADS}",
    )
    max_batch_size: int = setting(200, "Merge concurrent requests up to this many rows.", min=1)
    max_batch_delay_ms: float = setting(
        0.0, "Wait this long for a batch to fill; at 0, merge only what is already waiting.", min=0
    )
    model_poll_seconds: float = setting(1.0, "How often to look for a new model file.", min=0.01)
    shadow_model: Path | None = setting(
        None,
        "A second model that scores the same rows, to be compared in the metrics. It changes no answer.",
        metavar="PATH",
    )

    @property
    def usable_threads(self) -> int:
        return min(self.threads or _DEFAULT_THREADS, usable_cpus())


def model_location(model_dir: Path | None) -> Path | None:
    """KServe downloads STORAGE_URI, and rewrites the variable to the folder that it filled."""
    uri = os.environ.get("STORAGE_URI", "").removeprefix("file://")
    if model_dir or not uri:
        return model_dir
    if uri.startswith(
        ("oci://", "oci+")
    ):  # KServe mounts an image's model, and leaves the variable as it is.
        return _KSERVE_MODEL_FOLDER
    if "://" in uri:
        raise InvalidInputError(
            "STORAGE_URI is a URL, which only KServe downloads; give --model_dir a local path"
        )
    return Path(uri)
