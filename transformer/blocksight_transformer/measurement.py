"""The parts of an OONI measurement that its tests share, in all their generations.

The probe's own conclusions have no field here, so nothing downstream can lean on them. Bodies, headers
and events stay `Raw`: slices of the input, decoded only if a verdict needs them.
"""

import hashlib
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw

from blocksight.core.countries import country_code
from blocksight.core.errors import InvalidInputError
from blocksight.core.result import Subject

ABSENT = Raw(b"null")
# A factory, because a JSON schema cannot show a `Raw` default.
_RAW: Any = msgspec.field(default_factory=lambda: ABSENT)

# The limits on a row. In real rows the longest such list has 38 items, and the longest URL 1,500 letters.
MOST_ITEMS = 1_000
_Item = TypeVar("_Item")
Items = Annotated[list[_Item], Meta(max_length=MOST_ITEMS)]
ByAddress = Annotated[dict[str, _Item], Meta(max_length=MOST_ITEMS)]
Tags = Annotated[list[str], Meta(max_length=32)]
Name = Annotated[str, Meta(max_length=2_000)]
LongText = Annotated[str, Meta(max_length=100_000)]


class Answer(msgspec.Struct, gc=False):
    """One answer to a lookup: an address or an alias, and the number of the address's network."""

    ipv4: Name | None = None
    ipv6: Name | None = None
    hostname: Name | None = None
    asn: int | None = None


class Operation(msgspec.Struct, gc=False):
    """A lookup, connect, handshake or request, from `t0` to `t` seconds after the start of the test."""

    failure: str | None = None
    t0: float | None = None
    t: float | None = None
    tags: Tags | None = None

    @property
    def depth_tag(self) -> str | None:
        """Such as `depth=1`, by which version 0.5 names the redirect hop."""
        for tag in self.tags or ():
            if tag.startswith("depth="):
                return tag
        return None


class Query(Operation, gc=False):
    """A lookup. With no `engine`, it is by the device's own resolver. `t0` and `t` are in seconds."""

    hostname: Name | None = None
    engine: str | None = None
    answers: Items[Answer] | None = None


class ConnectStatus(msgspec.Struct, gc=False):
    """How a connect ended."""

    success: bool | None = None
    failure: str | bool | None = None
    """The first ooniprobe writes false for none."""


class Connect(Operation, gc=False):
    """A TCP connect to one address, from `t0` to `t` seconds after the start of the test."""

    ip: Name | None = None
    port: int | None = None
    status: ConnectStatus | None = None

    def __post_init__(self) -> None:
        if (status := self.status) is not None and (status.failure or status.success is False):
            named = status.failure if isinstance(status.failure, str) else None
            self.failure = named or "connect_error"


class Handshake(Operation, gc=False):
    """A TLS handshake at `address` (`ip:port`). `peer_certificates` lists base64 DER, the server's first."""

    address: Name | None = None
    server_name: Name | None = None
    no_tls_verify: bool | None = None
    peer_certificates: Raw = _RAW


class NetworkEvent(msgspec.Struct, gc=False):
    operation: str | None = None
    failure: str | None = None
    t: float | None = None


class FetchRequest(msgspec.Struct, gc=False):
    """What was asked for."""

    url: LongText | None = None


class Response(msgspec.Struct, gc=False):
    """`headers` is an object. `body` is text, or `{"format": "base64", "data": …}`."""

    code: int | None = None
    body: Raw = _RAW
    body_is_truncated: bool | None = None
    headers: Raw = _RAW
    headers_list: Raw = _RAW


class Fetch(Operation, gc=False):
    """One HTTP request, with its response or its failure. Each redirect has its own, newest first."""

    address: Name | None = None
    request: FetchRequest | None = None
    response: Response | None = None


class ControlDns(msgspec.Struct, gc=False):
    """The control's lookup of the URL's host."""

    failure: str | None = None
    addrs: Items[Name] | None = None
    ips: Items[Name] | None = None


class ControlStatus(msgspec.Struct, gc=False):
    """Whether the control's connect or handshake at one `ip:port` worked."""

    status: bool | None = None
    failure: str | bool | None = None
    server_name: Name | None = None


class ControlFetch(msgspec.Struct, gc=False):
    """The page that the control got after all redirects. `body_length` is in bytes."""

    failure: str | None = None
    status_code: int | None = None
    body_length: int | None = None
    title: Raw = _RAW
    headers: Raw = _RAW


class AddressInfo(msgspec.Struct, gc=False):
    """The number of an address's network."""

    asn: int | None = None


