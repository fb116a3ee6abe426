"""The features of measurements as a table, for users who fit a model of their own."""

from collections.abc import Sequence
from pathlib import Path

import pandas

from blocksight_training.dataset import read_dataset
from blocksight_training.fit import as_frame
from blocksight_training.split import sites_of
from blocksight_transformer.pipeline import Pipeline

_NAMES_OF_A_ROW = ("measurement_uid", "report_id", "input", "measurement_start_time", "probe_cc", "probe_asn")


def feature_table(
    paths: Sequence[Path | str], labels: Path | None, reader: Pipeline, history: str
) -> tuple[pandas.DataFrame, list[str]]:
    """The rows in the order in which they were read, and the warnings."""
    dataset = read_dataset(paths, labels, reader, history)
    if labels is not None:
        rows = dataset.lessons
        table = as_frame(rows.features).assign(censored=rows.censored, weight=rows.weights, site=rows.sites)
        return table, dataset.warnings
    subjects = [item.row.subject for item in dataset.items]
    names = {name: [getattr(subject, name) for subject in subjects] for name in _NAMES_OF_A_ROW}
    sites = sites_of(subject.domain for subject in subjects)
    return as_frame(dataset.features).assign(site=sites, **names), dataset.warnings
