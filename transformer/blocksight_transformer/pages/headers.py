"""What response headers show about who sent them."""

import re

_CDN_SERVERS = re.compile(
    "cloudflare|akamai|cloudfront|sucuri|ddos-guard|qrator|netlify|vercel|bunnycdn|awselb"
    "|arvancloud|cdn77|keycdn|ngenix|gcore|edgecast|imperva|fastly|stackpath|cachefly|cdnetworks|^ecacc|^ecs "
)
_CDN_HEADERS = frozenset(
    {"cf-ray", "x-amz-cf-id", "x-sucuri-id", "x-iinfo", "x-served-by", "x-azure-ref", "x-datadome", "x-hw"}
)

# A CDN adds these to whatever it passes on, for any of its customers.
_ADDED_BY_CDNS = re.compile(
    "cf-|x-amz-cf-|x-cache-|x-timer|nel$|report-to|server-timing|expect-ct|speculation-|cdn-|x-cdn|akamai-"
)

# Caches and proxies of any make speak of themselves in these words.
_RELAY_HEADERS = re.compile(r"^(?:via|age)$|x-.*cache|cache-status|cdn|edge|akamai|fastly|varnish|[-_]pop\b")

# Headers that any server or appliance sends, so sharing them shows nothing.
_COMMON_HEADERS = frozenset(
    {
        "accept-ranges",
        "access-control-allow-origin",
        "age",
        "alt-svc",
        "cache-control",
        "connection",
        "content-encoding",
        "content-language",
        "content-length",
        "content-security-policy",
        "content-type",
        "date",
        "etag",
        "expires",
        "keep-alive",
        "last-modified",
        "location",
        "p3p",
        "pragma",
        "referrer-policy",
        "server",
        "set-cookie",
        "strict-transport-security",
        "transfer-encoding",
        "upgrade",
        "vary",
        "via",
        "x-cache",
        "x-content-type-options",
        "x-frame-options",
        "x-powered-by",
        "x-xss-protection",
    }
)


def from_cdn(headers: dict[str, str]) -> bool:
    return not _CDN_HEADERS.isdisjoint(headers) or bool(
        _CDN_SERVERS.search(headers.get("server", "").lower())
    )


def is_relayed(headers: dict[str, str]) -> bool:
    """Whether a CDN or a cache, known by name or not, stands between the visitor and the site."""
    server = headers.get("server", "").lower()
    return from_cdn(headers) or any(map(_RELAY_HEADERS.search, (server, *headers)))


def share_rare_header(ours: dict[str, str], theirs: dict[str, str]) -> bool:
    shared = (ours.keys() & theirs.keys()) - _COMMON_HEADERS - _CDN_HEADERS
    return not all(map(_ADDED_BY_CDNS.match, shared))


def is_server_error(status: int, headers: dict[str, str]) -> bool:
    """A CDN's 503 is its browser challenge, in front of a site that is up."""
    return status >= 500 and not (status == 503 and from_cdn(headers))


def is_signed(headers: dict[str, str]) -> bool:
    return "server" in headers or "date" in headers


def is_anonymous(headers: dict[str, str]) -> bool:
    """Web servers sign and date their answers. Boxes that inject one rarely trouble to."""
    return not is_signed(headers) and headers.keys() <= _COMMON_HEADERS
