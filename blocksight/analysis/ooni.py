"""Tells OONI's measurements from others by the ids that its collector gives, and links to them."""

import re
from urllib.parse import quote, urlencode

EXPLORER = "https://explorer.ooni.org"

# In each, the second form is that of older measurements.
_UID = r"\d{14}\.\d+_[A-Z]{2}_\w+|\d{8}[0-9a-f]{20,32}"
_REPORT_ID = r"\d{8}T\d{6}Z_\S+|[A-Za-z0-9]{64}"

FROM_OONI_SQL = f"""coalesce(
    regexp_full_match(stored.report_id, '{_REPORT_ID}')
        OR regexp_full_match(stored.measurement_uid, '{_UID}'),
    false
)"""


def explorer_link(measurement_uid: str | None, report_id: str | None, url: str | None) -> str | None:
    """None for a measurement that OONI never received."""
    if measurement_uid and re.fullmatch(_UID, measurement_uid, re.ASCII):
        return f"{EXPLORER}/m/{measurement_uid}"
    if report_id and re.fullmatch(_REPORT_ID, report_id, re.ASCII):
        query = f"?{urlencode({'input': url})}" if url else ""
        return f"{EXPLORER}/measurement/{quote(report_id, safe='')}{query}"
    return None
