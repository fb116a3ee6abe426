"""URLs, host names and addresses."""

import ipaddress
import re
import unicodedata
from functools import cache, lru_cache
from urllib.parse import urljoin, urlsplit

import msgspec
from publicsuffixlist import PublicSuffixList

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_LONGEST_HOST, _LONGEST_LABEL = 253, 63
# Nearly every URL has this form, and urlsplit would cost more than judging the rest of its hop.
_PLAIN_URL = re.compile(r"http(s?)://([a-z0-9.-]{1,253}+)(?<![.-])(?:/|\Z)")
# Reserved ranges that stand in for public addresses: in examples and masked data, and, the last, in VPN
# clients that relay the connection.
_STAND_INS = [
    ipaddress.ip_network(network)
    for network in ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "198.18.0.0/15")
]
_ADDRESS_IN_A_NAME = re.compile(r"(?<!\d)\d{1,3}(?:[._-]\d{1,3}){3}(?!\d)|[\da-f]{4}(?:-[\da-f]{0,4}){4,7}")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Url(msgspec.Struct, frozen=True, gc=False):
    text: str
    secure: bool
    host: str
    port: int


def parse_url(text: str, base: Url | None = None) -> Url | None:
    """The URL, or None if a browser could not fetch it."""
    if plain := _PLAIN_URL.match(text):
        return Url(text, True, plain[2], 443) if plain[1] else Url(text, False, plain[2], 80)
    try:
        if base is not None and "://" not in text[:8]:
            text = urljoin(base.text, text)
        parts = urlsplit(text)
        host, port = normal_host(parts.hostname), parts.port
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not host or len(host) > _LONGEST_HOST:
        return None
    secure = parts.scheme == "https"
    return Url(text, secure, host, port or (443 if secure else 80))


def normal_host(name: str | None) -> str:
    host = (name or "").lower().rstrip(".")
    if host.isascii() or len(host) > _LONGEST_HOST or max(map(len, host.split("."))) > _LONGEST_LABEL:
        return host
    try:
        return host.encode("idna").decode()
    except UnicodeError:
        return host


def fold_name(name: str) -> str:
    """A name as `spellings` gives it, without the milliseconds that `normal_host` can take."""
    return (name.lower() if name.isascii() else unicodedata.normalize("NFKC", name.casefold())).rstrip(".")


def spellings(host: str) -> tuple[str, ...]:
    """A normal host, and its Unicode form if it has one: probes record either."""
    return (host, _unicode_form(host)) if "xn--" in host else (host,)


@lru_cache(maxsize=256)
def _unicode_form(host: str) -> str:
    try:
        return host.encode().decode("idna")
    except UnicodeError:
        return host


def address_of(endpoint: str) -> str:
    """`1.2.3.4` of `1.2.3.4:80`, and `::1` of `[::1]:80`."""
    return endpoint.rpartition(":")[0].strip("[]")


def is_address(text: str) -> bool:
    # The cheap test first: nearly every call is for a host name.
    return (text[-1:].isdigit() or ":" in text) and len(text) < 46 and _parse_address(text) is not None


def is_private(text: str) -> bool:
    return len(text) < 46 and _is_private(text)


def is_loopback(text: str) -> bool:
    """Whether the address leads to the device itself, as 0.0.0.0 does too."""
    address = _parse_address(text[:46])
    return address is not None and (address.is_loopback or address.is_unspecified)


@lru_cache(maxsize=4096)
def _parse_address(text: str) -> Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return ipaddress.IPv4Address(address.packed[-4:])
    return address


@lru_cache(maxsize=4096)
def _is_private(text: str) -> bool:
    address = _parse_address(text)
    if address is None or (address.is_global and not address.is_multicast):
        return False
    return not any(address in network for network in _STAND_INS)


def plain_address(text: str) -> str:
    """The IPv4 address that a translated IPv6 one stands for. Any other text comes back as it is."""
    address = _parse_address(text[:46]) if ":" in text else None
    return str(address) if isinstance(address, ipaddress.IPv4Address) else text


def neighbourhood(text: str) -> bytes | None:
    """The /24 or /48: what stands in for the network where a record has no AS numbers."""
    address = _parse_address(text[:46])
    return None if address is None else address.packed[: 3 if address.version == 4 else 6]


def same_site(one: str, other: str) -> bool:
    """Whether two hosts share their registered name, under any suffix: `a.example.com`, `example.co.uk`."""
    if one.removeprefix("www.") == other.removeprefix("www."):
        return True
    return not is_address(one) and not is_address(other) and _registered_name(one) == _registered_name(other)


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(only_icann=True)


def registered_domain(host: str) -> str:
    """`example.co.uk` of `www.example.co.uk`. An address stands for itself."""
    return host if is_address(host) else _suffixes().privatesuffix(host) or host


@lru_cache(maxsize=4096)
def _registered_name(host: str) -> str:
    return registered_domain(host).partition(".")[0]


@lru_cache(maxsize=4096)
def host_name(host: str) -> str:
    """The host as a result may name it. An address may be the volunteer's own, and providers spell theirs
    into names, as in `93-1-2-3.dsl.isp.example`."""
    return "a bare address" if is_address(host) else _ADDRESS_IN_A_NAME.sub("*", host)
