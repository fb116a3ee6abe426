"""Pairs labels with measurements, and leaves out every pair that would be a guess."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

from blocksight.core.errors import InvalidInputError
from blocksight.core.labels.label import Label, Labels
from blocksight.core.result import Subject
from blocksight.core.times import measurement_time
from blocksight.core.wording import count_of, some_of

_TABLES = """
CREATE TABLE rows (position INTEGER PRIMARY KEY, uid, report_id, input, time, identity, source);
CREATE TABLE labels (number INTEGER PRIMARY KEY, censored, label);
CREATE TABLE claims (positions, number);
CREATE TABLE judgements (position, number);
"""
_INDEXES = """
CREATE INDEX by_uid ON rows (uid);
CREATE INDEX by_input ON rows (input, report_id, time);
CREATE INDEX by_time ON rows (input, time);
CREATE INDEX by_identity ON rows (identity);
CREATE INDEX by_source ON rows (source);
"""
# The first label of each row, and whether its labels agree. quote() makes `unclear` count as an opinion.
_VERDICTS = """
SELECT position, min(number) AS number, count(DISTINCT quote(censored)) = 1 AS agreed
FROM judgements JOIN labels USING (number) GROUP BY position
"""


class Candidate(NamedTuple):
    subject: Subject
    identity: Hashable
    """Equal for copies of one measurement."""
    source: str


class _Found(NamedTuple):
    first_copy: int
    """The position of the first copy of this measurement."""
    report_id: str
    source: int


class Matches(NamedTuple):
    by_row: dict[int, Label]
    """Of several copies of a measurement, only one is labelled."""
    warnings: list[str]


def match_labels(labels: Labels, rows: Iterable[Candidate]) -> Matches:
    with closing(LabelMatcher()) as matcher:
        for row in rows:
            matcher.add(row)
        warnings = matcher.match(labels)
        return Matches(dict(matcher.matched()), warnings)


class LabelMatcher:
    """Works in a temporary database, so that memory does not follow the number of measurements."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        self._rows = 0
        self._sources: dict[str, int] = {}
        self._sources_by_name: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, row: Candidate) -> None:
        """Rows are numbered from 0, in the order that they are added."""
        subject = row.subject
        if row.source not in self._sources:
            self._sources[row.source] = len(self._sources)
            for name in _names_of(row.source):
                self._sources_by_name[name].add(self._sources[row.source])
        time = measurement_time(subject.measurement_start_time)
        self._database.execute(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                self._rows,
                (subject.measurement_uid or "").casefold(),
                (subject.report_id or "").strip(),
                (subject.input or "").strip(),
                time and time.timestamp(),
                repr(row.identity),
                self._sources[row.source],
            ),
        )
        self._rows += 1

    def match(self, labels: Labels) -> list[str]:
        """Pair the labels with the rows added so far. Return a warning for each kind of label left out."""
        self._database.executescript(_INDEXES)
        matched, unmatched = 0, []
        for number, label in enumerate(labels.labels):
            if self._claim_file(label, number) if _by_file(label) else self._claim_row(label, number):
                values = (number, label.censored, pickle.dumps(label))
                self._database.execute("INSERT INTO labels VALUES (?, ?, ?)", values)
                matched += 1
            else:
                unmatched.append(label)
        if not matched:
            raise InvalidInputError(
                f"{labels.source}: no label matches any of the {count_of(self._rows, 'measurement')} read. "
                f"The first, on {unmatched[0].place}, is for {_key_of(unmatched[0])}."
            )
        ambiguous = list(self._settle_claims())
        return [
            f"Left out {count_of(len(left), 'label')} {why}: "
            f"{some_of([label.place for label in left])}.{advice}"
            for left, why, advice in (
                (unmatched, "matching no measurement", ""),
                (
                    ambiguous,
                    "fitting several different measurements",
                    " Key them by measurement_uid or by file.",
                ),
                (self._disputed(), "in conflict over one measurement", ""),
            )
            if left
        ]

    def matched(self) -> Iterator[tuple[int, Label]]:
        """Each labelled row's number and label, in order."""
        query = (
            f"SELECT position, label FROM ({_VERDICTS}) JOIN labels USING (number) WHERE agreed ORDER BY 1"
        )
        return ((position, pickle.loads(label)) for position, label in self._database.execute(query))

    def close(self) -> None:
        self._database.close()

    def _claim_file(self, label: Label, number: int) -> bool:
        """A file's label holds for all its rows."""
        sources = ", ".join(map(str, self._sources_by_name.get(label.file.casefold(), ())))
        query = f"""
            INSERT INTO judgements
            SELECT min(position), ? FROM rows WHERE source IN ({sources}) GROUP BY identity"""
        return self._database.execute(query, (number,)).rowcount > 0

    def _claim_row(self, label: Label, number: int) -> bool:
        """Any other key is meant for one measurement, but may fit several."""
        found = self._select("uid = ?", label.measurement_uid.casefold()) if label.measurement_uid else []
        if not found and (label.report_id or label.input):
            found = self._by_input(label)
        if label.file:
            sources = self._sources_by_name.get(label.file.casefold(), ())
            found = [row for row in found if row.source in sources] or found
        if found:
            positions = " ".join(map(str, sorted({row.first_copy for row in found})))
            self._database.execute("INSERT INTO claims VALUES (?, ?)", (positions, number))
        return bool(found)

    def _by_input(self, label: Label) -> list[_Found]:
        conditions: dict[str, object] = {"input = ?": label.input.strip()}
        if label.report_id:
            conditions["report_id = ?"] = label.report_id.strip()
        if label.measurement_uid:  # A row with another uid is another measurement.
            conditions["uid = ?"] = ""
        periods = [
            {"time >= ?": span.start.timestamp(), "time < ?": span.end.timestamp()} for span in label.spans
        ]
        searches = [conditions | period for period in periods] or [conditions]
        found = [row for search in searches for row in self._select(" AND ".join(search), *search.values())]
        # A blank report_id is a value too, where some measurement has one.
        return [row for row in found if not row.report_id] or found

    def _select(self, condition: str, *values: object) -> list[_Found]:
        first_copy = "SELECT min(position) FROM rows AS copies WHERE copies.identity = rows.identity"
        query = f"SELECT ({first_copy}), report_id, source FROM rows WHERE {condition}"
        return [_Found(*row) for row in self._database.execute(query, values)]

    def _settle_claims(self) -> Iterator[Label]:
        """Labels that fit several rows hold only if each row has one and they agree. Yield the rest."""
        query = "SELECT positions, number, label FROM claims JOIN labels USING (number) ORDER BY 1, 2"
        for positions, claims in groupby(self._database.execute(query), lambda claim: claim[0]):
            rows = [int(position) for position in positions.split()]
            claimants = {number: pickle.loads(label) for _, number, label in claims}
            disagree = len({label.censored for label in claimants.values()}) > 1
            if len(rows) > 1 and (len(claimants) < len(rows) or disagree):
                yield from claimants.values()
            else:
                # Spare labels go to the last row, where they may contradict it.
                pairs = [(rows[min(index, len(rows) - 1)], number) for index, number in enumerate(claimants)]
                self._database.executemany("INSERT INTO judgements VALUES (?, ?)", pairs)

    def _disputed(self) -> list[Label]:
        disputed = f"SELECT position FROM ({_VERDICTS}) WHERE NOT agreed"
        numbers = f"SELECT number FROM judgements WHERE position IN ({disputed})"
        query = f"SELECT label FROM labels WHERE number IN ({numbers}) ORDER BY number"
        return [pickle.loads(label) for (label,) in self._database.execute(query)]


def _by_file(label: Label) -> bool:
    return not (label.measurement_uid or label.report_id or label.input)


def _names_of(source: str) -> set[str]:
    """A file's path, and its name with each number of its extensions."""
    parts = PurePath(source).name.casefold().split(".")
    return {source.casefold(), *(".".join(parts[:kept]) for kept in range(1, len(parts) + 1))}


def _key_of(label: Label) -> str:
    if _by_file(label):
        return f"the file {label.file!r}"
    if label.measurement_uid:
        return f"the measurement_uid {label.measurement_uid!r}"
    time = f" at {label.spans[0].start:%Y-%m-%d %H:%M:%S} UTC" if label.spans else ""
    return f"{label.input!r} in the report {label.report_id!r}{time}"
