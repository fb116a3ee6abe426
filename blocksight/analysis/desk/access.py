"""Who may read the desk, and who may decide on incidents."""

import hmac
from base64 import b64decode
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from blocksight.analysis.watch.triage import login_name

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")
_LARGEST_BODY = 1_000_000


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def reviewer_of(request: Request, token: str | None, public_url: str | None) -> str | None:
    """The name to offer a member of the team. None for a reader who may see only what is published."""
    if token:
        return _signed_in(request, token)
    # Another site can point its own name at this machine, and would then be the same origin as the desk.
    host = _host_name(f"//{request.headers.get('host', '')}")
    if is_loopback(host):
        # Unless told otherwise, nginx adds no header for its visitors, but it passes them on in HTTP/1.0.
        proxied = any(name in request.headers for name in _PROXY_HEADERS)
        return None if proxied or request.scope["http_version"] == "1.0" else login_name()
    if host and host == _host_name(public_url or ""):
        return None
    raise HTTPException(403, "Without a token, the desk answers only at localhost and at its --public_url.")


def team_only(request: Request) -> None:
    if request.state.reviewer is None:
        raise HTTPException(403, "Triage needs the token, or a browser on the watcher's own machine.")


def check_change(request: Request) -> None:
    """Browsers say which page sends a request. Other programs do not, and no site can steer them."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        own = headers["sec-fetch-site"] == "same-origin"
    else:
        own = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not own:
        raise HTTPException(403, "Only the desk's own pages may change anything.")
    # No browser sends JSON to another origin without asking first, and the desk never agrees.
    if headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415, "Send application/json.")
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _LARGEST_BODY:
        raise HTTPException(413, f"Send a stated length of at most {_LARGEST_BODY:,} bytes.")


def _signed_in(request: Request, token: str) -> str:
    """Basic authentication, since a cookie would also go to every other port of this host."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    name = ""
    if scheme.lower() == "basic":
        with suppress(ValueError):
            name, _, given = b64decode(given).decode(errors="replace").partition(":")
    if not hmac.compare_digest(given.strip().encode(), token.encode()):
        challenge = {"WWW-Authenticate": 'Basic realm="blocksight", charset="UTF-8"'}
        raise HTTPException(401, "Sign in with your own name, and the token as the password.", challenge)
    return name


def _host_name(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""
