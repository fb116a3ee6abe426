"""Probes' failure strings, reduced to the few kinds that matter.

The names are those of probe-cli (internal/netxlite), Measurement Kit (the error lists of dns, net and http)
and the first ooniprobe (ooni/errors.py). Other people's probes pass on the words of the operating system, Go,
Python or curl. A failure that is in no list here counts as the probe's own.
"""

import re
from enum import Enum
from functools import lru_cache


class FailureKind(Enum):
    """Each kind has the `how` of its mechanism, and words that carry none of the probe's own text."""

    DENIED = "nxdomain", "said that the name has no address"
    LOOKUP_FAILED = "failure", "failed"
    BOGON = "bogon", "gave a private or loopback address"
    REFUSED = "refused", "was refused"
    UNREACHABLE = "unreachable", "found the host unreachable"
    CONNECT_FAILED = "failure", "failed to connect"
    TIMEOUT = "timeout", "timed out"
    RESET = "reset", "was reset"
    CLOSED = "closed", "was closed without an answer"
    BAD_CERTIFICATE = "certificate", "met a certificate that is not valid for the site"
    STALE_CERTIFICATE = "certificate", "met a certificate that seemed out of date"
    HANDSHAKE_FAILED = "failure", "was broken off"
    DECLINED = "declined", "was declined by the server itself"
    BAD_REDIRECT = "redirect", "got a redirect that cannot be followed"
    OFFLINE = "offline", "found no route out of the probe's own network"
    NO_IPV6 = "ipv6", "failed, as it must without IPv6: the site has no other address"
    SUSPENDED = "suspended", "failed in a test so long that the probe must have been suspended"
    PROBE_ERROR = "error", "ended in an error that may be the probe's own"

    def __init__(self, how: str, words: str) -> None:
        self.how = how
        self.words = words


CERTIFICATE_FAILURES = (FailureKind.BAD_CERTIFICATE, FailureKind.STALE_CERTIFICATE)
PROBES_OWN = (FailureKind.OFFLINE, FailureKind.NO_IPV6, FailureKind.SUSPENDED, FailureKind.PROBE_ERROR)

