"""`blocksight history`."""

from contextlib import closing
from typing import Annotated

import typer

from blocksight.cli.options import FingerprintsOption, HistoryOption, PageModelOption
from blocksight.core.errors import InvalidInputError

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def _history() -> None:
    """Manage the store behind the three history features."""


@app.command()
def backfill(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Measurement files or folders, or - for stdin.")
    ],
    history: HistoryOption = "",
    fingerprints: FingerprintsOption = None,
    page_model: PageModelOption = None,
) -> None:
    """Fill a store from archive files, in any order. Running it again counts nothing twice.

    Without --history it fills the servers' default file.
    """
    from blocksight.core.terminal import open_console, plain
    from blocksight_transformer.fingerprints import load_fingerprints
    from blocksight_transformer.history import default_history_path, open_history
    from blocksight_transformer.history.backfill import Progress, backfill
    from blocksight_transformer.pages.model import load_page_model
    from blocksight_transformer.pipeline import Pipeline

    reader = Pipeline(None, load_fingerprints(fingerprints), load_page_model(page_model))
    store = None if history == "memory" else open_history(history or str(default_history_path()))
    if store is None:
        raise InvalidInputError("backfill needs a store that lasts: a file or a redis:// URL")
    progress, damaged_files = Progress(), 0
    console = open_console(stderr=True)
    with closing(store), console.status("Reading") as status:
        for damage in backfill(paths, store, reader, progress):
            if damage is not None:
                console.print(plain(f"blocksight: {damage}"), soft_wrap=True)
                damaged_files += 1
            status.update(f"Read {progress.rows:,} rows")
    typer.echo(
        f"{progress.recorded:,} of {progress.rows:,} rows are in history; "
        f"{progress.unreadable:,} were unreadable or of another test than web_connectivity, and "
        f"{progress.rows - progress.recorded - progress.unreadable:,} had no usable time or country."
    )
    if damaged_files:
        raise typer.Exit(1)
