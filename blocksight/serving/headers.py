"""The headers that travel with a call. They are the caller's text: what is malformed is dropped."""

import hmac
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blocksight.core.errors import InvalidInputError, UnauthenticatedError

REQUEST_ID = "x-request-id"
TIMEOUT = "grpc-timeout"
SYNTHETIC = "blocksight-synthetic"
"""Marks rows that are made up for an explanation, and so say nothing about the traffic."""

_PASSED_ON = {
    REQUEST_ID: re.compile(r"[!-~]([ -~]{0,254}[!-~])?"),
    "traceparent": re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{1,200})?"),
    "tracestate": re.compile(r"[!-~]([ -~]{0,510}[!-~])?"),
}
_TIMEOUT = re.compile(r"([0-9]{1,8})([HMSmun])")
_UNIT_SECONDS = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}


def passed_on(headers: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: headers[name]
        for name, pattern in _PASSED_ON.items()
        if name in headers and pattern.fullmatch(headers[name])
    }


def parse_timeout(text: str) -> float:
    if (found := _TIMEOUT.fullmatch(text)) is None:
        raise InvalidInputError(f"{TIMEOUT} must be a whole number and a unit, such as 250m or 5S")
    return int(found[1]) * _UNIT_SECONDS[found[2]]


def format_timeout(seconds: float) -> str:
    return f"{min(max(round(seconds * 1000), 1), 99_999_999)}m"


def read_token(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        token = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise InvalidInputError(f"cannot read the token file {path}: {error.strerror}") from None
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidInputError(f"the token file {path} must hold one word of printable ASCII")
    return token


def bearer(token: str | None) -> dict[str, str]:
    if token and not re.fullmatch(r"[ -~]+", token):
        raise InvalidInputError("the token must be printable ASCII")
    return {"authorization": f"Bearer {token}"} if token else {}


def check_token(headers: Mapping[str, Any], token: str) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not given.strip():
        raise UnauthenticatedError("no token was sent, and one is needed: send 'Authorization: Bearer TOKEN'")
    if not hmac.compare_digest(given.strip().encode(), token.encode()):
        raise UnauthenticatedError("the token that was sent is wrong: ask whoever runs this service for it")
