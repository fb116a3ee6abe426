"""`blocksight review`"""

from pathlib import Path
from typing import Annotated

import typer

from blocksight.cli import result_options as options

app = typer.Typer(add_completion=False)


@app.command()
def review(
    context: typer.Context,
    results: options.ResultsArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The sheet to write (.csv).")
    ],
    evidence: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GRADE",
            help="Only this grade: repeated, sporadic, single or connection_failing; repeatable.",
            show_default="all",
        ),
    ] = None,
    per_site: Annotated[
        int | None,
        typer.Option(
            "--per_site",
            min=1,
            metavar="N",
            help="At most so many rows a site, spread over its networks and mechanisms.",
            show_default="all",
        ),
    ] = None,
    labels: options.LabelsOption = None,
    country: options.CountryOption = None,
    asn: options.AsnOption = None,
    domain: options.DomainOption = None,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
) -> None:
    """Write a sheet of the measurements that each finding rests on, for a person to check.

    Fill in the column 'censored' with yes, no or unclear.

    Then pass the sheet as --labels to report, incidents, evaluate or train.
    """
    from blocksight.analysis.review import check_sheet, make_sheet, parse_grades
    from blocksight.core.errors import InvalidInputError
    from blocksight.core.files.sources import find_sources
    from blocksight.core.selection import Selection
    from blocksight.core.terminal import open_console, plain
    from blocksight.core.wording import count_of

    try:
        selection, grades = Selection.parse(country, domain, asn, since, until), parse_grades(evidence)
        check_sheet(output)
    except InvalidInputError as error:
        context.fail(str(error))
    options.clean_up_on_sigterm()
    sheet = make_sheet(
        find_sources(results),
        output,
        selection=selection,
        labels=labels or [],
        grades=grades,
        per_site=per_site,
    )
    outcome = (
        f"{count_of(sheet.rows, 'measurement')} of {count_of(sheet.sites, 'site')}. "
        "Fill in the column 'censored' with yes, no or unclear."
        if sheet.rows
        else "there is no blocked measurement to check."
    )
    console = open_console(stderr=True)
    for line in (*sheet.cautions, f"Wrote {output}: {outcome}"):
        console.print(plain(line), soft_wrap=True)
