"""`blocksight plan`: size a deployment from a short measurement."""

import signal
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from blocksight.cli.options import FingerprintsOption, ModelOption

app = typer.Typer(add_completion=False)


def _above_zero(value: float) -> float:
    if not 0 < value <= 1e9:
        raise typer.BadParameter("must be above 0, and at most 1e9")
    return value


def _share(value: float) -> float:
    if not 0.05 <= value <= 0.95:
        raise typer.BadParameter("must be between 0.05 and 0.95")
    return value


def _no_real_store(store: str | None) -> str | None:
    if store not in (None, "none"):
        raise typer.BadParameter("takes only 'none' here: plan's made-up rows must stay out of a real store")
    return store


@app.command()
def plan(
    rate: Annotated[
        float, typer.Option("--rate", callback=_above_zero, help="Requests a second at the peak.")
    ],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Measurements like those you will send.", show_default="simulated rows"),
    ] = None,
    batch: Annotated[int, typer.Option("--batch", min=1, max=10_000, help="Rows a request.")] = 200,
    p99_ms: Annotated[
        float, typer.Option("--p99_ms", callback=_above_zero, help="The goal for a request's p99 latency.")
    ] = 1000,
    utilisation: Annotated[
        float, typer.Option("--utilisation", callback=_share, help="The most that a replica should be busy.")
    ] = 0.7,
    tensors: Annotated[
        bool, typer.Option("--tensors", help="Callers send the 12 tensors straight to the predictor.")
    ] = False,
    seconds: Annotated[
        float, typer.Option("--seconds", callback=_above_zero, help="How long to measure.")
    ] = 5,
    max_bytes_in_flight: Annotated[
        int | None,
        typer.Option("--max_bytes_in_flight", min=1, help="As you will give it to the transformer."),
    ] = None,
    model: ModelOption = None,
    fingerprints: FingerprintsOption = None,
    history: Annotated[
        str | None,
        typer.Option(
            "--history",
            callback=_no_real_store,
            metavar="none",
            help="Measure without history.",
            show_default="a scratch file",
        ),
    ] = None,
) -> None:
    """Turn traffic and a p99 goal into replicas, scale targets and batch delay, measuring on this machine."""
    from blocksight.planning.describe import describe
    from blocksight.planning.measure import Setup, measure_costs, room_for, sample_documents
    from blocksight.planning.sizing import Traffic, make_plan

    # Unwinding stops the servers; the default action would leave them running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    documents = sample_documents(paths or [])
    costs = measure_costs(documents, Setup(batch, tensors, model, fingerprints, history is None, seconds))
    room = None if tensors else room_for(documents, batch, max_bytes_in_flight)
    traffic = Traffic(rate, batch, p99_ms, utilisation, room)
    typer.echo(describe(traffic, make_plan(traffic, costs), make_plan(replace(traffic, room=None), costs)))
    kilobytes = sum(map(len, documents)) / len(documents) / 1000
    typer.echo(
        f"Measured {len(costs.round_trips):,} requests, drawn from {len(documents):,} "
        f"{'given' if paths else 'simulated'} rows of {kilobytes:.0f} KB on average."
    )
    if not paths and not tensors:
        typer.echo("Real rows are about 100 KB and cost more: name a file of your own for a plan to rely on.")
