"""What the control saw, with its several spellings of "nothing" removed."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate
from functools import cached_property

from blocksight.core.hosts import address_of, fold_name, is_address, is_private, spellings
from blocksight_transformer.evidence.content import decode_headers, decode_raw, plain, text_of
from blocksight_transformer.evidence.failures import FailureKind, kind_of
from blocksight_transformer.measurement import Control, ControlDns, ControlFetch
from blocksight_transformer.pages.headers import is_server_error

_NO_CONNECTION = (
    FailureKind.REFUSED,
    FailureKind.UNREACHABLE,
    FailureKind.CONNECT_FAILED,
    FailureKind.TIMEOUT,
)


class ControlView:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._dns = control.dns or ControlDns()
        self._fetch = control.http_request or ControlFetch()
        self._answers = self._dns.addrs or self._dns.ips or []
        self.answers = set(self._answers)
        """Addresses, and in old records aliases too."""
        self.status = 0 if self._fetch.failure else max(self._fetch.status_code or 0, 0)
        """Of the control's page; 0 if it has none."""
        self.length = max(self._fetch.body_length or 0, 0)
        self.rtt_ms = control.rtt_ms

    @property
    def site_is_up(self) -> bool:
        return 0 < self.status < 500 or (self.status > 0 and not is_server_error(self.status, self.headers))

    @property
    def addresses(self) -> list[str]:
        return [answer for answer in self._answers if is_address(answer)]

    @cached_property
    def has_private_address(self) -> bool:
        return any(map(is_private, self.answers))

    @property
    def resolved_a_live_name(self) -> bool:
        """A resolver can remember a name that has lapsed. Nothing answers at its address then."""
        if all(map(is_private, self.addresses)):
            return False
        connects = [each.status for each in (self._control.tcp_connect or {}).values()]
        return any(connects) if connects else self.failure not in _NO_CONNECTION

    @property
    def name_denied(self) -> bool:
        return bool(self._dns.failure) and kind_of(self._dns.failure or "") is FailureKind.DENIED

    @property
    def found_no_address(self) -> bool:
        return self._control.dns is not None and not self.addresses

    @property
    def failure(self) -> FailureKind | None:
        return kind_of(self._fetch.failure) if self._fetch.failure else None

    @property
    def title(self) -> str:
        return plain(text_of(decode_raw(self._fetch.title)) or "")

    @property
    def headers(self) -> dict[str, str]:
        return decode_headers(self._fetch.headers)

    def connected(self, port: int) -> set[str]:
        attempts = (self._control.tcp_connect or {}).items()
        return {address_of(each) for each, result in attempts if result.status and each.endswith(f":{port}")}

    def failed_at(self, addresses: set[str], port: int, layer: str) -> bool:
        """Whether the control tried each of the addresses, and failed at that layer or before it."""
        tried = [self._control.tcp_connect, self._control.tls_handshake if layer == "tls" else None]
        failed = {
            address_of(endpoint)
            for attempts in tried
            for endpoint, result in (attempts or {}).items()
            if result.status is False and endpoint.endswith(f":{port}")
        }
        return layer in ("tcp", "tls") and _covers(failed, addresses)

    def met_a_stranger_at(self, addresses: set[str]) -> bool:
        """Whether each of the addresses showed the control a certificate that is not the site's."""
        strangers = {
            address_of(endpoint)
            for endpoint, result in (self._control.tls_handshake or {}).items()
            if isinstance(result.failure, str) and kind_of(result.failure) is FailureKind.BAD_CERTIFICATE
        }
        return _covers(strangers, addresses)

    def verified(self, host: str) -> set[str]:
        """The addresses that proved to the control, by TLS, that they serve the host."""
        names = spellings(host)
        return {
            address_of(endpoint)
            for endpoint, result in (self._control.tls_handshake or {}).items()
            if result.status and (not result.server_name or fold_name(result.server_name) in names)
        }

    @property
    def time(self) -> datetime | None:
        """By the site's clock, which a probe's wrong one does not touch."""
        parts = parsedate(self.headers.get("date", ""))
        with suppress(ValueError, OverflowError):
            return parts and datetime(*parts[:3], tzinfo=UTC)
        return None

    @property
    def networks(self) -> set[int]:
        known = self._control.ip_info or {}
        return {asn for answer in self.answers if answer in known and (asn := known[answer].asn)}


def usable_control(control: Control | None) -> ControlView | None:
    if control is None:
        return None
    view = ControlView(control)
    # An unreachable control sometimes leaves an object of zeros and nulls.
    return view if view.status or view.failure or view.answers or view.name_denied else None


def _covers(found: set[str], addresses: set[str]) -> bool:
    """Controls often have no IPv6, so their failure there says nothing."""
    telling = {address for address in addresses if ":" not in address}
    return bool(telling) and telling <= found
