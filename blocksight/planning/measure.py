"""Starts the real services on loopback, and measures what one request costs them."""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from blocksight.core.errors import InvalidInputError
from blocksight.core.files import Damage, read_documents
from blocksight.core.ports import LOOPBACK
from blocksight.core.runner import Runner
from blocksight.core.schema import FeatureMatrix, to_tensors
from blocksight.planning.fresh import restamp, stamps
from blocksight.planning.servers import Server, predictor_flags, service
from blocksight.planning.sizing import Costs
from blocksight.serving.clients.remote_classifier import RemoteClassifier
from blocksight.serving.clients.remote_runner import RemoteRunner
from blocksight.serving.settings import ServerSettings
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.fingerprints import load_fingerprints
from blocksight_transformer.pipeline import Pipeline
from blocksight_transformer.settings import DEFAULT_BYTES_IN_FLIGHT, LEAST_BYTES_A_ROW

_SAMPLE_ROWS = 2000
_WARM_UP_REQUESTS = 3
_FEWEST_REQUESTS = 20
_MOST_REQUESTS = 100_000
_MOST_MEGABYTES = 64

Request = TypeVar("Request")


@dataclass(frozen=True)
class Setup:
    batch: int
    tensors: bool
    model: Path | None
    fingerprints: Path | None
    history: bool
    seconds: float


def sample_documents(paths: Sequence[Path]) -> list[bytes]:
    """The first rows of the files, or simulated rows if there are no files."""
    if not paths:
        from blocksight_training.simulate import simulate

        return [row.document for row in simulate(_SAMPLE_ROWS // 4, seed=0)]
    documents = []
    for entry in itertools.islice(read_documents(paths), _SAMPLE_ROWS):
        if isinstance(entry, Damage):
            raise InvalidInputError(str(entry))
        documents.append(entry.document)
    return documents


def room_for(documents: Sequence[bytes], batch: int, max_bytes_in_flight: int | None) -> int:
    """How many batches fit in a transformer's limits together, nine times in ten."""
    sizes = np.array([len(document) for document in documents])
    limit = max_bytes_in_flight or DEFAULT_BYTES_IN_FLIGHT
    # The bytes of several batches are nearly normal.
    rows = batch * np.arange(1, ServerSettings.max_requests_in_flight + 1)
    needed = np.maximum(rows * sizes.mean() + 1.28 * np.sqrt(rows) * sizes.std(), rows * LEAST_BYTES_A_ROW)
    return max(1, int(np.count_nonzero(needed <= limit)))


def measure_costs(documents: Sequence[bytes], setup: Setup) -> Costs:
    # A server with a bad model stays up and waits for a good one, so find such faults here first.
    runner = OnnxRunner(setup.model)
    pipeline = Pipeline(fingerprints=load_fingerprints(setup.fingerprints))
    sample = pipeline.featurize(pipeline.examine(documents))
    if not sample.readable.any():
        raise InvalidInputError("The sample holds no readable measurement.")
    megabytes = statistics.mean(map(len, documents)) * setup.batch / 1e6
    if not setup.tensors and megabytes > _MOST_MEGABYTES:
        raise InvalidInputError(
            f"{setup.batch} such rows are {megabytes:.0f} MB, and a request holds 64 MiB. Lower --batch."
        )
    model_call = _model_call_seconds(runner, sample.features)
    random = np.random.default_rng(0)
    picks = (random.integers(len(documents), size=setup.batch) for _ in itertools.count())

    with ExitStack() as running:
        predictor = running.enter_context(service("predictor", "--threads", 1, "--model_dir", runner.path))
        if setup.tensors:
            remote = running.enter_context(closing(RemoteRunner(f"{LOOPBACK}:{predictor.ports.grpc}")))
            tensors = (to_tensors(sample.features[rows]) for rows in picks)
            round_trips, (cpu,) = _one_at_a_time(remote.run, tensors, [predictor], setup.seconds)
            return Costs(np.array(round_trips), None, cpu, model_call)

        scratch = Path(running.enter_context(tempfile.TemporaryDirectory()))
        flags = [*predictor_flags(predictor), "--history", scratch / "history" if setup.history else "none"]
        if setup.fingerprints is not None:
            flags += ["--fingerprints", setup.fingerprints]
        transformer = running.enter_context(service("transformer", *flags))
        client = running.enter_context(
            closing(RemoteClassifier(f"http://{LOOPBACK}:{transformer.ports.http}"))
        )
        batches = (
            [restamp(documents[row], *stamps(number)) for row in rows] for number, rows in enumerate(picks)
        )
        round_trips, (transformer_cpu, predictor_cpu) = _one_at_a_time(
            client.classify, batches, [transformer, predictor], setup.seconds
        )
        return Costs(np.array(round_trips), transformer_cpu, predictor_cpu, model_call)


def _one_at_a_time(
    send: Callable[[Request], object], requests: Iterator[Request], servers: Sequence[Server], seconds: float
) -> tuple[list[float], list[float]]:
    """Return each round trip, and each server's CPU a request, which other work here disturbs far less."""
    for request in itertools.islice(requests, _WARM_UP_REQUESTS):
        send(request)
    before = [server.tree.cpu_seconds() for server in servers]
    round_trips: list[float] = []
    deadline = time.monotonic() + seconds
    for request in itertools.islice(requests, _MOST_REQUESTS):
        started = time.perf_counter()
        send(request)
        round_trips.append(time.perf_counter() - started)
        if len(round_trips) >= _FEWEST_REQUESTS and time.monotonic() > deadline:
            break
    after = [server.tree.cpu_seconds() for server in servers]
    return round_trips, [(end - start) / len(round_trips) for start, end in zip(before, after, strict=True)]


def _model_call_seconds(runner: Runner, features: FeatureMatrix) -> float:
    """One row's run is nearly all overhead."""
    times = []
    for row in features[:100]:
        tensors = to_tensors(row[np.newaxis])
        started = time.perf_counter()
        runner.run(tensors)
        times.append(time.perf_counter() - started)
    return statistics.median(times)
