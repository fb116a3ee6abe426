"""Runs a job into a dataset.

About once a minute, at the end of a batch, the run publishes its parts, commits history, and then notes in
the ledger how far it came. A killed run goes on from that note, with the same batches and the same history.
"""

import sqlite3
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from blocksight.bulk.checkpoints import Checkpoints, digest
from blocksight.bulk.dataset.ledger import Ledger, Taken
from blocksight.bulk.dataset.parts import Parts
from blocksight.bulk.events import Engine, RunStats
from blocksight.bulk.job import Input, Job
from blocksight.bulk.local import BATCH_ROWS, LocalEngine
from blocksight.core.batches import batched
from blocksight.core.errors import InvalidInputError, UnavailableError
from blocksight.core.result import Result
from blocksight.core.results.write import Provenance
from blocksight_transformer.observation import Row

_OWN_FOLDER = ".blocksight"
_FIRST_SPAN_SECONDS, _LONGEST_SPAN_SECONDS = 5.0, 60.0


def missing_inputs(dataset: Path, job: Job, stats: RunStats) -> Iterator[Input]:
    """For a run that only counts, and creates nothing."""
    path = dataset / _OWN_FOLDER / "ledger.sqlite3"
    with _naming_faults(dataset), closing(Ledger(path if path.exists() else None, dataset)) as ledger:
        for each in job.inputs():
            if ledger.taken(_key(each, job)).done:
                stats.stored_files += 1
            else:
                yield each


def add_to_dataset(dataset: Path, job: Job, engine: Engine, stats: RunStats, provenance: Provenance) -> None:
    own = dataset / _OWN_FOLDER
    with _naming_faults(dataset), ExitStack() as stack:
        own.mkdir(parents=True, exist_ok=True)
        stack.enter_context(FileLock(own / "lock", timeout=0))
        ledger = stack.enter_context(closing(Ledger(own / "ledger.sqlite3", dataset)))
        if isinstance(engine, LocalEngine):
            stack.enter_context(engine.holding_history_in(own / "history.sqlite3"))
        _Run(job, engine, ledger, Parts(dataset, own / "staging", provenance), stats).finish()


class _Run:
    def __init__(self, job: Job, engine: Engine, ledger: Ledger, parts: Parts, stats: RunStats) -> None:
        self._job, self._engine, self._ledger, self._parts, self._stats = job, engine, ledger, parts, stats
        self._checkpoints: Checkpoints | None = job.checkpoints(engine)
        self._own_spans = ledger.spans_made_of(_key(each, job) for each in job.inputs())
        self._reads: dict[str, Taken] = {}
        self._finished: list[str] = []

    def finish(self) -> None:
        for each in self._job.inputs():
            if self._ledger.taken(_key(each, self._job)).done:
                self._stats.stored_files += 1
            else:
                self._stats.expect(each.size)
        started, seconds = time.monotonic(), _FIRST_SPAN_SECONDS
        with closing(self._rows()) as rows:
            for batch in batched(rows, BATCH_ROWS):
                results = list(filter(self._job.selection.keeps, self._engine.finish(batch)))
                self._stats.verdicts.update(result.verdict for result in results)
                self._parts.add(results)
                if time.monotonic() - started >= seconds:
                    self._commit()
                    started, seconds = time.monotonic(), min(2 * seconds, _LONGEST_SPAN_SECONDS)
        self._commit()
        if self._checkpoints:
            self._checkpoints.clear()

    def _rows(self) -> Generator[Row | Result, None, None]:
        """Wherever it pauses, `_reads` says exactly what it has given."""
        job, stats = self._job, self._stats
        inputs = (each for each in job.inputs() if not self._ledger.taken(_key(each, job)).done)
        for each, events in job.by_file(inputs, self._engine, stats, self._checkpoints):
            key, damage = _key(each, job), len(stats.damage)
            taken = self._reads.get(key) or self._ledger.taken(key)  # A file can be named twice.
            for number, row in enumerate(stats.rows_among(events), 1):
                if taken.done or number <= taken.rows:
                    stats.rows -= 1
                    continue
                self._reads[key] = Taken(number if key else 0)
                yield row
            self._reads[key] = Taken(done=bool(key) and len(stats.damage) == damage)
            self._finished += filter(None, [each.key])

    def _commit(self) -> None:
        span = f"{time.time_ns():016x}"
        parts = self._parts.publish(span, self._own_spans, self._stats)
        if isinstance(self._engine, LocalEngine) and self._engine.pipeline.history:
            self._engine.pipeline.history.commit()
        self._ledger.add(span, self._reads, parts)
        self._own_spans.add(span)
        if self._checkpoints:
            self._checkpoints.drop(self._finished)
        self._reads, self._finished = {}, []


def _key(each: Input, job: Job) -> str:
    """Empty for an input that every run must read. Another selection keeps other rows of the same file."""
    return digest(each.key, job.selection.name) if each.key and each.stands_alone else ""


@contextmanager
def _naming_faults(dataset: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise UnavailableError(f"another run is writing to {dataset}") from None
    except OSError as error:
        raise InvalidInputError(f"cannot write {dataset}: {error.strerror or error}") from None
    except sqlite3.Error as error:
        raise InvalidInputError(
            f"cannot use {dataset / _OWN_FOLDER}: {error}. If it is damaged, delete it: no result is lost"
        ) from None
