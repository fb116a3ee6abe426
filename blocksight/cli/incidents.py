"""`blocksight incidents`"""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from blocksight.cli import result_options as options

app = typer.Typer(add_completion=False)

SensitivityOption = Annotated[
    float,
    typer.Option(
        metavar="NUMBER",
        help="From 0.001 to 10. Higher finds a block sooner, and takes more stray failures for one.",
    ),
]


@app.command()
def incidents(
    context: typer.Context,
    results: options.ResultsArgument,
    sensitivity: SensitivityOption = 1.0,
    labels: options.LabelsOption = None,
    country: options.CountryOption = None,
    asn: options.AsnOption = None,
    domain: options.DomainOption = None,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
) -> None:
    """Say when each block, allow-list and outage began and ended.

    Prints a table on a terminal and JSON Lines when piped, one line an incident.

    The filters choose among the incidents. Every result still informs the detector.

    A watcher's --state folder gives its own record, unless you add --labels or --sensitivity.
    """
    import msgspec

    from blocksight.analysis.incidents import detect
    from blocksight.analysis.incidents.display import print_incidents
    from blocksight.analysis.incidents.sensitivity import odds_for
    from blocksight.analysis.report.make import open_selected
    from blocksight.analysis.watch.messages import describe_silence
    from blocksight.analysis.watch.recorded import recorded_incidents
    from blocksight.core.errors import InvalidInputError
    from blocksight.core.files.sources import find_sources
    from blocksight.core.results.write import without_output
    from blocksight.core.selection import Selection
    from blocksight.core.terminal import ReaderGoneError, open_console, plain, printing

    try:
        selection = Selection.parse(country, domain, asn, since, until)
        odds_for(sensitivity)
    except InvalidInputError as error:
        context.fail(str(error))
    options.clean_up_on_sigterm()
    if (found := recorded_incidents(results, selection, sensitivity, bool(labels))) is None:
        sources = without_output(find_sources(results), None)
        with open_selected(sources, selection, labels or [], []) as database:
            findings = detect(database, sensitivity)
        found = findings.incidents
        for caution in [*database.cautions, *map(describe_silence, findings.silences)]:
            open_console(stderr=True).print(plain(caution), soft_wrap=True)
    with suppress(ReaderGoneError):
        if sys.stdout.isatty():
            print_incidents(found, open_console())
        else:
            with printing(sys.stdout):
                sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(found))
                sys.stdout.buffer.flush()
