"""`blocksight worker`."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from blocksight.cli.options import FingerprintsOption, HistoryOption, ModelOption, PageModelOption
from blocksight.core.errors import InvalidInputError
from blocksight.core.logs import configure_logging
from blocksight.core.schema import MODEL_NAME

if TYPE_CHECKING:
    from blocksight.worker.worker import QueueWorker

logger = logging.getLogger(__name__)
app = typer.Typer(add_completion=False)

DEFAULT_HTTP_PORT = 8082
DEFAULT_GRACE_SECONDS = 30


def _option(name: str, text: str, **settings: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"BLOCKSIGHT_{name.upper()}", help=text, **settings)


@app.command()
def worker(
    broker: Annotated[str, _option("broker", "RabbitMQ: amqp://USER:PASSWORD@HOST/VHOST.", metavar="URL")],
    predictor_host: Annotated[
        str | None,
        _option("predictor_host", "Where the predictor is.", metavar="HOST:PORT", show_default="score here"),
    ] = None,
    predictor_protocol: Annotated[
        Literal["grpc-v2", "v2"], _option("predictor_protocol", "What that port speaks: gRPC or REST.")
    ] = "grpc-v2",
    predictor_token_file: Annotated[
        Path | None, _option("predictor_token_file", "A file with the predictor's bearer token.")
    ] = None,
    model_name: Annotated[str, _option("model_name", "The model's name at the predictor.")] = MODEL_NAME,
    model: ModelOption = None,
    history: HistoryOption = "",
    fingerprints: FingerprintsOption = None,
    page_model: PageModelOption = None,
    max_batch_size: Annotated[
        int, _option("max_batch_size", "The most rows in a predictor call.", min=1, max=10_000)
    ] = 200,
    max_batch_delay_ms: Annotated[
        float, _option("max_batch_delay_ms", "How long a message waits for others.", min=0, max=60_000)
    ] = 15,
    prefetch: Annotated[
        int, _option("prefetch", "The most unacknowledged messages for this worker.", min=1, max=2000)
    ] = 400,
    task: Annotated[Literal["classify", "train"], _option("task", "Which queue to work on.")] = "classify",
    train_dir: Annotated[
        Path | None, _option("train_dir", "The only folder that 'train' reads and writes.", metavar="DIR")
    ] = None,
    host: Annotated[str, _option("host", "The address for health and metrics.")] = "127.0.0.1",
    http_port: Annotated[
        int | None,
        _option("http_port", "Their port.", min=0, max=65535, show_default=f"{DEFAULT_HTTP_PORT}, if free"),
    ] = None,
    grace_period_seconds: Annotated[
        float | None,
        _option(
            "grace_period_seconds",
            "How long the work in hand may take after SIGTERM.",
            min=0,
            max=24 * 3600,
            show_default=f"{DEFAULT_GRACE_SECONDS}; no limit for 'train'",
        ),
    ] = None,
    log_level: Annotated[str, _option("log_level", "debug, info, warning or error.")] = "info",
) -> None:
    """Answer messages from the RabbitMQ queue blocksight.classify, or blocksight.train.

    History is kept in the servers' default file unless --history says otherwise.
    """
    from blocksight.worker.broker_url import BrokerUrl
    from blocksight.worker.tasks.classify import ClassifyTask
    from blocksight.worker.worker import Batching, QueueWorker
    from blocksight_transformer.fingerprints import load_fingerprints
    from blocksight_transformer.history import default_history_path, open_history
    from blocksight_transformer.pages.model import load_page_model
    from blocksight_transformer.pipeline import Pipeline

    configure_logging(log_level)
    url = BrokerUrl(broker)
    if (task == "train") != (train_dir is not None):
        raise InvalidInputError("--task train and --train_dir go together")
    prints, pages = load_fingerprints(fingerprints), load_page_model(page_model)
    if train_dir is not None:
        from blocksight.worker.tasks.train import TrainTask

        trainer = QueueWorker(url, TrainTask(train_dir, fingerprints, page_model), Batching())
        _run(trainer, host, http_port, grace_period_seconds)
        return

    with ExitStack() as stack:
        if store := open_history(history or str(default_history_path())):
            stack.callback(store.close)
        pipeline = Pipeline(store, prints, pages)
        if predictor_host:
            from blocksight.serving.clients.remote_runner import RemoteRunner
            from blocksight.serving.headers import read_token

            token = read_token(predictor_token_file)
            remote = RemoteRunner(predictor_host, predictor_protocol, model_name=model_name, token=token)
            classify = ClassifyTask(
                pipeline, stack.enter_context(closing(remote)), max_batch_size, remote.ready
            )
        else:
            from blocksight_predictor.onnx_runner import OnnxRunner

            classify = ClassifyTask(pipeline, OnnxRunner(model), max_batch_size)
        batching = Batching(max_batch_size, max_batch_delay_ms / 1000, prefetch)
        grace = DEFAULT_GRACE_SECONDS if grace_period_seconds is None else grace_period_seconds
        _run(QueueWorker(url, classify, batching), host, http_port, grace)


def _run(worker: "QueueWorker[Any]", host: str, port: int | None, grace_seconds: float | None) -> None:
    from blocksight.worker.process import run_until_signalled, serve_health

    wanted = DEFAULT_HTTP_PORT if port is None else port
    try:
        serve_health(worker, host, wanted)
    except OSError as error:
        fault = f"health and metrics cannot be served on {host}:{wanted}: {error.strerror}"
        if port is not None:
            raise InvalidInputError(fault) from None
        # Several workers on one machine should need no flags.
        logger.warning("Working on, but %s. Choose another --http_port.", fault)
    run_until_signalled(worker, grace_seconds)
