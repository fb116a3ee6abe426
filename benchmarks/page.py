"""Puts a section's results between its markers in a Markdown page, and its targets in the page's table."""

import re
from collections.abc import Iterable

from benchmarks.markdown import outcome, table
from benchmarks.run import Target

_TARGETS = "targets"
_HEADER = ["what", "target", "measured", "outcome"]


def targets_table(targets: Iterable[Target]) -> str:
    return table(_HEADER, map(_cells, targets))


def with_section(page: str, name: str, markdown: str) -> str:
    start, end = _span(page, name)
    return f"{page[:start]}\n\n{markdown}\n\n{page[end:]}"


def with_targets(page: str, targets: Iterable[Target]) -> str:
    """Rows that this run did not measure stay as they are."""
    start, end = _span(page, _TARGETS)
    lines = [line[2:-2].split(" | ") for line in page[start:end].splitlines() if line.startswith("| ")]
    rows = {cells[0]: cells for cells in lines[2:]} | {target.what: _cells(target) for target in targets}
    return with_section(page, _TARGETS, table(_HEADER, rows.values()))


def _cells(target: Target) -> list[str]:
    return [target.what, target.goal, target.figure, outcome(target.met)]


def _span(page: str, name: str) -> tuple[int, int]:
    found = re.search(f"<!-- {name} -->(.*?)<!-- /{name} -->", page, re.DOTALL)
    if found is None:
        raise ValueError(f"the page has no <!-- {name} --> and <!-- /{name} --> markers")
    return found.span(1)
