"""The worker's `train` task: trains in a child process, on files under one folder."""

import dataclasses
import importlib.util
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from blocksight.core.errors import BlocksightError, InvalidInputError, UnavailableError
from blocksight.core.extras import MissingExtraError
from blocksight.core.files.sources import find_sources
from blocksight.core.logs import configure_logging
from blocksight.worker.task import Answer, Payload
from blocksight_training.recipe import Recipe

TRAIN_QUEUE = "blocksight.train"
MAX_SIMULATED_ROWS = 1_000_000

_LIBRARIES = ("xgboost", "sklearn", "skl2onnx", "onnxmltools", "onnxruntime", "pandas")


# A misspelt field would otherwise replace a good model with one trained on the defaults.
class TrainPayload(Payload, forbid_unknown_fields=True):
    paths: list[str] = msgspec.field(default_factory=list)
    labels: str | None = None
    output: str = "model.onnx"
    simulated: Annotated[int, msgspec.Meta(ge=0, le=MAX_SIMULATED_ROWS)] | None = None
    seed: int = Recipe.seed
    trees: int = Recipe.trees
    depth: int = Recipe.depth
    base_rate: float = Recipe.base_rate
    threshold: float = Recipe.threshold


class _Job(msgspec.Struct):
    """What the child process is told, with every path checked."""

    paths: list[str]
    labels: str | None
    output: str
    simulated: int | None
    fingerprints: str | None
    page_model: str | None
    recipe: Recipe


class TrainTask:
    queue = TRAIN_QUEUE
    payload_type = TrainPayload

    def __init__(
        self, folder: Path, fingerprints: Path | None = None, page_model: Path | None = None
    ) -> None:
        if missing := [name for name in _LIBRARIES if importlib.util.find_spec(name) is None]:
            raise MissingExtraError(missing[0], "training")
        if not folder.is_dir():
            raise InvalidInputError(f"the training folder {folder} is not a folder")
        self._folder = folder.resolve()
        self._fingerprints = None if fingerprints is None else str(fingerprints.resolve())
        self._page_model = None if page_model is None else str(page_model.resolve())

    def check(self) -> None:
        if not self._folder.is_dir():
            raise UnavailableError(f"the training folder {self._folder} is gone")

    def run(self, payloads: Sequence[TrainPayload]) -> list[Answer]:
        return [self._train(self._job(payload)) for payload in payloads]

    def _job(self, payload: TrainPayload) -> _Job:
        paths = [self._inside(name) for name in payload.paths]
        for name, path in zip(payload.paths, paths, strict=True):
            if not os.path.exists(path):
                raise InvalidInputError(f"{name!r} does not exist in the training folder")
        for source in find_sources(paths):
            if not all(self._holds(found.path) for found in (source, source.twin) if found):
                raise InvalidInputError("one of the folders holds a link that leaves the training folder")
        output = self._inside(payload.output)
        if not output.endswith(".onnx"):
            raise InvalidInputError("the output's name must end in .onnx, so that no data is overwritten")
        recipe = Recipe(**{field.name: getattr(payload, field.name) for field in dataclasses.fields(Recipe)})
        labels = None if payload.labels is None else self._inside(payload.labels)
        return _Job(paths, labels, output, payload.simulated, self._fingerprints, self._page_model, recipe)

    def _inside(self, name: str) -> str:
        if "\0" in name or not self._holds(self._folder / name):
            raise InvalidInputError(f"{name[:200]!r} is outside the training folder")
        return os.path.realpath(self._folder / name)

    def _holds(self, path: Path | str) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self._folder)

    def _train(self, job: _Job) -> Answer:
        # A session of its own, so that Ctrl-C drains the worker and leaves the training to finish.
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as child:
            assert child.stdin and child.stdout
            child.stdin.write(msgspec.json.encode(job) + b"\n")
            child.stdin.flush()
            output = child.stdout.read()
            if status := child.wait():
                raise BlocksightError(f"the training process ended with status {status}")
        report: Answer = msgspec.json.decode(output)
        if "error" in report:
            raise InvalidInputError(report["error"].replace(f"{self._folder}{os.sep}", ""))
        return report | {"output": os.path.relpath(job.output, self._folder)}


def _child() -> int:
    from blocksight_training.train import train

    configure_logging("warning")
    os.nice(10)
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=_Job)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Whatever a library prints must not mix with the report.
    with open(os.dup(sys.stdout.fileno()), "wb") as pipe:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            report = train(
                job.paths,
                None if job.labels is None else Path(job.labels),
                Path(job.output),
                recipe=job.recipe,
                simulated_rows=job.simulated,
                fingerprints=None if job.fingerprints is None else Path(job.fingerprints),
                page_model=None if job.page_model is None else Path(job.page_model),
            )
        except (BlocksightError, OSError) as error:
            report = {"error": str(error)}
        except Exception:
            logging.getLogger(__package__).exception("Training failed")
            return 1
        pipe.write(msgspec.json.encode(report))
    return 0


def _end_with_parent() -> None:
    """The message goes to another worker then, and two would write the same model."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(_child())
