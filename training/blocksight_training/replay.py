"""Reads labelled measurements, and plays them back day by day through the pipeline that serves.

Files come in any order, but each row must meet history as it stood on its own day. So the rows wait in a
temporary database, and memory does not follow their number.
"""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from blocksight.core.batches import batched
from blocksight.core.errors import InvalidInputError, UnavailableError
from blocksight.core.files import Damage, read_documents
from blocksight.core.labels import Candidate, Label, read_labels
from blocksight.core.labels.label import Labels
from blocksight.core.labels.match import LabelMatcher
from blocksight.core.times import measurement_time
from blocksight.core.wording import count_of, some_of
from blocksight_training.evaluation.probe import LayeredVerdict, probe_call
from blocksight_training.split import UNDATED
from blocksight_transformer.entries import examine_entry
from blocksight_transformer.fingerprints import load_fingerprints
from blocksight_transformer.history import open_history
from blocksight_transformer.observation import Observation, Row
from blocksight_transformer.pages.model import load_page_model
from blocksight_transformer.pipeline import Batch, Pipeline
from blocksight_transformer.reading import unwrapped

_ROWS_AN_EXCHANGE = 1000


class Item(NamedTuple):
    """An examined row, with what is known of it from outside the pipeline."""

    position: int
    day: int
    row: Row
    place: str
    probe: LayeredVerdict | None
    label: Label | None


def load_reader(fingerprints: Path | None, page_model: Path | None) -> Pipeline:
    """The pipeline that examines rows. It has no history: `replay` adds that."""
    return Pipeline(None, load_fingerprints(fingerprints), load_page_model(page_model))


def day_of(row: Row) -> int:
    time = measurement_time(row.subject.measurement_start_time)
    return time.toordinal() if time else UNDATED


def replay(items: Iterable[Item], store: str) -> Iterator[tuple[Sequence[Item], Batch]]:
    """Give items that are in order of day their features, a batch at a time."""
    with ExitStack() as stack:
        if history := open_history(store):
            stack.callback(history.close)
        for _, of_one_day in groupby(items, lambda item: item.day):
            for part in batched(of_one_day, _ROWS_AN_EXCHANGE):
                batch = Pipeline(history).featurize([item.row for item in part])
                if batch.history_failed:
                    raise UnavailableError("The history store failed; mend it, or use --history memory.")
                yield part, batch


@contextmanager
def read_items(
    paths: Sequence[Path | str], label_file: Path | None, reader: Pipeline
) -> Iterator[tuple[Iterator[Item], list[str]]]:
    """Yield every row in order of day, and the warnings from reading. A named file must hold a row."""
    labels = _without_guesses(read_labels(label_file)) if label_file else None
    warnings: list[str] = []
    try:
        with closing(sqlite3.connect("")) as waiting, closing(LabelMatcher()) as matcher:
            waiting.execute("CREATE TABLE items (position INTEGER PRIMARY KEY, day, readable, item)")
            waiting.execute("CREATE TABLE labels (position INTEGER PRIMARY KEY, label)")
            for item, candidate in _examine(paths, reader, warnings):
                values = (item.position, item.day, isinstance(item.row, Observation), pickle.dumps(item))
                waiting.execute("INSERT INTO items VALUES (?, ?, ?, ?)", values)
                if labels:
                    matcher.add(candidate)
            if labels:
                left_out = matcher.match(labels)
                matched = ((position, pickle.dumps(label)) for position, label in matcher.matched())
                waiting.executemany("INSERT INTO labels VALUES (?, ?)", matched)
                warnings += [*labels.warnings, *left_out, *_unreadable_warning(waiting)]
            yield _by_day(waiting), warnings
    except sqlite3.OperationalError as error:
        raise UnavailableError(f"Cannot keep the rows in the temporary folder (TMPDIR): {error}.") from None


def _without_guesses(read: Labels) -> Labels:
    """A label that its own author doubts would teach the model, or judge it, by a guess."""
    places = [label.place for label in read.labels if label.uncertain and label.censored is not None]
    if not places:
        return read
    warning = f"Counted {count_of(len(places), 'label')} marked uncertain as unclear: {some_of(places)}."
    labels = [label._replace(censored=None) if label.uncertain else label for label in read.labels]
    return Labels(read.source, labels, [*read.warnings, warning])


def _examine(
    paths: Sequence[Path | str], reader: Pipeline, warnings: list[str]
) -> Iterator[tuple[Item, Candidate]]:
    named = {Path(path) for path in paths}
    position, last_source = 0, None
    for entry in read_documents(paths):
        if isinstance(entry, Damage):
            if Path(entry.source) in named and entry.source != last_source:
                raise InvalidInputError(f"Cannot read {entry}.")
            warnings.append(f"Could not read all of {entry}.")
            continue
        row = examine_entry(entry, reader.fingerprints, page_model=reader.page_model)
        place = f"{entry.source}: {entry.place}" if entry.place else entry.source
        identity = row.identity if isinstance(row, Observation) else hash(entry.document)
        item = Item(position, day_of(row), row, place, probe_call(unwrapped(entry.document)), None)
        yield item, Candidate(row.subject, identity, entry.source)
        position, last_source = position + 1, entry.source
    if not position:
        raise InvalidInputError(" ".join([f"No measurements in {some_of([*map(str, paths)])}.", *warnings]))


def _unreadable_warning(waiting: sqlite3.Connection) -> list[str]:
    found = waiting.execute("SELECT item FROM labels JOIN items USING (position) WHERE NOT readable")
    places = [pickle.loads(item).place for (item,) in found]
    return [f"Could not read {count_of(len(places), 'labelled row')}: {some_of(places)}."] if places else []


def _by_day(waiting: sqlite3.Connection) -> Iterator[Item]:
    waiting.execute("CREATE INDEX by_day ON items (day)")
    query = "SELECT item, label FROM items LEFT JOIN labels USING (position) ORDER BY day, position"
    for item, label in waiting.execute(query):
        yield pickle.loads(item)._replace(label=label and pickle.loads(label))
