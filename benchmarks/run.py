"""What every section is given, and what it gives back."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.cores import measuring
from benchmarks.data import real_rows
from benchmarks.forest import write_forest
from benchmarks.load.drive import Sample, closed_loop
from benchmarks.load.workload import Workload, deal
from blocksight.planning.servers import Server, predictor_flags, service

OURS = "blocksight"
FULL_BATCH = 200
PREDICTOR_CALLERS = 16
# Four real batches are about 80 MB; many more would pass the transformer's limit on bytes in flight.
TRANSFORMER_CALLERS = 4


class Target(NamedTuple):
    what: str
    goal: str
    figure: str
    met: bool


@dataclass
class Report:
    markdown: str
    targets: list[Target] = field(default_factory=list)
    complete: bool = True


@dataclass
class Run:
    rounds: int
    seconds: float
    peers: Sequence[str]
    scratch: Path
    model: Path | None = None

    @cached_property
    def forest(self) -> Path:
        if self.model is not None:
            return self.model.resolve()
        write_forest(self.scratch / "forest.onnx")
        return self.scratch / "forest.onnx"

    @cached_property
    def real_batches(self) -> list[list[bytes]]:
        return deal(real_rows(), FULL_BATCH)

    def predictor(self, threads: int = 1) -> AbstractContextManager[Server]:
        return service("predictor", "--model_dir", self.forest, "--threads", threads)

    @contextmanager
    def both_services(self, *flags: object) -> Iterator[list[Server]]:
        """The transformer, with a history file of its own, then the predictor, with the bundled model."""
        history = Path(tempfile.mkdtemp(dir=self.scratch)) / "history.sqlite3"
        flags = ("--history", history, *flags)
        with (
            service("predictor", "--threads", 1) as predictor,
            service("transformer", *predictor_flags(predictor), *flags) as transformer,
        ):
            yield [transformer, predictor]

    def saturate(
        self, workload: Workload, servers: Sequence[Server], callers: int, length: float = 1, cores: int = 1
    ) -> Sample:
        """One closed-loop sample, `length` times as long as the run's `seconds`."""
        with measuring(servers, cores):
            return closed_loop(workload, servers, callers, self.seconds * length)
