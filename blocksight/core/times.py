"""When a measurement began."""

from datetime import UTC, datetime


def measurement_time(text: str | None) -> datetime | None:
    """In UTC, which OONI means by a time with no offset; None if it cannot be read."""
    try:
        return in_utc(datetime.fromisoformat(text or ""))
    except (ValueError, OverflowError):
        return None


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
