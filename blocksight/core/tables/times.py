"""Times as spreadsheets respell them: other orders, dropped seconds, serial numbers."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from dateutil import parser

from blocksight.core.errors import InvalidInputError
from blocksight.core.times import in_utc

ADVICE = "write it as 2024-01-31 14:05:09, in UTC"

_SERIAL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SECOND, _DAY = timedelta(seconds=1), timedelta(days=1)
# Whatever a spelling leaves out comes from the default, so it differs between these two.
_DEFAULTS = (datetime(2000, 1, 1, 0, 0, 0), datetime(2004, 3, 2, 1, 1, 1))
_DAY_AND_CLOCK = re.compile(r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[ T](\d\d?:.*)")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.]")
_LONGEST = 64


class Span(NamedTuple):
    start: datetime
    end: datetime


def read_spans(text: str) -> tuple[Span, ...]:
    """Every stretch of time that `text` can mean: 01/02/2024 has two, and the measurements settle which."""
    if not (readings := _readings(text)):
        raise InvalidInputError(f"{text[:60]!r} is not a date; {ADVICE}")
    return tuple(sorted(set(readings.values())))


def settle_spans(hints: Mapping[str, date | None]) -> dict[str, Span]:
    """What each time in one column means. Those that are unreadable, or stay ambiguous, are left out.

    A hint is a day that the time is known to be near. The order of day and month is the one that the hints
    and the dates after the 12th show. With neither, points mean that the day comes first, as in every locale.
    """
    readings = {text: _readings(text) for text in hints}
    shown = {text: _order_shown(text, readings[text], hint) for text, hint in hints.items()}
    orders = set(shown.values()) - {None}
    usual = next(iter(orders)) if len(orders) == 1 else None
    settled = {}
    for text, spans in readings.items():
        dotted = not orders and (parts := _DAY_AND_MONTH.match(text)) and parts[2] == "."
        day_first = next((each for each in (shown[text], usual, dotted or None) if each is not None), None)
        if len(set(spans.values())) == 1:
            settled[text] = next(iter(spans.values()))
        elif day_first in spans:
            settled[text] = spans[bool(day_first)]
    return settled


def _order_shown(text: str, spans: Mapping[bool, Span], hint: date | None) -> bool | None:
    """Whether this one time shows that the day comes first."""
    if not spans or not (parts := _DAY_AND_MONTH.match(text)):
        return None
    if max(first := int(parts[1]), int(parts[3])) > 12:
        return first > 12
    near = [order for order, span in spans.items() if hint and abs(span.start.date() - hint) <= _DAY]
    return near[0] if len(near) == 1 else None


def _readings(text: str) -> dict[bool, Span]:
    """By whether the day comes before the month."""
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return {False: _serial_span(text.replace(",", "."))}
    readings = {}
    for day_first in (False,) if re.match(r"\d{4}", text) else (False, True):
        with suppress(ValueError, ArithmeticError):
            readings[day_first] = _span(text, day_first)
    return readings


def _serial_span(days: str) -> Span:
    moment = _SERIAL_EPOCH + timedelta(days=float(days))
    decimals = len(days.partition(".")[2])
    if not decimals:
        return Span(moment, moment + _DAY)
    rounding = max(timedelta(days=10**-decimals), _SECOND) / 2
    return Span(moment - rounding, moment + rounding)


def _span(text: str, day_first: bool) -> Span:
    if len(text) > _LONGEST:
        raise ValueError("too long for a time")
    if not (parts := _DAY_AND_CLOCK.fullmatch(text)):
        return _spelt_span(text, day_first)
    # Parsing is slow, and a column has far fewer days and times of day than times.
    day, clock = _spelt_span(parts[1], day_first), _spelt_span(f"2000-01-01 {parts[2]}", False)
    shift = day.start - in_utc(_DEFAULTS[0])
    return Span(clock.start + shift, clock.end + shift)


@lru_cache(maxsize=100_000)
def _spelt_span(text: str, day_first: bool) -> Span:
    one, other = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset) for default in _DEFAULTS
    )
    if one.date() != other.date():
        raise ValueError("no whole date")
    if one.hour != other.hour:
        length = _DAY
    elif one.minute != other.minute:
        length = timedelta(hours=1)
    else:
        length = timedelta(minutes=1) if one.second != other.second else _SECOND
    start = in_utc(one).replace(microsecond=0)
    return Span(start, start + length)


def _offset(zone: str | None, offset: int | None) -> int:
    if zone and offset is None:
        raise ValueError("a zone's abbreviation can stand for several offsets")
    return offset or 0
