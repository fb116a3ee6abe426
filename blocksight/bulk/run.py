"""One run: files in, selected results out."""

from collections.abc import Generator, Iterator, Sequence

from blocksight.bulk.checkpoints import Checkpoints
from blocksight.bulk.events import Engine, RunStats
from blocksight.bulk.job import FileJob, Job
from blocksight.core.files.sources import Source
from blocksight.core.result import Result
from blocksight.core.selection import Selection
from blocksight_transformer.observation import Row


def classify_sources(
    sources: Sequence[Source], engine: Engine, selection: Selection, stats: RunStats
) -> Generator[Result, None, None]:
    """The selected results of some files, in order. An engine can serve many such runs."""
    return classify_job(FileJob(sources, selection), engine, stats)


def classify_job(
    job: Job, engine: Engine, stats: RunStats, resumable: bool = True
) -> Generator[Result, None, None]:
    """Every row feeds history before any is left out, so a filter never changes a verdict."""
    for each in job.inputs():
        stats.expect(each.size)
    checkpoints = job.checkpoints(engine) if resumable else None
    for result in engine.finish(_rows(job, engine, stats, checkpoints)):
        if job.selection.keeps(result):
            stats.verdicts[result.verdict] += 1
            yield result
    if checkpoints:
        checkpoints.clear()


def _rows(
    job: Job, engine: Engine, stats: RunStats, checkpoints: Checkpoints | None
) -> Iterator[Row | Result]:
    for _, events in job.by_file(job.inputs(), engine, stats, checkpoints):
        yield from stats.rows_among(events)