# OONI's names, then whole messages.
_CAUSES = {
    FailureKind.DENIED: (
        "dns_nxdomain_error",
        "dns_name_error",
        "dns_no_answer",
        "android_dns_cache_no_data",
        "dns_host_or_service_not_provided_or_not_known",
        "no such host",
        "no such host is known",
        "no answer from dns server",
        "no address associated with hostname",
        "name or service not known",
        "name does not resolve",
        "nodename nor servname provided, or not known",
        "hostname nor servname provided, or not known",
        "the requested name is valid, but no data of the requested type was found",
        "getaddrinfo failed",
    ),
    FailureKind.LOOKUP_FAILED: (
        "dns_lookup_error",
        "dns_name_failure",
        "dns_non_recoverable_failure",
        "dns_refused_error",
        "dns_reply_with_wrong_query_id",
        "dns_resolver_error",
        "dns_server_failure",
        "dns_server_misbehaving",
        "dns_servfail_error",
        "dns_temporary_failure",
        "dns_unknown_error",
        "address_family_not_supported_error",  # The first ooniprobe's name for any error of getaddrinfo.
        "server misbehaving",
        "temporary failure in name resolution",
        "non-recoverable failure in name resolution",
    ),
    FailureKind.BOGON: ("dns_bogon_error",),
    FailureKind.REFUSED: (
        "connection_refused",
        "connection_refused_error",
        "connection refused",
        "no connection could be made because the target machine actively refused it",
    ),
    FailureKind.UNREACHABLE: (
        "host_unreachable",
        "no route to host",
        "host is unreachable",
        "host is down",
        "a socket operation was attempted to an unreachable host",
    ),
    FailureKind.CONNECT_FAILED: (
        "connect_error",
        "couldn't connect to server",
        "could not connect to server",
    ),
    FailureKind.TIMEOUT: (
        "generic_timeout_error",
        "deferred_timeout_error",
        "task_timed_out",
        "tcp_timed_out_error",
        "timed_out",
        "timed out",
        "timeout was reached",
        "i/o timeout",
        "connection timed out",
        "operation timed out",
        "context deadline exceeded",
        "tls handshake timeout",
        "timeout awaiting response headers",
        "tunnel establishment timeout",
        "user timeout caused connection failure",
        "a connection attempt failed because the connected party did not properly respond after a period "
        "of time, or established connection failed because connected host has failed to respond",
    ),
    FailureKind.RESET: (
        "connection_reset",
        "connection reset",
        "connection was reset",
        "connection reset by peer",
        "an existing connection was forcibly closed by the remote host",
    ),
    FailureKind.CLOSED: (
        "eof_error",
        "broken_pipe",
        "connection_done",
        "connection_lost_error",
        "response_never_received",
        "eof",
        "unexpected eof",
        "broken pipe",
        "remote end closed connection without response",
        "eof occurred in violation of protocol",
        "unexpected eof while reading",
        "tls/ssl connection has been closed (eof)",
        "ssl_error_syscall",
        "empty reply from server",
        "server returned nothing (no headers, no data)",
    ),
    FailureKind.BAD_CERTIFICATE: (
        "ssl_invalid_hostname",
        "ssl_unknown_authority",
        "certificate verify failed",
        "self-signed certificate",
        "self signed certificate",
        "self-signed certificate in certificate chain",
        "self signed certificate in certificate chain",
        "unable to get local issuer certificate",
    ),
    FailureKind.STALE_CERTIFICATE: (
        "ssl_invalid_certificate",
        "certificate has expired",
        "certificate is not yet valid",
    ),
    # But for the first, something that does not speak TLS answered, as a box that injects a page does.
    FailureKind.HANDSHAKE_FAILED: (
        "ssl_failed_handshake",
        "first record does not look like a tls handshake",
        "server gave http response to https client",
        "unknown protocol",
        "wrong version number",
        "record layer failure",
        "ssl connect error",
    ),
    FailureKind.BAD_REDIRECT: (
        "http_empty_location_header",
        "http_invalid_redirect_location_host",
        "http_invalid_redirect_url",
        "http_too_many_redirects",
    ),
    FailureKind.OFFLINE: (
        "address_family_not_supported",
        "address_not_available",
        "network_down",
        "network_unreachable",
        "network is down",
        "network is unreachable",
        "a socket operation was attempted to an unreachable network",
    ),
}
# Names from errno, getaddrinfo and Winsock; Python's exceptions; curl's error codes, by name and number.
_SYMBOLS = {
    # Like Android, curl has one error for a denied name and a failed lookup.
    FailureKind.DENIED: "EAI_NONAME EAI_NODATA ENOTFOUND WSAHOST_NOT_FOUND WSANO_DATA "
    "CURLE_COULDNT_RESOLVE_HOST (6)",
    FailureKind.LOOKUP_FAILED: "EAI_AGAIN EAI_FAIL WSATRY_AGAIN WSANO_RECOVERY gaierror",
    FailureKind.REFUSED: "ECONNREFUSED WSAECONNREFUSED ConnectionRefusedError",
    FailureKind.UNREACHABLE: "EHOSTUNREACH EHOSTDOWN WSAEHOSTUNREACH WSAEHOSTDOWN",
    FailureKind.CONNECT_FAILED: "CURLE_COULDNT_CONNECT (7)",
    FailureKind.TIMEOUT: "ETIMEDOUT WSAETIMEDOUT timeout TimeoutError ConnectTimeout "
    "ConnectTimeoutError ReadTimeout CURLE_OPERATION_TIMEDOUT (28)",
    FailureKind.RESET: "ECONNRESET WSAECONNRESET ConnectionResetError CURLE_RECV_ERROR (56)",
    FailureKind.CLOSED: "EPIPE BrokenPipeError RemoteDisconnected IncompleteRead SSLEOFError "
    "SSLZeroReturnError CURLE_GOT_NOTHING (52) CURLE_SEND_ERROR (55) CURLE_PARTIAL_FILE (18)",
    FailureKind.BAD_CERTIFICATE: "SSLCertVerificationError CERTIFICATE_VERIFY_FAILED "
    "CURLE_PEER_FAILED_VERIFICATION (60) CURLE_SSL_CACERT (51)",
    FailureKind.HANDSHAKE_FAILED: "CURLE_SSL_CONNECT_ERROR (35)",
    FailureKind.BAD_REDIRECT: "TooManyRedirects CURLE_TOO_MANY_REDIRECTS (47)",
    FailureKind.OFFLINE: "ENETUNREACH ENETDOWN EADDRNOTAVAIL EAFNOSUPPORT WSAENETUNREACH WSAENETDOWN",
}
_KIND_OF_CAUSE = {cause: kind for kind, causes in _CAUSES.items() for cause in causes} | {
    symbol: kind for kind, symbols in _SYMBOLS.items() for symbol in symbols.lower().split()
}

