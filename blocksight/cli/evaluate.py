"""`blocksight evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from blocksight.cli.options import FingerprintsOption, HistoryOption, ModelOption, PageModelOption

app = typer.Typer(add_completion=False)


@app.command(name="evaluate")
def evaluate_command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Measurement files or folders, or - for standard input."),
    ],
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Their labels: a CSV file, or OONI's JSON label export."),
    ] = None,
    model: ModelOption = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="OTHER.onnx", help="List where this other model disagrees; needs no labels."),
    ] = None,
    plots: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write reliability.png and precision-recall.png.")
    ] = Path("evaluation"),
    no_plots: Annotated[bool, typer.Option("--no-plots", help="Write no plots.")] = False,
    fingerprints: FingerprintsOption = None,
    page_model: PageModelOption = None,
    history: HistoryOption = "memory",
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Score a model against labels, beside the rules alone and the probe, and list the rows it gets wrong."""
    from blocksight_training.evaluation.evaluate import evaluate
    from blocksight_training.evaluation.printing import print_report, working
    from blocksight_training.evaluation.text import describe

    with working("Evaluating"):
        report = evaluate(
            paths,
            labels,
            model=model,
            against=against,
            fingerprints=fingerprints,
            page_model=page_model,
            history=history,
            plots=None if no_plots else plots,
        )
    print_report(report, None if as_json else describe(report), report.warnings)
