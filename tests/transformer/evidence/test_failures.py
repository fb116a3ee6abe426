"""A failure is known by its name or its whole cause, never by a word that turns up in it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight_transformer.evidence.failures import FailureKind, kind_of

TEXTS = {
    FailureKind.DENIED: [
        "lookup reset.example on [scrubbed]: no such host",
        "lookup a.example: getaddrinfow: The requested name is valid, but no data of the requested type was "
        "found.",
    ],
    FailureKind.LOOKUP_FAILED: [
        "lookup a.example on [scrubbed]: read udp [scrubbed]->[scrubbed]: read: connection refused",
        "dial tcp: lookup a.example: i/o timeout",
    ],
    FailureKind.REFUSED: [
        "dial tcp [scrubbed]: connectex: No connection could be made because the target machine actively "
        "refused it."
    ],
    FailureKind.RESET: [
        'Get "http://timeout.example/": read tcp [scrubbed]: read: connection reset by peer',
        "[Errno 104] Connection reset by peer",
    ],
    FailureKind.CLOSED: ["Get http://192.0.2.1:80/certificate: eof_error", "unexpected EOF"],
    FailureKind.TIMEOUT: [
        "net/http: TLS handshake timeout",
        "net/http: request canceled (Client.Timeout exceeded while awaiting headers)",
    ],
    FailureKind.BAD_CERTIFICATE: [
        "tls: failed to verify certificate: x509: certificate is valid for reset.example, not a.example",
        "[<Failure OpenSSL.SSL.Error: [('SSL routines', 'get_certificate', 'certificate verify failed')]>]",
    ],
    FailureKind.STALE_CERTIFICATE: [
        "x509: certificate has expired or is not yet valid: current time is 1970"
    ],
    FailureKind.HANDSHAKE_FAILED: ["tls: first record does not look like a TLS handshake"],
    FailureKind.BAD_REDIRECT: ["stopped after 10 redirects"],
    FailureKind.OFFLINE: ["lookup a.example on [scrubbed]: dial udp: connect: network is unreachable"],
    FailureKind.DECLINED: [
        "remote error: tls: certificate required",
        "remote error: tls: bad certificate",
        "stream error: stream ID 3; REFUSED_STREAM; received from peer",
        'http2: server sent GOAWAY and closed the connection; ErrCode=NO_ERROR, debug="session_timed_out"',
    ],
    FailureKind.PROBE_ERROR: [
        'net/http: HTTP/1.x transport connection broken: malformed HTTP response "x: connection refused"',
        "malformed MIME header line: Timeout reset to 5",
        "read tcp [scrubbed]: read: software caused connection abort",
        "wsarecv: An established connection was aborted by the software in your host machine.",
        "tls: server selected unsupported protocol version 301",
        "x509: failed to load system roots and no roots provided",
        "connection reset by peer, " * 1000,
    ],
}


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind in TEXTS for text in TEXTS[kind]], ids=lambda _: ""
)
def test_free_text_is_known_by_its_cause(kind, text):
    assert kind_of(f"unknown_failure: {text}") is kind
    assert kind_of(f"unknown_failure {text}") is kind


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        ("dns_host_or_service_not_provided_or_not_known", FailureKind.DENIED),
        (
            "ssl_error: error:14007086:SSL routines:CONNECT:certificate verify failed",
            FailureKind.BAD_CERTIFICATE,
        ),
        (
            "ssl_error: error:14004410:SSL routines:CONNECT:sslv3 alert handshake failure",
            FailureKind.DECLINED,
        ),
        *(
            (name, FailureKind.PROBE_ERROR)
            for name in (
                *("connection_aborted", "network_reset", "dns_memory_error", "socks_connection_refused"),
                *("ssl_ctx_new_error", "ssl_dirty_shutdown", "ssl_missing_hostname", "ssl_no_certificate"),
                *("http_invalid_max_redirects_setting", "http_parser_invalid_eof_state"),
            )
        ),
    ],
)
def test_a_name_is_matched_whole(failure, kind):
    assert kind_of(failure) is kind


OTHER_PROBES = {
    FailureKind.DENIED: [
        "EAI_NONAME",
        "HTTPConnectionPool(host='a.example', port=80): Max retries exceeded with url: / (Caused by "
        "NameResolutionError(\"<x>: Failed to resolve 'a.example' ([Errno -2] Name or service not known)\"))",
        "gaierror: [Errno -2] Name or service not known",
        "<urlopen error [Errno 11001] getaddrinfo failed>",
        "curl: (6) Could not resolve host: reset.example",
        "CURLE_COULDNT_RESOLVE_HOST",
    ],
    FailureKind.LOOKUP_FAILED: [
        "EAI_AGAIN",
        "socket.gaierror",
        "curl: (28) Resolving timed out after 5000 milliseconds",
    ],
    FailureKind.REFUSED: [
        "ECONNREFUSED",
        "URLError: <urlopen error [Errno 111] Connection refused>",
        "ConnectionRefusedError(111, 'Connection refused')",
        "curl: (7) Failed to connect to a.example port 443: Connection refused",
        "HTTPSConnectionPool(host='a.example', port=443): Max retries exceeded with url: / (Caused by "
        "NewConnectionError('<x>: Failed to establish a new connection: [Errno 111] Connection refused'))",
    ],
    FailureKind.CONNECT_FAILED: [
        "curl: (7) Failed to connect to a.example port 443 after 3 ms: Couldn't connect to server"
    ],
    FailureKind.UNREACHABLE: ["EHOSTUNREACH", "OSError: [Errno 113] No route to host"],
    FailureKind.OFFLINE: ["ENETUNREACH", "curl: (7) Failed to connect to a.example: Network is unreachable"],
    FailureKind.TIMEOUT: [
        "ETIMEDOUT",
        "timed out",
        "socket.timeout",
        "TimeoutError: _ssl.c:989: The handshake operation timed out",
        "The read operation timed out",
        "curl: (28) Operation timed out after 10001 milliseconds with 0 bytes received",
        "curl: (28) SSL connection timeout",
    ],
    FailureKind.RESET: [
        "ECONNRESET",
        "WSAECONNRESET",
        "ECONNRESET: Die Verbindung wurde vom Kommunikationspartner zurückgesetzt",
        "('Connection aborted.', ConnectionResetError(104, 'Connection reset by peer'))",
        "curl: (56) Recv failure: Connection reset by peer",
        "curl: (35) OpenSSL SSL_connect: Connection reset by peer in connection to a.example:443",
    ],
    FailureKind.CLOSED: [
        "EPIPE",
        "SSLError: HTTPSConnectionPool(host='a.example', port=443): Max retries exceeded with url: / (Caused "
        "by SSLError(SSLEOFError(8, 'EOF occurred in violation of protocol (_ssl.c:1006)')))",
        "RemoteDisconnected: Remote end closed connection without response",
        "[SSL: UNEXPECTED_EOF_WHILE_READING] EOF occurred in violation of protocol (_ssl.c:1006)",
        "curl: (52) Empty reply from server",
        "curl: (35) OpenSSL SSL_connect: SSL_ERROR_SYSCALL in connection to a.example:443",
    ],
    FailureKind.BAD_CERTIFICATE: [
        "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: self-signed certificate (_ssl.c:1006)",
        "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: Hostname mismatch, certificate is not "
        "valid for 'a.example'. (_ssl.c:1006)",
        "curl: (60) SSL certificate problem: unable to get local issuer certificate",
        "curl: (60) SSL: no alternative certificate subject name matches target host name 'a.example'",
    ],
    FailureKind.STALE_CERTIFICATE: [
        "SSLCertVerificationError: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: certificate "
        "has expired (_ssl.c:1006)",
        "curl: (60) SSL certificate problem: certificate has expired\nMore details here: https://a.example/",
    ],
    FailureKind.HANDSHAKE_FAILED: ["[SSL: WRONG_VERSION_NUMBER] wrong version number (_ssl.c:1006)"],
    FailureKind.DECLINED: [
        "[SSL: TLSV1_ALERT_INTERNAL_ERROR] tlsv1 alert internal error (_ssl.c:1006)",
        "curl: (35) OpenSSL/3.0.19: error:0A000410:SSL routines::sslv3 alert handshake failure",
    ],
    FailureKind.BAD_REDIRECT: ["curl: (47) Maximum (50) redirects followed"],
    FailureKind.PROBE_ERROR: [
        "ECONNABORTED",
        "EMFILE",
        "ConnectionError: ('Connection aborted.', BadStatusLine('sorry: connection refused'))",
        "curl: (23) Failure writing output to destination",
        "curl: (5) Could not resolve proxy: proxy.example",
        "BadStatusLine: sorry: connection refused",
    ],
}


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind in OTHER_PROBES for text in OTHER_PROBES[kind]], ids=lambda _: ""
)
def test_the_words_of_the_system_python_and_curl(kind, text):
    assert kind_of(text) is kind, text


@settings(max_examples=60, derandomize=True)
@given(
    st.lists(
        st.sampled_from([text for texts in TEXTS.values() for text in texts][:-1]) | st.text(), max_size=3
    )
)
def test_what_a_server_sent_never_picks_the_kind(parts):
    quoted = ": ".join(parts).replace("\\", "\\\\").replace('"', '\\"')
    assert kind_of(f'unknown_failure: malformed HTTP status code "{quoted}"') is FailureKind.PROBE_ERROR
