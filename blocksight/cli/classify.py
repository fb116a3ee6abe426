"""`blocksight classify`"""

import os
import sys
import time
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from blocksight.cli.engine import (
    BrokerOption,
    ClusterOption,
    JobsOption,
    S3EndpointOption,
    ServerOption,
    TokenFileOption,
    open_engine,
)
from blocksight.cli.options import FingerprintsOption, HistoryOption, ModelOption, PageModelOption
from blocksight.core.errors import InvalidInputError

app = typer.Typer(add_completion=False)


def _selecting(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Selection", show_default=False)


TestOption = Annotated[
    list[str] | None,
    _selecting(
        "NAME", "An OONI test, such as telegram; repeatable. The archive's default is web_connectivity."
    ),
]


@app.command()
def classify(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Files, folders, or - for standard input.", show_default=False),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE|DIR/",
            help="Write a .jsonl, .csv or .parquet file; or, with the slash, add to a Parquet dataset.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry_run", help="Only count the files and bytes, and estimate the time.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each row hop by hop, and what moved its score.")
    ] = False,
    keep: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save the archive's files here, and read them from here next time."),
    ] = None,
    country: Annotated[list[str] | None, _selecting("CC", "A country's code, or all; repeatable.")] = None,
    since: Annotated[str | None, _selecting("YYYY-MM-DD", "The first day, in UTC.")] = None,
    until: Annotated[str | None, _selecting("YYYY-MM-DD", "The first day left out.")] = None,
    domain: Annotated[
        list[str] | None, _selecting("NAME", "A domain and its subdomains, or an app; repeatable.")
    ] = None,
    asn: Annotated[list[str] | None, _selecting("NUMBER", "A network, such as AS58224; repeatable.")] = None,
    test: TestOption = None,
    verdict: Annotated[
        list[str] | None, _selecting("NAME", "blocked, down, ok, unknown or error; repeatable.")
    ] = None,
    fingerprints: FingerprintsOption = None,
    history: HistoryOption = "memory",
    model: ModelOption = None,
    page_model: PageModelOption = None,
    jobs: JobsOption = None,
    server: ServerOption = None,
    token_file: TokenFileOption = None,
    broker: BrokerOption = None,
    cluster: ClusterOption = None,
    s3_endpoint: S3EndpointOption = None,
) -> None:
    """Classify measurements from files, or from OONI's archive.

    With no PATH, --country and --since choose from OONI's public bucket; an interrupted run resumes.

    Prints a table on a terminal and JSON Lines when piped, one line a row, in order.

    Exits 1 if a file is missing, cut or corrupt; an unreadable row is only an 'error' line.
    """
    from blocksight.bulk.events import RunStats
    from blocksight.bulk.job import FileJob, Job
    from blocksight.bulk.origin import command_line, describe_run
    from blocksight.bulk.run import classify_job
    from blocksight.cli.output import display
    from blocksight.cli.output.delivery import deliver, leave_on_signals, print_estimate, print_explanations
    from blocksight.core.files.sources import find_sources
    from blocksight.core.results.write import without_output, writer_for
    from blocksight.core.selection import Selection
    from blocksight.core.terminal import ReaderGoneError, open_console
    from blocksight_transformer.nettests import nettests

    started = time.monotonic()
    target = None if output is None else Path(output)
    dataset = target if output and output.endswith(("/", os.sep)) else None
    try:
        selection = Selection.parse(
            country, domain, asn, since, until, verdict=verdict, test=test, known_tests=nettests()
        )
    except InvalidInputError as error:
        context.fail(str(error))
    try:
        if target and not dataset:
            writer_for(target)
    except InvalidInputError as error:
        context.fail(f"{error}, or in / for a dataset")
    if not paths and not (country and since):
        context.fail("Name files, folders or -, or give --country and --since to read OONI's archive.")
    if paths and keep is not None:
        context.fail("--keep saves the archive's files, so it goes with no PATH.")
    if explain and ((output, server, broker, cluster) != (None,) * 4 or dry_run or not paths):
        context.fail("--explain needs a PATH, and goes with none of --output, --dry_run and other machines.")
    leave_on_signals()

    sources = without_output(find_sources(paths or []), target)
    stats, errors = RunStats(), open_console(stderr=True)
    urls = (server, broker, cluster, s3_endpoint, history if "://" in history else None)
    origin = describe_run(paths or [], selection, command_line(urls))
    engine = open_engine(
        context,
        model=model,
        fingerprints=fingerprints,
        history=history,
        jobs=jobs,
        page_model=page_model,
        server=server,
        token_file=token_file,
        broker=broker,
        cluster=cluster,
    )

    def open_job() -> AbstractContextManager[Job]:
        if paths:
            return nullcontext(FileJob(sources, selection))
        from blocksight.bulk.archive.stream import open_archive

        return open_archive(selection, s3_endpoint, None if dry_run and keep and not keep.exists() else keep)

    shows_progress = not (explain or dry_run) and (output is not None or not sys.stdout.isatty())
    with suppress(ReaderGoneError):
        with closing(engine), display.progress_bar(stats, errors, shows_progress), open_job() as job:
            if dry_run:
                print_estimate(job, dataset, engine.cores)
                return
            if explain:
                from blocksight.bulk.explaining import explain_sources
                from blocksight.bulk.local import LocalEngine

                assert isinstance(engine, LocalEngine)
                print_explanations(explain_sources(sources, engine, selection, stats))
            elif dataset:
                from blocksight.bulk.dataset.write import add_to_dataset

                add_to_dataset(dataset, job, engine, stats, origin)
            else:
                deliver(classify_job(job, engine, stats), target, stats, origin)
        display.print_summary(stats, time.monotonic() - started, errors)
    display.print_damage(stats, errors)
    if stats.damage:
        raise typer.Exit(1)
