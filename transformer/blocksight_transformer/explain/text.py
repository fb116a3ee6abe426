"""An explanation laid out for reading."""

import io
import math
from collections.abc import Iterator

from rich import box
from rich.console import Console, RenderableType, group
from rich.table import Table
from rich.text import Text

from blocksight.core.result import Result
from blocksight.core.terminal import VERDICT_STYLES, plain
from blocksight_transformer.explain.shapley import Contribution
from blocksight_transformer.observation import HopView

_BAR_CELLS = 20


def as_text(renderable: RenderableType) -> str:
    text = io.StringIO()
    Console(file=text, width=110, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).strip()


@group()
def lay_out(
    result: Result, hops: list[HopView], baseline_probability: float, contributions: list[Contribution]
) -> Iterator[RenderableType]:
    facts = (result.probe_cc, result.probe_asn, result.measurement_start_time)
    yield Text("  ").join(
        [plain(result.input or result.domain or "(no input)", "bold"), *map(plain, filter(None, facts))]
    )
    verdict = plain(result.verdict, VERDICT_STYLES[result.verdict])
    if result.mechanism:
        verdict += plain(f" by {result.mechanism}")
    if result.verdict != "error":
        verdict += plain(f", probability {result.probability:.3f}, model {result.model_version}", "not bold")
    yield verdict
    yield plain(result.reason)
    if result.verdict != "error":
        yield plain(f"Evidence: {result.rule}. Decided by the {result.decided_by}.", "dim")
    if hops:
        yield _hops(hops)
    if contributions:
        yield _contributions(contributions)
        yield plain(
            f"The baseline, a clean page load, scores {baseline_probability:.3f}. "
            f"The moves add up to {result.probability:.3f}.",
            "dim",
        )
    yield ""


def _hops(hops: list[HopView]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    # A site's hops say "no control" when it failed. An app's endpoints never have one.
    has_control = any(step.control for hop in hops for step in hop.steps)
    titles = ("hop", "layer", "probe", "control") if has_control else ("endpoint", "layer", "probe")
    for title in titles:
        table.add_column(title, overflow="fold")
    for number, hop in enumerate(hops, 1):
        for index, step in enumerate(hop.steps):
            name = "" if index else f"{number} {hop.url}"
            table.add_row(*map(plain, (name, step.layer, step.probe, step.control)[: len(titles)]))
    return table


def _contributions(contributions: list[Contribution]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("feature", overflow="fold")
    for title in ("value", "baseline", "moved"):
        table.add_column(title, justify="right", overflow="fold")
    table.add_column("", overflow="fold")
    for each in contributions:
        bar = ("+" if each.moved > 0 else "-") * round(abs(each.moved) * _BAR_CELLS)
        table.add_row(
            each.feature,
            _number(each.value),
            _number(each.baseline),
            f"{each.moved:+z.3f}",
            plain(each.note, "dim") if each.note else plain(bar, "red" if each.moved > 0 else "green"),
        )
    return table


def _number(value: float) -> str:
    return "missing" if math.isnan(value) else f"{round(value, 3):g}"
