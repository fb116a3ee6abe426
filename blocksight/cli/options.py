"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

HistoryOption = Annotated[
    str,
    typer.Option(
        "--history",
        envvar="BLOCKSIGHT_HISTORY",
        metavar="STORE",
        help="Where earlier days are kept: a file, a redis:// URL, 'memory' (this run alone) or 'none'.",
    ),
]
FingerprintsOption = Annotated[
    Path | None,
    typer.Option(
        "--fingerprints",
        envvar="BLOCKSIGHT_FINGERPRINTS",
        metavar="PATH",
        help="A CSV file of fingerprints, or a folder of them; see 'blocksight fingerprints update'.",
    ),
]
ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model",
        "--model_dir",
        envvar="BLOCKSIGHT_MODEL_DIR",
        metavar="PATH",
        help="An ONNX model file, or a folder that holds one.",
        show_default="the bundled model",
    ),
]
PageModelOption = Annotated[
    Path | None,
    typer.Option(
        "--page_model",
        envvar="BLOCKSIGHT_PAGE_MODEL",
        metavar="FILE",
        help="A page model that 'blocksight train-pages' wrote.",
        show_default="the bundled page model",
    ),
]