# Messages that go on to give details, by how a clause begins. First match wins.
_OPENINGS = [
    (re.compile(rf"(?:^|: ?)(?:{opening})"), kind)
    for opening, kind in (
        # The rest is the server's own words.
        (r"(http\.client\.)?badstatusline", FailureKind.PROBE_ERROR),
        # A TLS alert, or HTTP/2's way to turn a request down.
        (
            r"remote error: |stream error: |http2: server sent goaway|(ssl|tls|ssl/tls)(v[\d.]+)? alert ",
            FailureKind.DECLINED,
        ),
        (r"x509: certificate has expired", FailureKind.STALE_CERTIFICATE),
        (r"x509: certificate (signed by unknown|is valid for|is not valid for)", FailureKind.BAD_CERTIFICATE),
        (r"(hostname|ip address) mismatch|no alternative certificate subject", FailureKind.BAD_CERTIFICATE),
        (r"tls: oversized record received", FailureKind.HANDSHAKE_FAILED),
        (r"stopped after (\d+|too many) redirects|failed to parse location header", FailureKind.BAD_REDIRECT),
        (r"(maximum \(\d+\)|exceeded \d+) redirects", FailureKind.BAD_REDIRECT),
        (r"(could not|couldn't) resolve host", FailureKind.DENIED),
        (r"resolving timed out", FailureKind.LOOKUP_FAILED),
        (r"[\w ]+ \(client\.timeout |(operation|connection) timed out after ", FailureKind.TIMEOUT),
        (r"the \w+ operation timed out|read timed out", FailureKind.TIMEOUT),
    )
]
_LOOKUP = re.compile(r"(?:^|: )lookup \S")
# The exceptions in which urllib and requests wrap the one that tells.
_WRAPPER = re.compile(
    r"(?:[\w.]+: )?(?:<urlopen error |\('connection (?:aborted|broken)[^']*', "
    r"|https?connectionpool\([^)]*\): max retries exceeded with url: \S* \(caused by "
    r"(?:sslerror\(\w+\(\d+, .|newconnectionerror\(.|nameresolutionerror\([^\[]*)?)"
)
# What Python and curl put around a cause: its number, its place in the source, the host.
_PADDING = re.compile(
    r"\[(?:errno|winerror) -?\d+\] ?|\[ssl(?:: \w+)?\] ?|^curl: \(\d+\) "
    r"| \(_ssl\.c:\d+\)| in connection to \S+|, errno \d+"
)
# Such as `curl: (7) …`, `socket.timeout: …` or `ConnectionResetError(104, …`.
_LEADING_SYMBOL = re.compile(r"curl: (\(\d+\))|(?:\w+\.)*+(\w+)(?:[:(]|$)")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"?')
# The first ooniprobe prints Python's form of OpenSSL's error: [('SSL routines', 'function', 'cause')].
_OPENSSL_TUPLE = re.compile(r"\('ssl routines', '\w*', '([^']*)'\)")
_LONGEST_FAILURE = 4_000


def kind_of(failure: str) -> FailureKind:
    if kind := _KIND_OF_CAUSE.get(failure):
        return kind
    return _kind_of_text(failure) if len(failure) <= _LONGEST_FAILURE else FailureKind.PROBE_ERROR


@lru_cache(maxsize=256)
def _kind_of_text(failure: str) -> FailureKind:
    """The cause says more than the name that leads it. Quoted text is someone else's."""
    text = failure.lower().removeprefix("unknown_failure").lstrip(": ")
    wrapper = _WRAPPER.match(text)
    text = _QUOTED.sub("", text[wrapper.end() :] if wrapper else text)
    if openssl := _OPENSSL_TUPLE.search(text):
        text = openssl[1]
    symbol = _LEADING_SYMBOL.match(text)
    named = _KIND_OF_CAUSE.get(symbol[1] or symbol[2]) if symbol else None
    return (
        _kind_of_cause(_PADDING.sub("", text.partition("\nmore details")[0]))
        or named
        or FailureKind.PROBE_ERROR
    )


def _kind_of_cause(text: str) -> FailureKind | None:
    """Errors are chained with colons, and the last clause is the cause."""
    for opening, opened in _OPENINGS:
        if opening.search(text):
            return opened
    clause = text.rpartition(":")[2].strip(" .\r\n")
    kind = _KIND_OF_CAUSE.get(clause) or _KIND_OF_CAUSE.get(clause.rstrip("')>"))
    # A resolver that refuses or resets says nothing about the site's own servers.
    if _LOOKUP.search(text) and kind not in (FailureKind.DENIED, FailureKind.BOGON, FailureKind.OFFLINE):
        return FailureKind.LOOKUP_FAILED
    return kind
