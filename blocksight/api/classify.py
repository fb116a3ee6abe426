"""Classifies and explains measurements."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blocksight.api.arguments import PathLike, as_path, as_paths
from blocksight.bulk.events import RunStats
from blocksight.bulk.explaining import explain_entries
from blocksight.bulk.job import FileJob, Job
from blocksight.bulk.local import LocalEngine
from blocksight.bulk.origin import describe_run
from blocksight.bulk.run import classify_job, classify_sources
from blocksight.core.errors import InvalidInputError
from blocksight.core.extras import needing
from blocksight.core.files import Damage, Entry
from blocksight.core.files.sources import find_sources
from blocksight.core.result import Result
from blocksight.core.results.write import arrow_table, without_output
from blocksight.core.selection import Names, Selection
from blocksight_transformer.explain.explanation import Explanation
from blocksight_transformer.nettests import nettests

if TYPE_CHECKING:
    import pandas

AnyDocument = Mapping[str, Any] | str | bytes
Cluster = Any
"""A Dask scheduler's address, or one of Dask's clusters or clients."""


class DamagedFilesError(InvalidInputError):
    """Raised after the last result, if any file was missing, cut or corrupt."""

    def __init__(self, damage: list[Damage]) -> None:
        super().__init__(damage)
        self.damage = damage

    def __str__(self) -> str:
        return "; ".join(map(str, self.damage))


def classify(
    documents: "AnyDocument | Iterable[AnyDocument] | pandas.DataFrame",
    *,
    model: PathLike | None = None,
    page_model: PathLike | None = None,
    fingerprints: PathLike | None = None,
    history: PathLike = "memory",
) -> list[Result]:
    """Classify measurements, given as dicts, JSON text or a DataFrame's rows: one result each, in order."""
    listed = _documents(documents)
    with closing(_engine(model, page_model, fingerprints, history)) as engine:
        rows = (engine.examine(_entry(document)) for document in listed)
        return list(engine.finish(rows))


def classify_paths(
    paths: PathLike | Iterable[PathLike],
    *,
    model: PathLike | None = None,
    page_model: PathLike | None = None,
    fingerprints: PathLike | None = None,
    history: PathLike = "memory",
    jobs: int | None = None,
    cluster: Cluster = None,
) -> Iterator[Result]:
    """Stream the results for files and folders, in order, on `jobs` cores (default: all) or on Dask."""
    sources, stats = find_sources(as_paths(paths)), RunStats()
    with closing(_engine(model, page_model, fingerprints, history, jobs, cluster)) as engine:
        yield from classify_sources(sources, engine, Selection(), stats)
    if stats.damage:
        raise DamagedFilesError(stats.damage)


def classify_archive(
    country: str | Iterable[str],
    since: date | str,
    until: date | str | None = None,
    *,
    domain: str | Iterable[str] | None = None,
    asn: Names = None,
    test: str | Iterable[str] | None = None,
    verdict: str | Iterable[str] | None = None,
    keep: PathLike | None = None,
    s3_endpoint: str | None = None,
    model: PathLike | None = None,
    page_model: PathLike | None = None,
    fingerprints: PathLike | None = None,
    history: PathLike = "memory",
    jobs: int | None = None,
    cluster: Cluster = None,
) -> Iterator[Result]:
    """Stream the results for OONI's public archive, from `since` up to but not including `until`.

    `country` can be "all". `test` is web_connectivity unless given. `keep` is a folder that saves the files.
    """
    selection = Selection.parse(
        country, domain, asn, since, until, verdict=verdict, test=test, known_tests=nettests()
    )
    stats = RunStats()
    with (
        closing(_engine(model, page_model, fingerprints, history, jobs, cluster)) as engine,
        _archive(country, selection, s3_endpoint, keep) as job,
    ):
        yield from classify_job(job, engine, stats)
    if stats.damage:
        raise DamagedFilesError(stats.damage)


