"""`blocksight watch`"""

import os
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from blocksight.cli import engine as engine_options
from blocksight.cli.incidents import SensitivityOption
from blocksight.cli.options import FingerprintsOption, HistoryOption, ModelOption, PageModelOption
from blocksight.cli.result_options import LabelsOption, clean_up_on_sigterm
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
        bool, typer.Option("--demo", help="Watch a simulated country, offline, and print the messages.")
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
    labels: LabelsOption = None,
    country: Annotated[list[str] | None, _option("Selection", "CC", "A country's code; repeatable.")] = None,
    test: Annotated[
        list[str] | None,
        _option(
            "Selection", "NAME", "An OONI test, such as telegram; repeatable.", show_default="every test"
        ),
    ] = None,
    since: Annotated[
        str | None, _option("Selection", "YYYY-MM-DD", "The first day. The archive's default is 14 days ago.")
    ] = None,
    until: Annotated[str | None, _option("Selection", "YYYY-MM-DD", "The first day left out.")] = None,
    http_port: Annotated[
        int | None, _option("Serving", "PORT", "Serve the live page.", "--http_port", min=1, max=65535)
    ] = None,
    public_url: Annotated[
        str | None,
        _option("Serving", "URL", "Where readers find the page. Messages link to it.", "--public_url"),
    ] = None,
    http_token_file: Annotated[
        Path | None,
        _option(
            "Serving",
            "FILE",
            "Holds the page's password. Any address but loopback needs one.",
            "--http_token_file",
            envvar="BLOCKSIGHT_HTTP_TOKEN_FILE",
        ),
    ] = None,
    metrics_port: Annotated[
        int | None,
        _option("Serving", "PORT", "Serve Prometheus metrics.", "--metrics_port", min=1, max=65535),
    ] = None,
    host: Annotated[
        str, _option("Serving", "ADDRESS", "Where both listen.", "--host", envvar="BLOCKSIGHT_HOST")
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
    """Follow new measurements, and tell people of blocks, allow-lists and outages.

    With no PATH, --country follows OONI's archive. History is kept in --state by default.

    Prints each event as a line of JSON. With --once, exits 1 if something must be tried again.
    """
    from blocksight.analysis.desk.publish import Publisher
    from blocksight.analysis.desk.server import check_address, serving
    from blocksight.analysis.incidents.sensitivity import odds_for
    from blocksight.analysis.watch.demo import show_demo
    from blocksight.analysis.watch.destinations import parse_destinations, read_urls
    from blocksight.analysis.watch.display import Screen, print_events
    from blocksight.analysis.watch.inputs import ArchiveInput, FolderInput, Input
    from blocksight.analysis.watch.messages import parse_public_url
    from blocksight.analysis.watch.state import StateFolder
    from blocksight.analysis.watch.watcher import Watcher, WatchOptions
    from blocksight.bulk.archive.bucket import Bucket
    from blocksight.core.labels import read_labels
    from blocksight.core.logs import configure_logging
    from blocksight.core.selection import Selection
    from blocksight.core.terminal import ReaderGoneError
    from blocksight.serving.headers import read_token
    from blocksight_transformer.nettests import nettests

    configure_logging("warning" if demo else "info")
    try:
        selection = Selection.parse(country, since=since, until=until, test=test, known_tests=nettests())
        alerts = Selection.parse(domain=domain, asn=asn)
        odds_for(sensitivity)
        _check_inputs(paths or [], bool(country), state, demo)
        destinations = parse_destinations([*(notify or []), *(read_urls(notify_file) if notify_file else [])])
        public_url = public_url and parse_public_url(public_url)
        for path in labels or []:
            read_labels(path)
        token = read_token(http_token_file) if http_port else None
        if http_port:
            check_address(host, token)
            if once:
                raise InvalidInputError("--once exits after one round, so it cannot serve --http_port.")
    except InvalidInputError as error:
        context.fail(str(error))
    clean_up_on_sigterm()

    with ExitStack() as stack, suppress(ReaderGoneError):
        folder = StateFolder(state or Path(tempfile.mkdtemp(prefix="blocksight-demo-")))
        record = stack.enter_context(folder.own())
        engine = engine_options.open_engine(
            context,
            model=model,
            fingerprints=fingerprints,
            history=history if history and not demo else str(folder.history),
            jobs=jobs,
            page_model=page_model,
            server=server,
            token_file=token_file,
            broker=broker,
        )
        stack.enter_context(closing(engine))
        if demo:
            paths = [tempfile.mkdtemp()]  # In the state's scratch folder.
        source: Input
        if paths:
            source = FolderInput(paths, selection, record, 0 if once or demo else _QUIET_SECONDS)
        else:
            source = ArchiveInput(stack.enter_context(closing(Bucket(s3_endpoint))), selection, record)
        runs_on = bool(http_port) or not (once or demo)
        options = WatchOptions(
            destinations=[*destinations, Screen()] if demo else destinations,
            show=(lambda _: None) if demo else print_events,
            publish=Publisher(record).publish,
            alerts=alerts,
            sensitivity=sensitivity,
            labels=labels or [],
            retain_days=retain_days,
            interval=interval or (_FOLDER_SECONDS if paths else _ARCHIVE_SECONDS) if runs_on else None,
            public_url=public_url or _own_url(host, http_port),
            demo=demo,
        )
        watcher = Watcher(record, source, engine, options)
        if http_port:
            stack.enter_context(serving(folder.folder, host, http_port, token))
        if metrics_port:
            watcher.metrics.serve(host, metrics_port)
        if demo and paths:
            show_demo(Path(paths[0]), watcher, folder, options.public_url)
        if runs_on:
            with suppress(KeyboardInterrupt):  # A signal is how it is meant to end.
                watcher.run()
        elif not demo and not watcher.once():
            raise typer.Exit(1)


def _own_url(host: str, port: int | None) -> str | None:
    """None for an address that stands for all of the machine's own."""
    if not port or host in ("", "0.0.0.0", "::"):
        return None
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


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
