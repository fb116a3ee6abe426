"""`blocksight train-pages`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from collections.abc import Iterator

    from rich.console import RenderableType

    from blocksight_training.pages.train import PageTrainingReport

app = typer.Typer(add_completion=False)


@app.command()
def train_pages(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Saved pages: a folder with subfolders such as notice/ and content/, or a JSON Lines file.",
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the page model.")
    ] = Path("page_model.onnx"),
    folds: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Also cross-validate by family, which trains N more models."),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=1_000_000, help="The same seed and pages give the same model.")
    ] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Train the model that reads block pages, on its built-in text and on pages that you saved.

    Other commands use the result with --page_model FILE.
    """
    from blocksight_training.evaluation.printing import print_report, working
    from blocksight_training.pages.train import train_page_model

    with working("Training the page model"):
        report = train_page_model(paths or [], output, folds, seed)
    print_report(report, None if as_json else _describe(report), report.warnings)


def _describe(report: "PageTrainingReport") -> "Iterator[RenderableType]":
    import shlex

    from msgspec.structs import astuple
    from rich.table import Table

    from blocksight.core.terminal import plain

    yield plain(f"Wrote page model {report.page_model_version} to {report.output}", "bold")
    counts = ", ".join(f"{count:,} {kind}" for kind, count in report.trained_on.items())
    yield plain(f"Saved pages trained on: {counts or 'none'}")
    if report.left_out:
        yield plain(f"Scored but not trained on, because of their licence: {report.left_out:,}")
    table = Table(
        "On the saved pages", "notices found", "notices ok", "false alarms", "articles ok", box=None
    )
    for name, scores in (
        ("bundled model", report.bundled),
        ("new model, which has seen them", report.new),
        ("new model, on unseen families", report.cross_validated),
    ):
        if scores:
            table.add_row(name, *("-" if share is None else f"{share:.1%}" for share in astuple(scores)))
    if table.rows:
        yield table
    yield plain(f"Use it with: --page_model {shlex.quote(report.output)}")
