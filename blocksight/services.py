"""Puts each service together from its parts. The imports are late: an image holds one service's libraries."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

from blocksight.core.logs import configure_logging
from blocksight.serving.allocator import reuse_large_buffers
from blocksight.serving.settings import ServerSettings
from blocksight_predictor.settings import PredictorSettings, model_location
from blocksight_transformer.settings import PredictorLinkSettings


def begin(server: ServerSettings) -> None:
    reuse_large_buffers()
    configure_logging(server.log_level)
    # Until the server takes these over there is nothing to drain, and as PID 1 we would ignore them.
    for sig in (signal.SIGINT, signal.SIGTERM):
        signal.signal(sig, lambda *_: os._exit(0))


def run_predictor(server: ServerSettings, settings: PredictorSettings, model: Path | None) -> None:
    from blocksight.serving.server import InferenceServer
    from blocksight_predictor.kserve_model import Predictor
    from blocksight_predictor.model_watch import ModelWatch

    predictor = Predictor(server.model_name, ModelWatch(model_location(model)).load_if_changed, settings)
    predictor.load()
    InferenceServer(server).start([predictor])


def run_transformer(
    server: ServerSettings,
    link: PredictorLinkSettings,
    history_store: str | None,
    fingerprints: Path | None,
    page_model: Path | None,
    when_ready: Callable[[], None] | None = None,
    child_metrics: Callable[[], bytes] | None = None,
) -> None:
    from blocksight.serving.headers import read_token
    from blocksight.serving.server import InferenceServer
    from blocksight_transformer.fingerprints import load_fingerprints
    from blocksight_transformer.history import default_history_path, open_history
    from blocksight_transformer.kserve_model import Transformer
    from blocksight_transformer.pages.model import bundled_page_model, load_page_model
    from blocksight_transformer.pipeline import Pipeline
    from blocksight_transformer.predictor_client import PredictorClient

    client = PredictorClient(
        link, server.model_name, read_token(link.predictor_token_file or server.token_file)
    )
    history = open_history(history_store or str(default_history_path()))
    try:
        # Loaded now, so that the first request with a page does not wait for it.
        pages = load_page_model(page_model) or bundled_page_model()
        pipeline = Pipeline(history, load_fingerprints(fingerprints), pages)
        transformer = Transformer(server.model_name, pipeline, client, server.max_rows)
        transformer.metrics.from_child = child_metrics
        InferenceServer(server, when_ready).start([transformer])
    finally:
        if history is not None:
            history.close()
