"""`blocksight predictor`"""

from dataclasses import replace
from typing import Annotated

import typer

from blocksight import services
from blocksight.cli.options import ModelOption
from blocksight.cli.predictor_process import stop_with_parent
from blocksight.cli.settings_flags import settings_flags
from blocksight.serving.settings import ServerSettings
from blocksight_predictor.settings import PredictorSettings

app = typer.Typer(add_completion=False)


@app.command()
@settings_flags
def predictor(
    server: ServerSettings,
    settings: PredictorSettings,
    model: ModelOption = None,
    workers: Annotated[
        int | None,
        typer.Option("--workers", envvar="BLOCKSIGHT_WORKERS", min=0, help="KServe's name for --threads."),
    ] = None,
    child: Annotated[bool, typer.Option("--child_of_serve", hidden=True)] = False,
) -> None:
    """Score the 12 feature tensors over Open Inference Protocol v2, REST and gRPC.

    A model file that appears or is replaced is checked and taken up with no restart.
    """
    services.begin(server)
    if child:
        stop_with_parent()
    services.run_predictor(server, replace(settings, threads=settings.threads or workers), model)
