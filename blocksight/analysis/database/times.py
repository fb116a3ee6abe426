"""When each row was measured: times in other spellings, and times that cannot be true."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

import duckdb
import pyarrow

from blocksight.core.errors import InvalidInputError
from blocksight.core.files.sources import Source
from blocksight.core.results.read import is_table
from blocksight.core.tables.times import ADVICE, read_spans, settle_spans

_TEXT = "stored.measurement_start_time"
_ISO_UTC = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z|\+00|\+00:00)?"
PLAIN_TIME = f"""
    coalesce(
        if(strlen({_TEXT}) = 19, try_strptime({_TEXT}, '%Y-%m-%d %H:%M:%S'), NULL),
        if(regexp_full_match({_TEXT}, '{_ISO_UTC}'), try_cast({_TEXT}[:19] AS TIMESTAMP), NULL)
    )
"""
# A `measurement_uid` starts with the time at which OONI received the measurement.
RECEIVED = "try_strptime(stored.measurement_uid[:15], '%Y%m%d%H%M%S.')"

_ID_DAY = "try_strptime(coalesce(measurement_uid, report_id)[:8], '%Y%m%d')::DATE"
_FIRST_DAY = date(2012, 1, 1)
_CLOCK_ALLOWANCE = timedelta(minutes=10)
_SCHEMA = pyarrow.schema(
    {
        "file": pyarrow.int32(),
        "text": pyarrow.string(),
        "start": pyarrow.timestamp("us"),
        "seconds": pyarrow.int32(),
    }
)
_SECOND = timedelta(seconds=1)


def possible_time(time: str, received: str, latest: datetime) -> str:
    """SQL for a time that is no later than OONI received the row, nor than `latest`. Both names are SQL.

    A row that is well ahead of `latest` has no time: moved back, it would date old news to the present.
    """
    end = latest.astimezone(UTC).replace(tzinfo=None, microsecond=0)
    bounded = f"if({received} >= '{_FIRST_DAY}' AND {received} < {time}, {received}, {time})"
    is_possible = f"{bounded} BETWEEN '{_FIRST_DAY}' AND '{end + _CLOCK_ALLOWANCE}'"
    return f"if({is_possible}, least({bounded}, TIMESTAMP '{end}'), NULL)"


def read_respelt_times(connection: duckdb.DuckDBPyConnection, sources: Sequence[Source]) -> None:
    """Makes the table `respelt`, of the times that are not spelt as OONI spells them.

    `seconds` is how long a time may be after its `start`: 60 where a spreadsheet dropped the seconds.
    """
    connection.from_arrow(_SCHEMA.empty_table()).create("respelt")
    odd = f"{PLAIN_TIME} IS NULL AND {_TEXT} != ''"
    for (file,) in connection.execute(f"SELECT DISTINCT file FROM stored WHERE {odd} ORDER BY 1").fetchall():
        # OONI's ids start with their day, which a spreadsheet leaves alone.
        rows = connection.execute(f"""
            SELECT {_TEXT}, count(*), min({_ID_DAY}) FILTER ({_ID_DAY} >= '{_FIRST_DAY}')
            FROM stored WHERE file = {file} AND {odd} GROUP BY ALL ORDER BY min(id)
        """).fetchall()
        hints: dict[str, date | None] = {text.strip(): hint for text, _, hint in rows}
        spans = settle_spans(hints)
        if (lost := [(text, count) for text, count, _ in rows if text.strip() not in spans]) and is_table(
            sources[file]
        ):
            [(dated,)] = connection.execute(
                f"SELECT count({_TEXT}) FROM stored WHERE file = {file}"
            ).fetchall()
            # A few are probes' own mistakes, and those rows only lose their day.
            if 2 * sum(count for _, count in lost) >= dated:
                raise InvalidInputError(f"{sources[file].name}: {_fault(lost[0][0].strip())}")
        read = [
            dict(zip(_SCHEMA.names, (file, text, *_start_and_seconds(*span)), strict=True))
            for text, _, _ in rows
            if (span := spans.get(text.strip()))
        ]
        connection.from_arrow(pyarrow.Table.from_pylist(read, _SCHEMA)).insert_into("respelt")


def _start_and_seconds(start: datetime, end: datetime) -> tuple[datetime, int]:
    """In whole seconds, with 0 for a time that is exact."""
    first = (start + (_SECOND - timedelta.resolution)).replace(microsecond=0)
    seconds = -((first - end) // _SECOND)
    return first, seconds if seconds > 1 else 0


def _fault(text: str) -> str:
    try:
        one, *_, other = read_spans(text)
    except InvalidInputError as error:
        return f"the measurement_start_time {error}, or use the file that classify wrote"
    return (
        f"the measurement_start_time {text!r} is ambiguous: it can be {one.start:%d %B} or "
        f"{other.start:%d %B}, and no other row settles it; {ADVICE}, or use the file that classify wrote"
    )
