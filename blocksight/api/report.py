"""Makes reports and review sheets from results."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from blocksight.analysis.report.export import report_data
from blocksight.analysis.report.groups import parse_keys
from blocksight.analysis.report.make import make_report, parse_compare_day
from blocksight.analysis.review import make_sheet, parse_grades
from blocksight.api.arguments import PathLike, as_path, as_paths
from blocksight.core.files.sources import Source, find_sources
from blocksight.core.result import Result
from blocksight.core.results.write import writer_for
from blocksight.core.selection import Names, Selection

if TYPE_CHECKING:
    import pandas

Paths = PathLike | Iterable[PathLike]


def report(
    results: "Paths | Iterable[Result] | pandas.DataFrame",
    output: Paths | None = None,
    *,
    by: str | Iterable[str] | None = None,
    compare: date | str | None = None,
    labels: Paths | None = None,
    test_lists: PathLike | None = None,
    country: Names = None,
    asn: Names = None,
    domain: Names = None,
    since: date | str | None = None,
    until: date | str | None = None,
) -> dict[str, Any]:
    """Write each file in `output`, and return what `blocksight report -o report.json` writes."""
    selection = Selection.parse(country, domain, asn, since, until)
    keys, compare_day = parse_keys(by), parse_compare_day(compare)
    with (
        result_sources(results) as sources,
        make_report(
            sources,
            selection=selection,
            labels=path_list(labels),
            test_lists=as_path(test_lists),
            by=keys,
            compare_day=compare_day,
            outputs=path_list(output),
        ) as made,
    ):
        return report_data(made)


def review(
    results: "Paths | Iterable[Result] | pandas.DataFrame",
    output: PathLike,
    *,
    evidence: str | Iterable[str] | None = None,
    per_site: int | None = None,
    labels: Paths | None = None,
    country: Names = None,
    asn: Names = None,
    domain: Names = None,
    since: date | str | None = None,
    until: date | str | None = None,
) -> int:
    """Write the sheet that `blocksight review` writes, and return how many measurements it lists."""
    selection, grades = Selection.parse(country, domain, asn, since, until), parse_grades(evidence)
    with result_sources(results) as sources:
        sheet = make_sheet(
            sources,
            Path(output).expanduser(),
            selection=selection,
            labels=path_list(labels),
            grades=grades,
            per_site=per_site,
        )
    for caution in sheet.cautions:
        warnings.warn(caution, stacklevel=2)
    return sheet.rows


def path_list(paths: Paths | None) -> list[Path]:
    return [Path(path) for path in as_paths(paths or [])]


@contextmanager
def result_sources(results: Any) -> Iterator[list[Source]]:
    """Results that are in memory go through a temporary file, so that they are read as stored ones are."""
    pandas = sys.modules.get("pandas")
    with TemporaryDirectory(prefix="blocksight-") as folder:
        path = Path(folder) / "results.parquet"
        if pandas and isinstance(results, pandas.DataFrame):
            results.to_parquet(path, index=False)
        else:
            items: Iterator[Any] = iter(
                [results] if isinstance(results, str | os.PathLike | Result) else results
            )
            first = next(items, None)
            if isinstance(first, str | os.PathLike):
                yield find_sources(as_paths([first, *items]))
                return
            writer_for(path)([] if first is None else chain([first], items), path)
        yield [Source(str(path), "results in memory")]
