"""`blocksight watch`"""

import os
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from blocksight.cli import engine as engine_options
from blocksight.cli.classify import TestOption
from blocksight.cli.incidents import SensitivityOption
from blocksight.cli.options import FingerprintsOption, HistoryOption, ModelOption, PageModelOption
from blocksight.cli.result_options import clean_up_on_sigterm
from blocksight.core.errors import InvalidInputError

app = typer.Typer(add_completion=False)

_FOLDER_SECONDS, _ARCHIVE_SECONDS = 5, 120
_QUIET_SECONDS = 2


def _option(panel: str, metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, **more)


@app.command()
def watch(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Folders or files of measurements.", show_default=False),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where the results, the feed, the report page and progress are kept."
        ),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Handle what is there, deliver what is due, and exit.")
    ] = False,
    demo: Annotated[
        bool, typer.Option("--demo", help="Watch five simulated days, offline, and print the messages.")
    ] = False,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            min=0.1,
            max=86_400,
            help="The pause between rounds.",
            show_default=f"{_FOLDER_SECONDS} for folders, {_ARCHIVE_SECONDS} for the archive",
        ),
    ] = None,
    retain_days: Annotated[
        int | None,
        typer.Option("--retain_days", min=7, help="Keep this many days of results.", show_default="all"),
    ] = None,
    notify: Annotated[
        list[str] | None, _option("Alerts", "URL", "An Apprise URL; repeatable.", envvar="BLOCKSIGHT_NOTIFY")
    ] = None,
    notify_file: Annotated[
        Path | None,
        _option(
            "Alerts", "FILE", "Apprise URLs, one a line.", "--notify_file", envvar="BLOCKSIGHT_NOTIFY_FILE"
        ),
    ] = None,
    domain: Annotated[
        list[str] | None, _option("Alerts", "NAME", "Only for this domain or app; repeatable.")
    ] = None,
    asn: Annotated[
        list[str] | None, _option("Alerts", "NUMBER", "Only for this network; repeatable.")
    ] = None,
    sensitivity: SensitivityOption = 1.0,
    country: Annotated[list[str] | None, _option("Selection", "CC", "A country's code; repeatable.")] = None,
    test: TestOption = None,
    since: Annotated[
        str | None, _option("Selection", "YYYY-MM-DD", "The first day. The archive's default is 14 days ago.")
    ] = None,
    until: Annotated[str | None, _option("Selection", "YYYY-MM-DD", "The first day left out.")] = None,
    metrics_port: Annotated[
        int | None,
        _option("Metrics", "PORT", "Serve Prometheus metrics.", "--metrics_port", min=1, max=65535),
    ] = None,
    host: Annotated[
        str, _option("Metrics", "ADDRESS", "Where to listen for them.", "--host", envvar="BLOCKSIGHT_HOST")
    ] = "127.0.0.1",
    fingerprints: FingerprintsOption = None,
    history: HistoryOption = "",
    model: ModelOption = None,
    page_model: PageModelOption = None,
    jobs: engine_options.JobsOption = None,
    server: engine_options.ServerOption = None,
    token_file: engine_options.TokenFileOption = None,
    broker: engine_options.BrokerOption = None,
    s3_endpoint: engine_options.S3EndpointOption = None,
) -> None:
    """Follow new measurements, and tell people when a block begins or ends.

    With no PATH, --country follows OONI's archive. History is kept in --state by default.

    Prints each event as a line of JSON. With --once, exits 1 if something must be tried again.
    """
    from blocksight.analysis.incidents.sensitivity import odds_for
    from blocksight.analysis.watch.display import print_events, print_messages, show_demo
    from blocksight.analysis.watch.inputs import ArchiveInput, FolderInput, Input
    from blocksight.analysis.watch.notify import Destination, read_urls
    from blocksight.analysis.watch.state import open_state
    from blocksight.analysis.watch.watcher import Watcher, WatchOptions
    from blocksight.bulk.archive.bucket import Bucket
    from blocksight.core.logs import configure_logging
    from blocksight.core.selection import Selection
    from blocksight.core.terminal import ReaderGoneError
    from blocksight_transformer.nettests import nettests

    configure_logging("warning" if demo else "info")
    try:
        selection = Selection.parse(country, since=since, until=until, test=test, known_tests=nettests())
        odds_for(sensitivity)
        _check_inputs(paths or [], bool(country), state, demo)
        urls = dict.fromkeys([*(notify or []), *(read_urls(notify_file) if notify_file else [])])
        options = WatchOptions(
            destinations=[Destination(number, url) for number, url in enumerate(urls, 1)],
            show=print_messages if demo else print_events,
            alerts=Selection.parse(domain=domain, asn=asn),
            sensitivity=sensitivity,
            retain_days=retain_days,
        )
    except InvalidInputError as error:
        context.fail(str(error))
    clean_up_on_sigterm()

    with ExitStack() as stack, suppress(ReaderGoneError):
        kept = stack.enter_context(open_state(state or Path(tempfile.mkdtemp(prefix="blocksight-demo-"))))
        engine = engine_options.open_engine(
            context,
            model=model,
            fingerprints=fingerprints,
            history=history if history and not demo else str(kept.history),
            jobs=jobs,
            page_model=page_model,
            server=server,
            token_file=token_file,
            broker=broker,
        )
        stack.enter_context(closing(engine))
        if demo:
            paths = [stack.enter_context(tempfile.TemporaryDirectory(prefix="blocksight-"))]
        source: Input
        if paths:
            source = FolderInput(paths, selection, kept, 0 if once or demo else _QUIET_SECONDS)
        else:
            source = ArchiveInput(stack.enter_context(closing(Bucket(s3_endpoint))), selection, kept.ledger)
        watcher = Watcher(kept, source, engine, options)
        if metrics_port:
            watcher.metrics.serve(host, metrics_port)
        if demo and paths:
            show_demo(Path(paths[0]), watcher, kept)
        elif not once:
            with suppress(KeyboardInterrupt):  # A signal is how it is meant to end.
                watcher.run(interval or (_FOLDER_SECONDS if paths else _ARCHIVE_SECONDS))
        elif not watcher.round():
            raise typer.Exit(1)


def _check_inputs(paths: list[str], has_country: bool, state: Path | None, demo: bool) -> None:
    if demo:
        if paths or has_country or (state and state.is_dir() and any(state.iterdir())):
            raise InvalidInputError(
                "--demo makes its own data: give no PATH or --country, and no used --state."
            )
        return
    if state is None:
        raise InvalidInputError("Give --state DIR, a folder in which the watcher keeps what it knows.")
    if not paths and not has_country:
        raise InvalidInputError("Name folders, or give --country to follow OONI's archive.")
    for path in paths:
        if "://" in path:
            raise InvalidInputError("A PATH is a URL. Put --notify before each notification URL.")
        if not (os.path.isdir(path) or os.path.isfile(path)):
            raise InvalidInputError(f"{path} is no folder or file.")
        if Path(path).resolve().is_relative_to(state.resolve()):
            raise InvalidInputError(f"{path} lies in --state, which needs a folder of its own.")
