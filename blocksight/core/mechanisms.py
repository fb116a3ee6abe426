"""The ways in which a network keeps a probe from a site or an app, each written `layer.how`."""

from enum import Enum, StrEnum, auto
from typing import Self


class Symptom(Enum):
    """What the probe met. It decides which innocent causes could look the same."""

    SILENCE = auto()
    """No answer, or a bare error. Dead links and overloaded servers cause this too."""
    REFUSAL = auto()
    """Something turned the probe away. A broken router or resolver can do that to every site."""
    FORGERY = auto()
    """A false address, certificate or page, which a failing connection cannot produce."""


_SILENCE, _REFUSAL, _FORGERY = Symptom.SILENCE, Symptom.REFUSAL, Symptom.FORGERY
_ASKED = "Asked for the site's address, the network"
_SET_UP = "while encryption was set up, when the site's name is visible."


class Mechanism(StrEnum):
    """A member is its name as results spell it, and knows its `layer`, `symptom` and `meaning`."""

    DNS_NXDOMAIN = "dns.nxdomain", _REFUSAL, f"{_ASKED} said that there is no such name."
    DNS_FAILURE = "dns.failure", _SILENCE, f"{_ASKED} answered with an error."
    DNS_TIMEOUT = "dns.timeout", _SILENCE, f"{_ASKED} never answered."
    DNS_BOGON = "dns.bogon", _FORGERY, f"{_ASKED} gave a private one that leads nowhere outside."
    DNS_SINKHOLE = "dns.sinkhole", _FORGERY, f"{_ASKED} gave one known to be used for blocking."
    DNS_FORGED = "dns.forged", _FORGERY, f"{_ASKED} gave a false one."
    TCP_REFUSED = "tcp.refused", _REFUSAL, "The connection to the site's address was refused."
    TCP_RESET = "tcp.reset", _REFUSAL, "The connection to the site's address was cut as it opened."
    TCP_TIMEOUT = "tcp.timeout", _SILENCE, "Attempts to connect to the site's address got no answer."
    TCP_UNREACHABLE = (
        "tcp.unreachable",
        _SILENCE,
        "The network said that it has no route to the site's address.",
    )
    TCP_FAILURE = "tcp.failure", _SILENCE, "The connection to the site's address failed."
    TLS_RESET = "tls.reset", _REFUSAL, f"The connection was cut {_SET_UP}"
    TLS_CLOSED = "tls.closed", _REFUSAL, f"The connection was closed {_SET_UP}"
    TLS_TIMEOUT = "tls.timeout", _SILENCE, f"The connection went silent {_SET_UP}"
    TLS_CERTIFICATE = (
        "tls.certificate",
        _FORGERY,
        "What answered could not prove that it was the site: its certificate was not valid.",
    )
    TLS_FAILURE = "tls.failure", _SILENCE, "The connection failed while encryption was set up."
    HTTP_RESET = "http.reset", _REFUSAL, "The connection was cut after the page was asked for."
    HTTP_CLOSED = "http.closed", _REFUSAL, "The connection was closed before the page arrived."
    HTTP_TIMEOUT = "http.timeout", _SILENCE, "The page was asked for, but no answer came."
    HTTP_THROTTLING = "http.throttling", _SILENCE, "The page began to arrive, then slowed to a halt."
    HTTP_BLOCKPAGE = (
        "http.blockpage",
        _FORGERY,
        "Another page, such as a notice of blocking, came in place of the site.",
    )
    HTTP_FAILURE = "http.failure", _SILENCE, "The connection opened, but the page did not arrive."

    layer: str
    symptom: Symptom
    meaning: str
    """One sentence, for a reader who is no engineer."""

    def __new__(cls, name: str, symptom: Symptom, meaning: str) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.layer, member.symptom, member.meaning = name.partition(".")[0], symptom, meaning
        return member

    @property
    def is_forgery(self) -> bool:
        return self.symptom is _FORGERY

    @property
    def is_silence(self) -> bool:
        return self.symptom is _SILENCE

    @staticmethod
    def named(name: str | None) -> "Mechanism | None":
        """None for any other text: stored results can hold a label's mechanism, or a later version's."""
        return _BY_NAME.get(name or "")

    @staticmethod
    def at(layer: str, how: str) -> "Mechanism":
        """A failure with no name of its own at that layer is the layer's `failure`."""
        return _BY_NAME.get(f"{layer}.{how}") or _BY_NAME[f"{layer}.failure"]


_BY_NAME = {mechanism.value: mechanism for mechanism in Mechanism}