class Control(msgspec.Struct, gc=False):
    """What a machine on an uncensored network found for the same URL."""

    dns: ControlDns | None = None
    tcp_connect: ByAddress[ControlStatus] | None = None
    tls_handshake: ByAddress[ControlStatus] | None = None
    http_request: ControlFetch | None = None
    ip_info: ByAddress[AddressInfo] | None = None
    rtt_ms: float | None = None
    """Not OONI's: a probe with a control of its own can report the control's round trip here."""


class NetworkKeys(msgspec.Struct, gc=False):
    """What the probe did, step by step."""

    queries: Items[Query] | None = None
    tcp_connect: Items[Connect] | None = None
    tls_handshakes: Items[Handshake] | None = None
    requests: Items[Fetch] | None = None
    network_events: Raw = _RAW
    dns_experiment_failure: str | None = None
    """Legacy probes leave `queries` empty when the lookup fails, and keep its error here alone."""


class Annotations(msgspec.Struct, gc=False):
    """The kind of device, which helps to tell probes apart."""

    platform: Any = None
    architecture: Any = None


class Measurement(msgspec.Struct, gc=False):
    """What every measurement has, whatever its test."""

    test_name: Name | None = None
    report_id: Name | None = None
    measurement_uid: Name | None = None
    input: LongText | list[str] | None = None
    measurement_start_time: Name | None = None
    probe_cc: Name | None = None
    probe_asn: Name | int | None = None
    probe_network_name: Name | None = None
    resolver_asn: Name | int | None = None
    test_runtime: float | None = None
    # These are only hashed, so a value of an odd type need not fail its row.
    test_start_time: Any = None
    probe_id: Any = None
    software_name: Any = None
    software_version: Any = None
    probe_ip: Any = None
    """Read only to keep it out of results."""
    annotations: Annotations | list[Any] | str | None = None
    model_version: Name | None = None
    """Not OONI's: it marks a line of blocksight's own results, which has most of the fields above."""

    def subject(self, domain: str | None) -> Subject:
        device, run = self._device(), self.test_start_time or self.report_id
        country, network, resolver, run_id, probe_key = _origin(
            self.probe_cc,
            self.probe_asn,
            self.resolver_asn,
            f"{self.test_name} {run}" if run else None,
            device,
            bool(self.probe_id),
        )
        return Subject(
            self.report_id,
            self.measurement_uid,
            self.input if isinstance(self.input, str) else None,
            self.measurement_start_time,
            country,
            network,
            domain,
            self.test_name,
            self.probe_network_name,
            resolver,
            run_id,
            probe_key,
        )

    def _device(self) -> str | None:
        """Without the `probe_id` of new probes there are only hints, which phones of one kind share."""
        if self.probe_id:
            return str(self.probe_id)
        if not self.software_name:
            return None
        notes = self.annotations if isinstance(self.annotations, Annotations) else Annotations()
        return f"{self.software_name} {self.software_version} {notes.platform} {notes.architecture}"

    @property
    def probe_network(self) -> int | None:
        return _network_number(self.probe_asn)


@lru_cache(maxsize=8)
def _origin(
    probe_cc: str | None,
    probe_asn: str | int | None,
    resolver_asn: str | int | None,
    run: str | None,
    device: str | None,
    has_probe_id: bool,
) -> tuple[str | None, ...]:
    """The country, network, resolver, run and probe of a result. Rows of one run come together."""
    country = probe_cc and country_code(probe_cc)
    network, resolver = _network_name(probe_asn), _network_name(resolver_asn)
    run_id = _digest(f"{country} {network} {run} {device}") if run else None
    probe_key = device and _digest(device if has_probe_id else f"{country} {network} {resolver} {device}")
    return country, network, resolver, run_id, probe_key


def _digest(text: str) -> str:
    """Its letter keeps a spreadsheet from reading it as a number."""
    return "x" + hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


@lru_cache(maxsize=256)
def _network_number(asn: str | int | None) -> int | None:
    digits = str(asn).removeprefix("AS")
    return int(digits) if digits.isdecimal() and len(digits) <= 10 else None


def _network_name(asn: str | int | None) -> str | None:
    return f"AS{asn}" if isinstance(asn, int) else asn


class UnreadableError(InvalidInputError):
    def __init__(self, cause: str, measurement: Measurement | None = None, other_test: bool = False) -> None:
        super().__init__(cause)
        self.measurement = measurement
        """As much as could be read, which still says which row this is."""
        self.other_test = other_test
