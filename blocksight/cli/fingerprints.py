"""`blocksight fingerprints`."""

import shlex
from pathlib import Path
from typing import Annotated

import platformdirs
import typer

OONI_FINGERPRINTS = "https://raw.githubusercontent.com/ooni/blocking-fingerprints/main"

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def _fingerprints() -> None:
    """Keep a copy of OONI's fingerprints of block pages and DNS sinkholes."""


@app.command()
def update(
    folder: Annotated[
        Path | None,
        typer.Option(
            "--fingerprints",
            "-o",
            envvar="BLOCKSIGHT_FINGERPRINTS",
            metavar="DIR",
            help="The folder to keep them in.",
            show_default="blocksight/fingerprints in your data folder",
        ),
    ] = None,
    url: Annotated[
        str,
        typer.Option(
            "--url",
            envvar="BLOCKSIGHT_FINGERPRINTS_URL",
            metavar="URL",
            help="The folder on the web that holds fingerprints_http.csv and fingerprints_dns.csv.",
        ),
    ] = OONI_FINGERPRINTS,
) -> None:
    """Download both files. The old ones stay unless both new ones arrive whole and load."""
    from blocksight.bulk.fingerprint_update import update_fingerprints

    folder = folder or platformdirs.user_data_path("blocksight") / "fingerprints"
    done = update_fingerprints(folder, url)
    rows = ", ".join(f"{count:,} in {name}" for name, count in done.rows.items())
    typer.echo(f"{'Updated to' if done.changed else 'Already at'} version {done.version}: {rows}.")
    typer.echo(f"Use them with: --fingerprints {shlex.quote(str(folder))}")
