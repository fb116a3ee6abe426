"""Hands a run's results to the user: in a file, down a pipe, or on the terminal."""

import signal
import sys
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from pathlib import Path

from blocksight.bulk.estimate import estimate
from blocksight.bulk.events import RunStats
from blocksight.bulk.job import Job
from blocksight.cli.output.display import describe_estimate, print_table
from blocksight.core.result import Result
from blocksight.core.results.write import Provenance, json_line, replacing, writer_for
from blocksight.core.terminal import open_console, printing
from blocksight_transformer.explain.explanation import Explanation


class _NothingReadError(Exception):
    pass


_signals: list[int] = []


def leave_on_signals() -> None:
    """By unwinding, so that no scratch file or worker stays behind."""

    def leave(number: int, _: object) -> None:
        _signals.append(number)
        sys.exit(128 + number)

    signal.signal(signal.SIGINT, leave)
    signal.signal(signal.SIGTERM, leave)


def deliver(
    results: Generator[Result, None, None], output: Path | None, stats: RunStats, provenance: Provenance
) -> None:
    with closing(results):
        if output is not None:
            write = writer_for(output)
            # A mistyped path must not replace earlier results with an empty file.
            with suppress(_NothingReadError), replacing(output) as scratch:
                write(results, scratch, provenance)
                # A library can swallow the exception, and the same signal ends a pipe as if it were whole.
                if _signals:
                    sys.exit(128 + _signals[0])
                if stats.damage and not stats.rows:
                    raise _NothingReadError
        elif sys.stdout.isatty():
            print_table(results, open_console())
        else:
            for result in results:
                with printing(sys.stdout):
                    sys.stdout.buffer.write(json_line(result))
                    sys.stdout.buffer.flush()


def print_explanations(explanations: Iterable[Explanation]) -> None:
    console = open_console()
    for explanation in explanations:
        console.print(explanation)


def print_estimate(job: Job, dataset: Path | None, cores: int) -> None:
    stats, inputs = RunStats(), job.inputs()
    if dataset:
        from blocksight.bulk.dataset.write import missing_inputs

        inputs = missing_inputs(dataset, job, stats)
    found = estimate(inputs, cores, job.downloads)
    with printing(sys.stdout):
        print(*describe_estimate(found, cores, stats.stored_files), sep="\n", flush=True)
