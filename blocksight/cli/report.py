"""`blocksight report`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from blocksight.cli import result_options as options

app = typer.Typer(add_completion=False)


@app.command()
def report(
    context: typer.Context,
    results: options.ResultsArgument,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the page (.html), the table (.csv), all data (.json) or Markdown (.md); repeatable.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEYS",
            help="Make the table one of counts by any of country, network, resolver, site, kind, category, "
            "mechanism, hour, day and week, joined by commas. 'signature' lists the censor's addresses, "
            "certificates, redirects and pages.",
            show_default="the sites with a blocked result",
        ),
    ] = None,
    compare: Annotated[
        str | None,
        typer.Option(
            metavar="YYYY-MM-DD",
            help="Make the table one of what was newly blocked or unblocked from this day on.",
        ),
    ] = None,
    labels: options.LabelsOption = None,
    test_lists: Annotated[
        Path | None,
        typer.Option(
            "--test_lists", metavar="DIR", help="A copy of citizenlab/test-lists, for sites' categories."
        ),
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="Rows to print; 0 for all. Files hold all.")] = 50,
    country: options.CountryOption = None,
    asn: options.AsnOption = None,
    domain: options.DomainOption = None,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
) -> None:
    """Say which sites and apps were blocked, on which networks, how and since when.

    Prints a table; -o report.html writes one page that works offline.
    """
    from blocksight.analysis.report.display import print_report
    from blocksight.analysis.report.groups import parse_keys
    from blocksight.analysis.report.make import check_request, make_report, parse_compare_day
    from blocksight.core.errors import InvalidInputError
    from blocksight.core.files.sources import find_sources
    from blocksight.core.selection import Selection
    from blocksight.core.terminal import ReaderGoneError, open_console, plain

    outputs = output or []
    try:
        selection = Selection.parse(country, domain, asn, since, until)
        keys, compare_day = parse_keys(by), parse_compare_day(compare)
        check_request(outputs, keys, compare_day, test_lists)
    except InvalidInputError as error:
        context.fail(str(error))
    options.clean_up_on_sigterm()
    with (
        make_report(
            find_sources(results),
            selection=selection,
            labels=labels or [],
            test_lists=test_lists,
            by=keys,
            compare_day=compare_day,
            outputs=outputs,
            command=options.command_line(),
        ) as made,
        suppress(ReaderGoneError),
    ):
        print_report(made, limit, open_console())
    for path in outputs:
        open_console(stderr=True).print(plain(f"Wrote {path}"), soft_wrap=True)
