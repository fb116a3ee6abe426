"""Labelled measurements with their features, held in memory to be learnt from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blocksight.core.labels import Label
from blocksight.core.schema import FEATURE_NAMES, FeatureMatrix
from blocksight.core.wording import count_of
from blocksight_training.examples import Examples
from blocksight_training.replay import Item, day_of, read_items, replay
from blocksight_training.simulate import simulate
from blocksight_training.split import sites_of
from blocksight_transformer.history.features import is_unsettled
from blocksight_transformer.observation import Observation, Row
from blocksight_transformer.pipeline import Batch, Pipeline


@dataclass(frozen=True)
class Dataset:
    """Readable rows, labelled one way or the other if there are labels."""

    items: Sequence[Item]
    features: FeatureMatrix
    warnings: list[str] = field(default_factory=list)

    @property
    def batch(self) -> Batch:
        rows = [item.row for item in self.items]
        return Batch(rows, self.features, np.ones(len(rows), np.bool_), history_failed=False)

    def take(self, which: NDArray[np.bool_]) -> "Dataset":
        return Dataset(list(compress(self.items, which)), self.features[which])

    @cached_property
    def examples(self) -> Examples:
        labels = [item.label for item in self.items if item.label]
        return Examples(
            self.features,
            np.array([label.censored for label in labels], np.bool_),
            np.array([label.weight or 1 for label in labels], np.float64),
            sites_of(item.row.subject.domain for item in self.items),
        )

    @cached_property
    def teaches(self) -> NDArray[np.bool_]:
        return np.array([_teaches(item.row) for item in self.items], np.bool_)

    @property
    def lessons(self) -> Examples:
        return self.examples.take(self.teaches)

    @cached_property
    def days(self) -> NDArray[np.int64]:
        return np.array([item.day for item in self.items], np.int64)


def simulated_dataset(rows: int, seed: int, reader: Pipeline | None = None) -> Dataset:
    pipeline = reader or Pipeline()
    items = []
    for position, simulated in enumerate(simulate(rows, seed)):
        (row,) = pipeline.examine([simulated.document])
        layer = simulated.mechanism.partition(".")[0] if simulated.censored else ""
        label = Label(simulated.censored, layer=layer)
        items.append(Item(position, day_of(row), row, f"simulated row {position + 1}", None, label))
    # Never the user's store: an invented world must not enter their history.
    return _dataset(sorted(items, key=lambda item: item.day), "memory", [])


def read_dataset(
    paths: Sequence[Path | str], label_file: Path | None, reader: Pipeline, history: str
) -> Dataset:
    with read_items(paths, label_file, reader) as (items, warnings):
        dataset = _dataset(items, history, warnings, labelled=label_file is not None)
    if label_file and (left_out := int((~dataset.teaches).sum())):
        warnings.append(
            f"Did not learn from {count_of(left_out, 'labelled row')} that only a rule can judge."
        )
    return dataset


def _dataset(by_day: Iterable[Item], history: str, warnings: list[str], labelled: bool = True) -> Dataset:
    """Every row feeds history, labelled or not."""
    kept = [
        (item._replace(row=row), features.copy())
        for items, batch in replay(by_day, history)
        for item, row, features in zip(items, batch.rows, batch.features, strict=True)
        if isinstance(row, Observation) and (not labelled or (item.label and item.label.censored is not None))
    ]
    kept.sort(key=lambda pair: pair[0].position)
    features = np.array([features for _, features in kept], np.float32).reshape(-1, len(FEATURE_NAMES))
    return Dataset([item for item, _ in kept], features, warnings)


def _teaches(row: Row) -> bool:
    """The features do not show why a rule decides an app's row or a look-alike, so those would mislead."""
    if not isinstance(row, Observation):
        return False
    finding = row.finding
    return finding.probability is None or (
        row.in_history and (finding.verdict != "unknown" or is_unsettled(finding))
    )
