"""How each kind of error is reported on either protocol, and read back by a client."""

from typing import NamedTuple

from blocksight.core import errors

RETRY_AFTER_SECONDS = 1


class Outcome(NamedTuple):
    name: str
    http_status: int
    grpc_code: str


OK = Outcome("ok", 200, "OK")
CANCELLED = Outcome("cancelled", 499, "CANCELLED")
INTERNAL = Outcome("internal", 500, "INTERNAL")
OVERLOADED = Outcome("overloaded", 429, "RESOURCE_EXHAUSTED")
TOO_LARGE = Outcome("too_large", 413, "RESOURCE_EXHAUSTED")
UNAVAILABLE = Outcome("unavailable", 503, "UNAVAILABLE")
UNAUTHENTICATED = Outcome("unauthenticated", 401, "UNAUTHENTICATED")

BY_ERROR: dict[type[errors.BlocksightError], Outcome] = {
    errors.OverloadedError: OVERLOADED,
    errors.TooLargeError: TOO_LARGE,
    errors.InvalidInputError: Outcome("invalid", 400, "INVALID_ARGUMENT"),
    errors.NotFoundError: Outcome("not_found", 404, "NOT_FOUND"),
    errors.UnauthenticatedError: UNAUTHENTICATED,
    errors.UnavailableError: UNAVAILABLE,
    errors.DeadlineError: Outcome("deadline", 504, "DEADLINE_EXCEEDED"),
    errors.ModelError: INTERNAL,
}
ALL = (OK, CANCELLED, *BY_ERROR.values())


def outcome_of(error: BaseException) -> Outcome:
    return next((outcome for kind, outcome in BY_ERROR.items() if isinstance(error, kind)), INTERNAL)


def message_of(error: BaseException) -> str:
    """Only our own errors are known to quote nothing of the request."""
    return str(error) if isinstance(error, errors.BlocksightError) else "internal error; see the server's log"


def error_for_http(status: int, message: str) -> errors.BlocksightError:
    status = {403: 401, 408: 504, 422: 400, 502: 503}.get(status, status)  # From proxies and other servers.
    kinds = (kind for kind, outcome in BY_ERROR.items() if outcome.http_status == status)
    return next(kinds, errors.ModelError)(message)


def error_for_grpc(code: str, message: str) -> errors.BlocksightError:
    # One code stands for "not now" and "never"; gRPC's own size check and ours both say which.
    if code == TOO_LARGE.grpc_code and ("larger than max" in message or "the limit is" in message):
        return errors.TooLargeError(message)
    code = {"CANCELLED": "UNAVAILABLE", "PERMISSION_DENIED": "UNAUTHENTICATED"}.get(code, code)
    kinds = (kind for kind, outcome in BY_ERROR.items() if outcome.grpc_code == code)
    return next(kinds, errors.ModelError)(message)
