"""One classified measurement, as every transport and output file reports it."""

from typing import Literal

import msgspec

RESULT_FORMAT_VERSION = 1

Verdict = Literal["blocked", "down", "ok", "unknown", "error"]
Extent = Literal["full", "partial"]


class Subject(msgspec.Struct, frozen=True, gc=False):
    """Which measurement this is. The text is the probe's own and must be treated as untrusted."""

    report_id: str | None = None
    measurement_uid: str | None = None
    input: str | None = None
    measurement_start_time: str | None = None
    probe_cc: str | None = None
    probe_asn: str | None = None
    domain: str | None = None
    test_name: str | None = None
    probe_network_name: str | None = None
    resolver_asn: str | None = None
    run_id: str | None = None
    probe_key: str | None = None


class Result(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    report_id: str | None
    measurement_uid: str | None
    input: str | None
    domain: str | None
    measurement_start_time: str | None
    probe_cc: str | None
    probe_asn: str | None
    verdict: Verdict
    probability: float
    """That the measurement is censored; 0 for an `error` row."""
    mechanism: str
    reason: str
    http_status: int
    """The last status on the probe's path; 0 if no response came."""
    model_version: str
    fingerprints_version: str | None
    format_version: int = RESULT_FORMAT_VERSION
    # New fields go last and have a default, so that stored results and their readers keep working.
    test_name: str | None = None
    probe_network_name: str | None = None
    resolver_asn: str | None = None
    rule: str | None = None
    """A stable id of the evidence that was found, such as `page.notice`."""
    decided_by: Literal["model", "rule"] | None = None
    run_id: str | None = None
    """The same for all rows of one run of a probe, whatever their `report_id`."""
    extent: Extent | None = None
    """On a blocked row: `partial` when some of an app's servers or its web client are blocked."""
    address: str | None = None
    """On a row that is not `ok`: the address that the probe was sent to."""
    certificate_issuer: str | None = None
    """Of a certificate that the probe refused."""
    redirect_host: str | None = None
    """Where a suspect redirect led. Never its path or query, which can name a subscriber."""
    page_template: str | None = None
    """A hash that the pages of one template share, whatever site or time they name."""
    fingerprint: str | None = None
    page_model_version: str | None = None
    failure: str | None = None
    """On a row that is not `ok`: what went wrong for the probe, in a mechanism's words, whoever caused it."""
    probe_key: str | None = None
    """A hash that tells devices apart as far as a row allows. It never goes on a page or in a message."""
