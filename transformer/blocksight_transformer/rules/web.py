"""The rules for a website's lookups, connections and redirects."""

from functools import partial

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.rules import Decider, Rule


def _block(mechanism: Mechanism, sentence: str, decider: Decider = Decider.MODEL) -> Rule:
    """A rule that is named after its mechanism."""
    probability = None if decider is Decider.MODEL else 0.95
    return Rule(mechanism.value, "blocked", sentence, mechanism, decider, probability)


def _look_alike(name: str, sentence: str) -> Rule:
    """A likely innocent cause, which the features do not show."""
    return Rule(name, "unknown", sentence, probability=0.05)


_by_model = partial(Rule, decider=Decider.MODEL)
_injected = partial(Rule, mechanism=Mechanism.HTTP_BLOCKPAGE, probability=0.9)
_TIMED_OUT = "That step timed out, and worked for a witness."
_FAILED = "That step failed otherwise, as by a reset, and worked for a witness."
_RESOLVER_FAILED = "The resolver failed on a name that a witness resolved."

DNS_NXDOMAIN = _block(
    Mechanism.DNS_NXDOMAIN, "The resolver denied a name that a witness resolved.", Decider.EITHER
)
DNS_BOGON = _block(
    Mechanism.DNS_BOGON, "The resolver gave a private address that the site does not publish.", Decider.EITHER
)
DNS_SINKHOLE = _block(Mechanism.DNS_SINKHOLE, "The resolver gave a fingerprinted address.", Decider.RULE)
DNS_FORGED = _block(
    Mechanism.DNS_FORGED, "The resolver gave a public address that is not the site's.", Decider.EITHER
)
TLS_CERTIFICATE = _block(Mechanism.TLS_CERTIFICATE, "The certificate is not the site's.", Decider.EITHER)
HTTP_THROTTLING = _block(Mechanism.HTTP_THROTTLING, "The response began and then stalled.")
TCP_TIMEOUT = _block(Mechanism.TCP_TIMEOUT, _TIMED_OUT)
TLS_TIMEOUT = _block(Mechanism.TLS_TIMEOUT, _TIMED_OUT)
HTTP_TIMEOUT = _block(Mechanism.HTTP_TIMEOUT, _TIMED_OUT)
TCP_FAILURE = _by_model("tcp.failure", "blocked", _FAILED)
TLS_FAILURE = _by_model("tls.failure", "blocked", _FAILED)
HTTP_FAILURE = _by_model("http.failure", "blocked", _FAILED)
REDIRECT_FINGERPRINT = _injected(
    "redirect.fingerprint", "blocked", "A cleartext redirect matches a fingerprint."
)
REDIRECT_INJECTED = _injected(
    "redirect.injected",
    "blocked",
    "A cleartext redirect, unlike the site's answers, led off the site to a failure.",
)

REDIRECT_BROKEN = Rule("redirect.broken", "ok", "A redirect loops or has no valid target.", probability=0.01)
SITE_DOWN = Rule("site.down", "down", "The probe and the control failed alike.", probability=0.02)
SITE_SERVER_ERROR = Rule(
    "site.server_error",
    "down",
    "The probe got a server's error, and the control did no better.",
    probability=0.02,
)

# One row cannot settle these. With history, the model can call them blocked.
DNS_FAILURE = _by_model("dns.failure", "unknown", _RESOLVER_FAILED, Mechanism.DNS_FAILURE)
DNS_TIMEOUT = _by_model("dns.timeout", "unknown", _RESOLVER_FAILED, Mechanism.DNS_TIMEOUT)
CONTROL_MISSING = _by_model("control.missing", "unknown", "The probe failed, and there is no control.")
CONTROL_FAILED = _by_model("control.failed", "unknown", "Both failed, but perhaps at different steps.")

SITE_DECLINED = _look_alike("site.declined", "The server itself declined, as with a TLS alert.")
SITE_BROKEN_SERVER = _look_alike(
    "site.broken_server", "The probe's addresses are the site's, and fail for the control too."
)
DNS_CONFIRMED = _look_alike("dns.confirmed", "Another resolver gives the same denial or private address.")
DNS_UNWITNESSED = _look_alike("dns.unwitnessed", "Only the probe's resolver knows the name.")
DNS_LOCAL_PAGE = _look_alike("dns.local_page", "A private address served what may be a router's page.")
PROBE_CLOCK = _look_alike("probe.clock", "The certificate is out of date by the probe's clock.")
PROBE_OFFLINE = _look_alike("probe.offline", "The device had no route out.")
PROBE_NO_IPV6 = _look_alike("probe.no_ipv6", "The site has only IPv6, which the device may lack.")
PROBE_SUSPENDED = _look_alike("probe.suspended", "The test took over ten minutes, so the device slept.")
PROBE_ERROR = _look_alike("probe.error", "The probe raised its own error, or an unknown one.")
PROBE_INCOMPLETE = _look_alike("probe.incomplete", "The record ends before the request does.")