def classify_to_dataset(
    folder: PathLike,
    paths: PathLike | Iterable[PathLike] | None = None,
    *,
    country: str | Iterable[str] | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    domain: str | Iterable[str] | None = None,
    asn: Names = None,
    test: str | Iterable[str] | None = None,
    verdict: str | Iterable[str] | None = None,
    keep: PathLike | None = None,
    s3_endpoint: str | None = None,
    model: PathLike | None = None,
    page_model: PathLike | None = None,
    fingerprints: PathLike | None = None,
    history: PathLike = "memory",
    jobs: int | None = None,
    cluster: Cluster = None,
) -> int:
    """Add what is missing to a Parquet dataset, from `paths` or else the archive. Return the rows added."""
    from blocksight.bulk.dataset.write import add_to_dataset

    selection = Selection.parse(
        country, domain, asn, since, until, verdict=verdict, test=test, known_tests=nettests()
    )
    named = [] if paths is None else [os.fspath(path) for path in as_paths(paths)]
    dataset, stats = Path(as_paths(folder)[0]), RunStats()
    with (
        closing(_engine(model, page_model, fingerprints, history, jobs, cluster)) as engine,
        _archive(country, selection, s3_endpoint, keep)
        if paths is None
        else nullcontext(FileJob(without_output(find_sources(named), dataset), selection)) as job,
    ):
        add_to_dataset(dataset, job, engine, stats, describe_run(named, selection))
    if stats.damage:
        raise DamagedFilesError(stats.damage)
    return stats.verdicts.total() - stats.stored_rows


def explain(
    document: AnyDocument,
    *,
    model: PathLike | None = None,
    page_model: PathLike | None = None,
    fingerprints: PathLike | None = None,
    history: PathLike = "memory",
) -> Explanation:
    """One measurement hop by hop, with how much each feature moved its score. Print it to read it."""
    with closing(_engine(model, page_model, fingerprints, history)) as engine:
        return next(explain_entries([_entry(document)], engine, Selection()))


def to_dataframe(results: Iterable[Result]) -> "pandas.DataFrame":
    """One row a result, with `measurement_start_time` as a UTC time (NaT where it cannot be read)."""
    import pandas

    frame = arrow_table(list(results)).to_pandas()
    times = frame["measurement_start_time"]
    frame["measurement_start_time"] = pandas.to_datetime(times, errors="coerce", utc=True, format="ISO8601")
    return frame


def _engine(
    model: PathLike | None,
    page_model: PathLike | None,
    fingerprints: PathLike | None,
    history: PathLike,
    jobs: int | None = 1,
    cluster: Cluster = None,
) -> LocalEngine:
    files = as_path(model), as_path(fingerprints), os.fspath(history)
    if cluster is None:
        return LocalEngine(*files, jobs, as_path(page_model))
    with needing("cluster"):
        from blocksight.bulk.cluster import ClusterEngine

    return ClusterEngine(cluster, *files, as_path(page_model))


def _archive(
    country: object, selection: Selection, endpoint: str | None, keep: PathLike | None
) -> AbstractContextManager[Job]:
    from blocksight.bulk.archive.stream import open_archive

    if not country:
        raise InvalidInputError("reading the archive needs a country, or 'all'")
    return open_archive(selection, endpoint, as_path(keep))


def _documents(given: Any) -> Iterable[object]:
    if isinstance(given, Mapping | str | bytes | bytearray | memoryview | os.PathLike):
        return [given]
    pandas = sys.modules.get("pandas")
    # Iterating over a DataFrame would give its columns' names.
    listed: Iterable[object] = (
        given.to_dict("records") if pandas and isinstance(given, pandas.DataFrame) else given
    )
    return listed


def _entry(document: object) -> Entry:
    if isinstance(document, os.PathLike) or (isinstance(document, str) and os.path.exists(document)):
        raise TypeError("this takes measurements; for files use classify_paths")
    if not isinstance(document, str | bytes | bytearray | memoryview):
        document = json.dumps(dict(document) if isinstance(document, Mapping) else document, default=str)
    return Entry(
        document.encode(errors="replace") if isinstance(document, str) else bytes(document), None, "", ""
    )
