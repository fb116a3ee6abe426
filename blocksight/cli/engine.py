"""Where rows are classified, for the commands that read measurements."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blocksight.core.extras import needing

if TYPE_CHECKING:
    from blocksight.bulk.events import Engine


def _elsewhere(name: str, metavar: str, help: str, envvar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help, envvar=envvar, rich_help_panel="Other machines")


JobsOption = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Processes to read with.", show_default="all cores")
]
ServerOption = Annotated[
    str | None, _elsewhere("--server", "URL", "Classify on a running service: http://HOST:PORT.")
]
TokenFileOption = Annotated[
    Path | None, _elsewhere("--token_file", "FILE", "The service's token.", "BLOCKSIGHT_TOKEN_FILE")
]
BrokerOption = Annotated[
    str | None, _elsewhere("--broker", "URL", "Classify on the queue's workers: amqp://HOST:PORT.")
]
ClusterOption = Annotated[
    str | None, _elsewhere("--cluster", "ADDRESS", "Read the files on a Dask cluster: tcp://HOST:PORT.")
]
S3EndpointOption = Annotated[
    str | None, _elsewhere("--s3_endpoint", "URL", "A mirror of OONI's bucket.", "BLOCKSIGHT_S3_ENDPOINT")
]


def open_engine(
    context: typer.Context,
    *,
    model: Path | None,
    fingerprints: Path | None,
    history: str,
    jobs: int | None,
    page_model: Path | None,
    server: str | None,
    token_file: Path | None,
    broker: str | None,
    cluster: str | None = None,
) -> "Engine":
    _refuse_conflicts(context, server, broker)
    if cluster is not None:
        if (server, broker, jobs) != (None, None, None):
            context.fail("--cluster goes with none of --server, --broker and --jobs.")
        with needing("cluster"):
            from blocksight.bulk.cluster import ClusterEngine

        for name in ("distributed", "distributed.client"):  # Its tracebacks repeat our own messages.
            logging.getLogger(name).setLevel(logging.CRITICAL)
        return ClusterEngine(cluster, model, fingerprints, history, page_model)
    if server is not None:
        from blocksight.bulk.remote import ServerEngine
        from blocksight.serving.headers import read_token

        return ServerEngine(server, read_token(token_file))
    if broker is not None:
        from blocksight.bulk.remote import BrokerEngine

        return BrokerEngine(broker)
    from blocksight.bulk.local import LocalEngine

    return LocalEngine(model, fingerprints, history, jobs, page_model)


def _refuse_conflicts(context: typer.Context, server: str | None, broker: str | None) -> None:
    if server is not None and broker is not None:
        context.fail("Give --server or --broker, not both.")
    for name in ("fingerprints", "history", "model", "page_model"):
        source = context.get_parameter_source(name)
        if (server, broker) != (None, None) and source is not None and source.name == "COMMANDLINE":
            context.fail(f"--{name} has no effect here: a service or worker uses its own.")
