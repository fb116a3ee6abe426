"""The rules for a website's lookups, connections and redirects."""

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.rules import Decider, Rule

DNS_NXDOMAIN = Rule(
    id="dns.nxdomain",
    verdict="blocked",
    mechanism=Mechanism.DNS_NXDOMAIN,
    decider=Decider.EITHER,
    probability=0.95,
    sentence="The resolver denied a name that a witness resolved.",
)
DNS_BOGON = Rule(
    id="dns.bogon",
    verdict="blocked",
    mechanism=Mechanism.DNS_BOGON,
    decider=Decider.EITHER,
    probability=0.95,
    sentence="The resolver gave a private address that the site does not publish.",
)
DNS_SINKHOLE = Rule(
    id="dns.sinkhole",
    verdict="blocked",
    mechanism=Mechanism.DNS_SINKHOLE,
    probability=0.95,
    sentence="The resolver gave a fingerprinted address.",
)
DNS_FORGED = Rule(
    id="dns.forged",
    verdict="blocked",
    mechanism=Mechanism.DNS_FORGED,
    decider=Decider.EITHER,
    probability=0.95,
    sentence="The resolver gave a public address that is not the site's.",
)
TLS_CERTIFICATE = Rule(
    id="tls.certificate",
    verdict="blocked",
    mechanism=Mechanism.TLS_CERTIFICATE,
    decider=Decider.EITHER,
    probability=0.95,
    sentence="The certificate is not the site's.",
)
HTTP_THROTTLING = Rule(
    id="http.throttling",
    verdict="blocked",
    mechanism=Mechanism.HTTP_THROTTLING,
    decider=Decider.MODEL,
    sentence="The response began and then stalled.",
)
TCP_TIMEOUT = Rule(
    id="tcp.timeout",
    verdict="blocked",
    mechanism=Mechanism.TCP_TIMEOUT,
    decider=Decider.MODEL,
    sentence="That step timed out, and worked for a witness.",
)
TLS_TIMEOUT = Rule(
    id="tls.timeout",
    verdict="blocked",
    mechanism=Mechanism.TLS_TIMEOUT,
    decider=Decider.MODEL,
    sentence="That step timed out, and worked for a witness.",
)
HTTP_TIMEOUT = Rule(
    id="http.timeout",
    verdict="blocked",
    mechanism=Mechanism.HTTP_TIMEOUT,
    decider=Decider.MODEL,
    sentence="That step timed out, and worked for a witness.",
)
TCP_FAILURE = Rule(
    id="tcp.failure",
    verdict="blocked",
    decider=Decider.MODEL,
    sentence="That step failed otherwise, as by a reset, and worked for a witness.",
)
TLS_FAILURE = Rule(
    id="tls.failure",
    verdict="blocked",
    decider=Decider.MODEL,
    sentence="That step failed otherwise, as by a reset, and worked for a witness.",
)
HTTP_FAILURE = Rule(
    id="http.failure",
    verdict="blocked",
    decider=Decider.MODEL,
    sentence="That step failed otherwise, as by a reset, and worked for a witness.",
)
REDIRECT_FINGERPRINT = Rule(
    id="redirect.fingerprint",
    verdict="blocked",
    mechanism=Mechanism.HTTP_BLOCKPAGE,
    probability=0.9,
    sentence="A cleartext redirect matches a fingerprint.",
)
REDIRECT_INJECTED = Rule(
    id="redirect.injected",
    verdict="blocked",
    mechanism=Mechanism.HTTP_BLOCKPAGE,
    probability=0.9,
    sentence="A cleartext redirect, unlike the site's answers, led off the site to a failure.",
)
REDIRECT_BROKEN = Rule(
    id="redirect.broken",
    verdict="ok",
    probability=0.01,
    sentence="A redirect loops or has no valid target.",
)
SITE_DOWN = Rule(
    id="site.down",
    verdict="down",
    probability=0.02,
    sentence="The probe and the control failed alike.",
)
SITE_SERVER_ERROR = Rule(
    id="site.server_error",
    verdict="down",
    probability=0.02,
    sentence="The probe got a server's error, and the control did no better.",
)
DNS_FAILURE = Rule(
    id="dns.failure",
    verdict="unknown",
    mechanism=Mechanism.DNS_FAILURE,
    decider=Decider.MODEL,
    sentence="The resolver failed on a name that a witness resolved.",
)
DNS_TIMEOUT = Rule(
    id="dns.timeout",
    verdict="unknown",
    mechanism=Mechanism.DNS_TIMEOUT,
    decider=Decider.MODEL,
    sentence="The resolver failed on a name that a witness resolved.",
)
CONTROL_MISSING = Rule(
    id="control.missing",
    verdict="unknown",
    decider=Decider.MODEL,
    sentence="The probe failed, and there is no control.",
)
CONTROL_FAILED = Rule(
    id="control.failed",
    verdict="unknown",
    decider=Decider.MODEL,
    sentence="Both failed, but perhaps at different steps.",
)
SITE_DECLINED = Rule(
    id="site.declined",
    verdict="unknown",
    probability=0.05,
    sentence="The server itself declined, as with a TLS alert.",
)
SITE_BROKEN_SERVER = Rule(
    id="site.broken_server",
    verdict="unknown",
    probability=0.05,
    sentence="The probe's addresses are the site's, and fail for the control too.",
)
DNS_CONFIRMED = Rule(
    id="dns.confirmed",
    verdict="unknown",
    probability=0.05,
    sentence="Another resolver gives the same denial or private address.",
)
DNS_UNWITNESSED = Rule(
    id="dns.unwitnessed",
    verdict="unknown",
    probability=0.05,
    sentence="Only the probe's resolver knows the name.",
)
DNS_LOCAL_PAGE = Rule(
    id="dns.local_page",
    verdict="unknown",
    probability=0.05,
    sentence="A private address served what may be a router's page.",
)
PROBE_CLOCK = Rule(
    id="probe.clock",
    verdict="unknown",
    probability=0.05,
    sentence="The certificate is out of date by the probe's clock.",
)
PROBE_OFFLINE = Rule(
    id="probe.offline",
    verdict="unknown",
    probability=0.05,
    sentence="The device had no route out.",
)
PROBE_NO_IPV6 = Rule(
    id="probe.no_ipv6",
    verdict="unknown",
    probability=0.05,
    sentence="The site has only IPv6, which the device may lack.",
)
PROBE_SUSPENDED = Rule(
    id="probe.suspended",
    verdict="unknown",
    probability=0.05,
    sentence="The test took over ten minutes, so the device slept.",
)
PROBE_ERROR = Rule(
    id="probe.error",
    verdict="unknown",
    probability=0.05,
    sentence="The probe raised its own error, or an unknown one.",
)
PROBE_INCOMPLETE = Rule(
    id="probe.incomplete",
    verdict="unknown",
    probability=0.05,
    sentence="The record ends before the request does.",
)
