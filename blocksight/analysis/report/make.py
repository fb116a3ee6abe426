"""Makes a report from results, and writes it in the formats that its files' names ask for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from blocksight.analysis.categories import read_categories
from blocksight.analysis.database import Database, open_results
from blocksight.analysis.database.partitions import Skipped, split_by_country
from blocksight.analysis.report.contents import Report, build_report
from blocksight.analysis.report.export import export_csv, export_json
from blocksight.analysis.report.markdown import export_markdown
from blocksight.analysis.report.provenance import describe_selection
from blocksight.core.errors import InvalidInputError
from blocksight.core.files.sources import Source
from blocksight.core.results.write import replacing, without_output
from blocksight.core.selection import Selection
from blocksight.core.wording import some_of


def _export_page(report: Report, path: Path) -> None:
    from blocksight.analysis.report.page import render_page

    path.write_text(render_page(report), "utf-8", newline="\n")


_EXPORTS: dict[str, Callable[[Report, Path], None]] = {
    ".html": _export_page,
    ".htm": _export_page,
    ".csv": export_csv,
    ".json": export_json,
    ".md": export_markdown,
    ".markdown": export_markdown,
}


def parse_compare_day(day: date | str | None) -> date | None:
    try:
        return Selection.parse(since=day).since
    except InvalidInputError:
        raise InvalidInputError(f"--compare takes a day written as YYYY-MM-DD, not {day!r}.") from None


def check_request(
    outputs: Sequence[Path], by: Sequence[str], compare_day: date | None, test_lists: Path | None
) -> None:
    for path in outputs:
        if path.suffix.lower() not in _EXPORTS:
            raise InvalidInputError(f"The name {path} must end in .html, .csv, .json or .md.")
    if by and compare_day:
        raise InvalidInputError("--by and --compare each make the table; give one of them.")
    if "category" in by and test_lists is None:
        raise InvalidInputError("--by category needs --test_lists, a copy of Citizen Lab's test lists.")


@contextmanager
def make_report(
    sources: list[Source],
    *,
    selection: Selection | None = None,
    labels: Sequence[Path] = (),
    test_lists: Path | None = None,
    by: Sequence[str] = (),
    compare_day: date | None = None,
    outputs: Sequence[Path] = (),
    command: str = "",
) -> Iterator[Report]:
    """Write the outputs, and yield the report while its database is open."""
    check_request(outputs, by, compare_day, test_lists)
    categories = read_categories(test_lists) if test_lists else None
    with open_selected(sources, selection, labels, outputs) as database:
        report = build_report(
            database, categories=categories, by=by, compare_day=compare_day, command=command
        )
        write_report(report, outputs)
        yield report


def write_report(report: Report, outputs: Sequence[Path]) -> None:
    """Each file is replaced whole or not at all."""
    for path in outputs:
        with replacing(path) as scratch:
            _EXPORTS[path.suffix.lower()](report, scratch)


@contextmanager
def open_selected(
    sources: list[Source], selection: Selection | None, labels: Sequence[Path], outputs: Sequence[Path]
) -> Iterator[Database]:
    """Refuses filters that keep nothing, since an empty report would read as "nothing is blocked"."""
    for path in outputs:
        sources = without_output(sources, path)
        without_output([Source(str(each), str(each)) for each in labels], path)
    # A label of another country must find its row, or it would be reported as matching nothing.
    needed, skipped = split_by_country(
        sources, selection.countries if selection and not labels else frozenset()
    )
    with open_results(needed, selection, labels) as database:
        database.skipped = Skipped(skipped)
        if not database.rows("SELECT id FROM results LIMIT 1"):
            [(countries, first, last)] = database.rows(
                "SELECT list(DISTINCT country), min(day), max(day) FROM context"
            )
            raise InvalidInputError(
                f"no measurement fits the filters ({describe_selection(database.selection)}). "
                f"The results are from {some_of(sorted(countries))}"
                + (f", {first} to {last}" if first else "")
            )
        yield database
