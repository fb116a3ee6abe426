"""The rules for a website's lookups, connections and redirects."""

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.rules import Decider, Rule

DNS_NXDOMAIN = Rule(
    "dns.nxdomain",
    "blocked",
    "The resolver denied a name that a witness resolved.",
    mechanism=Mechanism.DNS_NXDOMAIN,
    decider=Decider.EITHER,
    probability=0.95,
)
DNS_BOGON = Rule(
    "dns.bogon",
    "blocked",
    "The resolver gave a private address that the site does not publish.",
    mechanism=Mechanism.DNS_BOGON,
    decider=Decider.EITHER,
    probability=0.95,
)
DNS_SINKHOLE = Rule(
    "dns.sinkhole",
    "blocked",
    "The resolver gave a fingerprinted address.",
    mechanism=Mechanism.DNS_SINKHOLE,
    probability=0.95,
)
DNS_FORGED = Rule(
    "dns.forged",
    "blocked",
    "The resolver gave a public address that is not the site's.",
    mechanism=Mechanism.DNS_FORGED,
    decider=Decider.EITHER,
    probability=0.95,
)
TLS_CERTIFICATE = Rule(
    "tls.certificate",
    "blocked",
    "The certificate is not the site's.",
    mechanism=Mechanism.TLS_CERTIFICATE,
    decider=Decider.EITHER,
    probability=0.95,
)
HTTP_THROTTLING = Rule(
    "http.throttling",
    "blocked",
    "The response began and then stalled.",
    mechanism=Mechanism.HTTP_THROTTLING,
    decider=Decider.MODEL,
)
TCP_TIMEOUT = Rule(
    "tcp.timeout",
    "blocked",
    "That step timed out, and worked for a witness.",
    mechanism=Mechanism.TCP_TIMEOUT,
    decider=Decider.MODEL,
)
TLS_TIMEOUT = Rule(
    "tls.timeout",
    "blocked",
    "That step timed out, and worked for a witness.",
    mechanism=Mechanism.TLS_TIMEOUT,
    decider=Decider.MODEL,
)
HTTP_TIMEOUT = Rule(
    "http.timeout",
    "blocked",
    "That step timed out, and worked for a witness.",
    mechanism=Mechanism.HTTP_TIMEOUT,
    decider=Decider.MODEL,
)
TCP_FAILURE = Rule(
    "tcp.failure",
    "blocked",
    "That step failed otherwise, as by a reset, and worked for a witness.",
    decider=Decider.MODEL,
)
TLS_FAILURE = Rule(
    "tls.failure",
    "blocked",
    "That step failed otherwise, as by a reset, and worked for a witness.",
    decider=Decider.MODEL,
)
HTTP_FAILURE = Rule(
    "http.failure",
    "blocked",
    "That step failed otherwise, as by a reset, and worked for a witness.",
    decider=Decider.MODEL,
)
REDIRECT_FINGERPRINT = Rule(
    "redirect.fingerprint",
    "blocked",
    "A cleartext redirect matches a fingerprint.",
    mechanism=Mechanism.HTTP_BLOCKPAGE,
    probability=0.9,
)
REDIRECT_INJECTED = Rule(
    "redirect.injected",
    "blocked",
    "A cleartext redirect, unlike the site's answers, led off the site to a failure.",
    mechanism=Mechanism.HTTP_BLOCKPAGE,
    probability=0.9,
)
REDIRECT_BROKEN = Rule("redirect.broken", "ok", "A redirect loops or has no valid target.", probability=0.01)
SITE_DOWN = Rule("site.down", "down", "The probe and the control failed alike.", probability=0.02)
SITE_SERVER_ERROR = Rule(
    "site.server_error",
    "down",
    "The probe got a server's error, and the control did no better.",
    probability=0.02,
)
DNS_FAILURE = Rule(
    "dns.failure",
    "unknown",
    "The resolver failed on a name that a witness resolved.",
    mechanism=Mechanism.DNS_FAILURE,
    decider=Decider.MODEL,
)
DNS_TIMEOUT = Rule(
    "dns.timeout",
    "unknown",
    "The resolver failed on a name that a witness resolved.",
    mechanism=Mechanism.DNS_TIMEOUT,
    decider=Decider.MODEL,
)
CONTROL_MISSING = Rule(
    "control.missing", "unknown", "The probe failed, and there is no control.", decider=Decider.MODEL
)
CONTROL_FAILED = Rule(
    "control.failed", "unknown", "Both failed, but perhaps at different steps.", decider=Decider.MODEL
)
SITE_DECLINED = Rule(
    "site.declined", "unknown", "The server itself declined, as with a TLS alert.", probability=0.05
)
SITE_BROKEN_SERVER = Rule(
    "site.broken_server",
    "unknown",
    "The probe's addresses are the site's, and fail for the control too.",
    probability=0.05,
)
DNS_CONFIRMED = Rule(
    "dns.confirmed", "unknown", "Another resolver gives the same denial or private address.", probability=0.05
)
DNS_UNWITNESSED = Rule(
    "dns.unwitnessed", "unknown", "Only the probe's resolver knows the name.", probability=0.05
)
DNS_LOCAL_PAGE = Rule(
    "dns.local_page", "unknown", "A private address served what may be a router's page.", probability=0.05
)
PROBE_CLOCK = Rule(
    "probe.clock", "unknown", "The certificate is out of date by the probe's clock.", probability=0.05
)
PROBE_OFFLINE = Rule("probe.offline", "unknown", "The device had no route out.", probability=0.05)
PROBE_NO_IPV6 = Rule(
    "probe.no_ipv6", "unknown", "The site has only IPv6, which the device may lack.", probability=0.05
)
PROBE_SUSPENDED = Rule(
    "probe.suspended", "unknown", "The test took over ten minutes, so the device slept.", probability=0.05
)
PROBE_ERROR = Rule(
    "probe.error", "unknown", "The probe raised its own error, or an unknown one.", probability=0.05
)
PROBE_INCOMPLETE = Rule(
    "probe.incomplete", "unknown", "The record ends before the request does.", probability=0.05
)
