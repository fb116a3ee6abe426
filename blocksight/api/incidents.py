"""Finds incidents in results."""

import os
import warnings
from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING

from blocksight.analysis.incidents import DEFAULT_SENSITIVITY, Incident, detect
from blocksight.analysis.report.make import open_selected
from blocksight.analysis.watch.messages import describe_silence
from blocksight.analysis.watch.recorded import recorded_incidents
from blocksight.api.report import Paths, path_list, result_sources
from blocksight.core.result import Result
from blocksight.core.selection import Names, Selection

if TYPE_CHECKING:
    import pandas


def incidents(
    results: "Paths | Iterable[Result] | pandas.DataFrame",
    *,
    sensitivity: float = DEFAULT_SENSITIVITY,
    labels: Paths | None = None,
    country: Names = None,
    asn: Names = None,
    domain: Names = None,
    since: date | str | None = None,
    until: date | str | None = None,
) -> list[Incident]:
    """What `blocksight incidents` prints, in the order of detection."""
    selection = Selection.parse(country, domain, asn, since, until)
    if isinstance(results, str | os.PathLike | list | tuple):
        paths = [results] if isinstance(results, str | os.PathLike) else results
        if all(isinstance(each, str | os.PathLike) for each in paths):
            recorded = recorded_incidents(path_list(paths), selection, sensitivity, bool(labels))
            if recorded is not None:
                return recorded
    with (
        result_sources(results) as sources,
        open_selected(sources, selection, path_list(labels), []) as database,
    ):
        findings = detect(database, sensitivity)
    for caution in [*database.corrections.warnings, *map(describe_silence, findings.silences)]:
        warnings.warn(caution, stacklevel=2)
    return findings.incidents
