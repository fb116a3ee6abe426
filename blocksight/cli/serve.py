"""`blocksight serve`"""

import shlex
from dataclasses import replace
from functools import partial
from urllib.parse import quote

import typer

from blocksight import services
from blocksight.cli.options import FingerprintsOption, HistoryOption, ModelOption, PageModelOption
from blocksight.cli.predictor_process import free_port_pair, predictor_process, shadow_metrics
from blocksight.cli.settings_flags import IgnoredWorkersOption, settings_flags, to_flags
from blocksight.core.ports import LOOPBACK
from blocksight.serving.settings import ServerSettings
from blocksight_predictor.settings import PredictorSettings, model_location
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from blocksight_transformer.settings import PredictorLinkSettings

app = typer.Typer(add_completion=False)


@app.command()
@settings_flags
def serve(
    server: ServerSettings,
    predictor: PredictorSettings,
    model: ModelOption = None,
    history: HistoryOption = "",
    fingerprints: FingerprintsOption = None,
    page_model: PageModelOption = None,
    workers: IgnoredWorkersOption = None,
) -> None:
    """Run the transformer and a predictor on this machine, until Ctrl-C.

    The address and the ports are the transformer's; the predictor takes free ports on loopback.
    History is kept in your state folder unless --history says otherwise.
    """
    services.begin(server)
    http_port, grpc_port = free_port_pair([server.http_port, server.grpc_port])
    # Limits on bytes are for measurements. The predictor gets only their features, and keeps its own.
    behind = replace(
        server,
        host=LOOPBACK,
        http_port=http_port,
        grpc_port=grpc_port,
        max_request_bytes=ServerSettings.max_request_bytes,
        max_bytes_in_flight=None,
        # If it gets SIGTERM too, as under systemd, it must outlast the transformer's drain.
        drain_delay_seconds=server.drain_delay_seconds + server.grace_period_seconds,
    )
    arguments = [*to_flags(behind), *to_flags(predictor)]
    if model := model_location(model):
        arguments.append(f"--model_dir={model}")
    link = PredictorLinkSettings(f"{LOOPBACK}:{grpc_port}", "grpc-v2")
    with predictor_process(arguments, http_port):
        services.run_transformer(
            server,
            link,
            history,
            fingerprints,
            page_model,
            when_ready=lambda: typer.echo(_welcome(server)),
            child_metrics=partial(shadow_metrics, http_port) if predictor.shadow_model else None,
        )


def _welcome(server: ServerSettings) -> str:
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(server.host, server.host)
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    url = f"http://{host}:{server.http_port}"
    route = shlex.quote(f"{url}/v1/models/{quote(server.model_name)}:predict")
    token = ""
    if server.token_file:
        token = f' -H "Authorization: Bearer $(cat {shlex.quote(str(server.token_file.absolute()))})"'
    body = shlex.quote(EXAMPLE_MEASUREMENT)
    return (
        f"\nblocksight is ready: REST on {url} (see {url}/docs), gRPC on {host}:{server.grpc_port}.\n"
        f"Ctrl-C stops it. Try:\n\ncurl -sS {route}{token} -d {body}\n"
    )
