"""The certificate that a server showed in a handshake."""

import base64
import re
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from blocksight.core.hosts import fold_name, spellings
from blocksight_transformer.measurement import Handshake, Items, LongText, Operation

_LONGEST_ISSUER = 100
# Routers and filters sign with their own address, serial number or owner's mailbox, or with a URL.
_PERSONAL = re.compile(
    r"\S*@\S*|[?=]\S*|(?<=\w)/\S+|\d{1,3}(?:[._-]\d{1,3}){3}|[\da-f]{0,4}(?:[:-][\da-f]{0,4}){3,}"
    r"|[\da-f]*::[\da-f:]*|(?<![a-z\d])(?=(?:[a-z]*\d){5})[a-z\d]+",
    re.IGNORECASE,
)


class _Encoded(msgspec.Struct):
    data: LongText


_decode_chain = msgspec.json.Decoder(Items[_Encoded | LongText] | None).decode


class Certificate(NamedTuple):
    issuer: str
    """Its organisation and common name, less whatever could identify a volunteer. It may be empty."""
    names: tuple[str, ...]
    """The hosts and addresses that it is for, in lower case. One may begin with `*.`."""
    not_before: datetime
    not_after: datetime
    self_signed: bool

    def is_for(self, host: str) -> bool:
        return any(
            name in self.names or f"*.{name.partition('.')[2]}" in self.names for name in spellings(host)
        )


def certificate_of(entry: Operation | None) -> Certificate | None:
    """The server's own certificate, if the entry is a handshake that recorded one that can be read."""
    chain = chain_of(entry)
    return _read(chain[0]) if chain else None


def chain_of(entry: Operation | None) -> list[bytes]:
    """Each certificate that was shown, as DER, the server's own first."""
    if not isinstance(entry, Handshake):
        return []
    try:
        shown = _decode_chain(entry.peer_certificates) or []
        return [base64.b64decode((each if isinstance(each, str) else each.data) + "==") for each in shown]
    except (ValueError, RecursionError):
        return []


@lru_cache(maxsize=64)
def _read(der: bytes) -> Certificate | None:
    # Few rows need it, and it takes a while to import.
    from cryptography import x509

    def values(name: x509.Name, *kinds: x509.ObjectIdentifier) -> list[str]:
        return [str(each.value) for kind in kinds for each in name.get_attributes_for_oid(kind)]

    try:
        parsed = x509.load_der_x509_certificate(der)
        issuer = values(parsed.issuer, x509.NameOID.ORGANIZATION_NAME, x509.NameOID.COMMON_NAME)
        names = [
            str(name.value)
            for extension in parsed.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for name in extension.value
        ] or values(parsed.subject, x509.NameOID.COMMON_NAME)
        return Certificate(
            _without_personal_parts(issuer),
            tuple(map(fold_name, names)),
            parsed.not_valid_before_utc,
            parsed.not_valid_after_utc,
            self_signed=parsed.issuer == parsed.subject,
        )
    except Exception:  # The library's errors for a malformed certificate share no narrower base.
        return None


def _without_personal_parts(parts: list[str]) -> str:
    cleaned = (_PERSONAL.sub("…", " ".join(part[: 2 * _LONGEST_ISSUER].split())) for part in parts)
    return "".join(filter(str.isprintable, ", ".join(dict.fromkeys(cleaned))))[:_LONGEST_ISSUER]
