"""`blocksight train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blocksight.cli.options import FingerprintsOption, HistoryOption, PageModelOption
from blocksight_training.recipe import SIMULATED_ROWS, Recipe

if TYPE_CHECKING:
    from collections.abc import Iterator

    from rich.console import RenderableType

    from blocksight_training.train import TrainingReport

app = typer.Typer(add_completion=False)


@app.command()
def train(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Measurement files or folders, or - for standard input."),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Their labels: a CSV file, or OONI's JSON label export."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the model.")
    ] = Path("model.onnx"),
    simulated: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="ROWS",
            help="Simulated rows to train on, or to mix in with yours.",
            show_default=f"{SIMULATED_ROWS} without PATH, else 0",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed and data give the same model.")] = Recipe.seed,
    trees: Annotated[int, typer.Option(help="The number of trees.")] = Recipe.trees,
    depth: Annotated[int, typer.Option(help="The greatest depth of a tree.")] = Recipe.depth,
    base_rate: Annotated[
        float, typer.Option(help="The share of censored rows at which probabilities are calibrated.")
    ] = Recipe.base_rate,
    threshold: Annotated[
        float, typer.Option(help="The probability from which a row is censored; stored in the model.")
    ] = Recipe.threshold,
    fingerprints: FingerprintsOption = None,
    page_model: PageModelOption = None,
    history: HistoryOption = "memory",
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Train a model on simulated measurements, on your own labelled ones, or on both.

    With no arguments, it writes the bundled model again, to ./model.onnx.
    """
    recipe = Recipe(seed=seed, trees=trees, depth=depth, base_rate=base_rate, threshold=threshold)

    from blocksight_training.evaluation.printing import print_report, working
    from blocksight_training.train import train_model

    with working("Training"):
        report = train_model(
            paths or [],
            labels,
            output,
            recipe=recipe,
            simulated_rows=simulated,
            fingerprints=fingerprints,
            page_model=page_model,
            history=history,
        )
    print_report(report, None if as_json else _describe(report), report.warnings)


def _describe(report: "TrainingReport") -> "Iterator[RenderableType]":
    from blocksight.core.terminal import plain
    from blocksight_training.evaluation.text import describe_scores, score_table

    training = report.training
    yield plain(f"Wrote model {report.model_version} to {report.output}", "bold")
    for name, counts in (("Your", training["own_rows"]), ("Simulated", training["simulated_rows"])):
        if counts:
            yield plain(f"{name} rows: {counts['censored']:,} censored, {counts['clean']:,} clean")
    yield plain(
        f"Calibrated at a base rate of {training['base_rate']:.2%}; threshold {training['threshold']:g}"
    )
    if report.evaluation:
        rows = "Your rows" if training["own_rows"] else "Simulated rows"
        if report.tested_from:
            held_out = (
                f"{rows} from {report.tested_from} on, scored after training on earlier days of other sites:"
            )
        else:
            held_out = f"{rows}, scored after training on other sites:"
        yield ""
        yield plain(held_out, "bold")
        yield from describe_scores(report.evaluation)
    for comparison in report.against_bundled:
        yield ""
        yield plain(f"Beside the bundled model, on {comparison.title}:", "bold")
        yield score_table({"this model": comparison.model, "bundled model": comparison.bundled})
