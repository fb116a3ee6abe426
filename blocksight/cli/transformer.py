"""`blocksight transformer`"""

import typer

from blocksight import services
from blocksight.cli.options import FingerprintsOption, HistoryOption, PageModelOption
from blocksight.cli.settings_flags import IgnoredWorkersOption, settings_flags
from blocksight.serving.settings import ServerSettings
from blocksight_transformer.settings import PredictorLinkSettings

app = typer.Typer(add_completion=False)


@app.command()
@settings_flags
def transformer(
    link: PredictorLinkSettings,
    server: ServerSettings,
    history: HistoryOption = "",
    fingerprints: FingerprintsOption = None,
    page_model: PageModelOption = None,
    workers: IgnoredWorkersOption = None,
) -> None:
    """Turn raw OONI measurements into verdicts, over REST and gRPC.

    It scores on a predictor, and is ready while that is. History is kept in your state folder
    unless --history says otherwise.
    """
    services.begin(server)
    services.run_transformer(server, link, history, fingerprints, page_model)
