"""Makes a measurement look new. History skips copies of a row, so repeating a sample would flatter it."""

import re
from datetime import UTC, date, datetime, timedelta

SERIAL_DIGITS = 10
_DAYS = 30
_REQUESTS_A_DAY = 4

# A quote inside a body is escaped, so neither pattern can match there.
_REPORT_ID = re.compile(rb'("report_id"\s*:\s*")')
_START_DAY = re.compile(rb'("measurement_start_time"\s*:\s*")\d{4}-\d\d-\d\d')


def stamps(request_number: int) -> tuple[bytes, bytes]:
    """A serial and a day. Days run through the last month, so later requests find earlier days in history."""
    days_ago = _DAYS - request_number // _REQUESTS_A_DAY % _DAYS
    day: date = datetime.now(UTC).date() - timedelta(days_ago)
    return b"%0*d" % (SERIAL_DIGITS, request_number), day.isoformat().encode()


def restamp(document: bytes, serial: bytes, day: bytes) -> bytes:
    document = _REPORT_ID.sub(lambda found: found[1] + serial, document, count=1)
    return _START_DAY.sub(lambda found: found[1] + day, document, count=1)
