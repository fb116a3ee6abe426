"""The shared store: Redis or Valkey, with one round trip a batch."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from urllib.parse import urlsplit

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from blocksight.core.errors import InvalidInputError
from blocksight_transformer.history.store import (
    FORMAT_VERSION,
    RETENTION_SECONDS,
    HistoryError,
    RowCount,
    Total,
    Window,
    unknown_format,
)

WAIT_SECONDS = 1.0
REST_SECONDS = 2.0
"""After a failure, batches skip the server for this long rather than each wait for it."""

_SCRIPT = files(__package__).joinpath("redis_exchange.lua").read_text()
_PART_SIZE = 500
_FORMAT_KEY = "blocksight:history:format"
_DAY_PREFIX = "blocksight:history:day:"


class RedisStore:
    def __init__(self, url: str) -> None:
        self._client, self._place = _client_for(url)
        self._lock = threading.Lock()
        self._retry_at, self._failure = 0.0, ""
        with suppress(redis.RedisError, OSError):
            version = self._client.get(_FORMAT_KEY)
            if isinstance(version, bytes) and version != b"%d" % FORMAT_VERSION:
                raise unknown_format(self._place, version.decode(errors="replace"))

    def exchange(self, entries: Sequence[RowCount], windows: Sequence[Window]) -> list[Total]:
        with self._lock:
            if self._failure:
                if time.monotonic() < self._retry_at:
                    raise HistoryError(self._failure)
                self._retry_at = time.monotonic() + REST_SECONDS  # This batch alone tries the server.
        pipeline = self._client.pipeline(transaction=False)
        for part in _parts(entries, windows):
            # EVAL, not EVALSHA: the server caches the script either way, and a restart costs no second trip.
            batch = msgspec.msgpack.encode((FORMAT_VERSION, RETENTION_SECONDS, *part))
            pipeline.eval(_SCRIPT, 1, _FORMAT_KEY, _DAY_PREFIX, batch)
        try:
            replies = pipeline.execute(raise_on_error=False)
            # Raised here, since redis-py would quote the whole command.
            if refusal := next((reply for reply in replies if isinstance(reply, Exception)), None):
                raise refusal
        except (redis.RedisError, OSError) as error:
            # A server quotes the arguments of a command that it does not know, and AUTH's are secret.
            cause = str(error).partition(", with args beginning")[0]
            failure = f"the history in {self._place} cannot be used: {cause}"
            with self._lock:
                self._failure, self._retry_at = failure, time.monotonic() + REST_SECONDS
            raise HistoryError(failure) from None
        self._failure = ""
        return [total for reply in replies for total in msgspec.msgpack.decode(reply, type=list[Total])]

    def commit(self) -> None:
        """Each exchange has committed itself."""

    def close(self) -> None:
        self._client.close()


def _parts(
    entries: Sequence[RowCount], windows: Sequence[Window]
) -> Iterator[tuple[Sequence[RowCount], Sequence[Window]]]:
    """Every write, then every read, in scripts short enough to hold up no other replica or time-out."""
    while len(entries) > _PART_SIZE:
        yield entries[:_PART_SIZE], []
        entries = entries[_PART_SIZE:]
    for start in range(0, len(windows) or 1, _PART_SIZE):
        yield [] if start else entries, windows[start : start + _PART_SIZE]


def _client_for(url: str) -> tuple[redis.Redis, str]:
    """Return a client, and a name for the server that is safe to log."""
    try:
        parts = urlsplit(url)
        # An unescaped / ? or # in a password pushes the rest of it, and the @, out of the authority.
        if (
            not parts.hostname
            or not re.fullmatch(r"/?\d*", parts.path)
            or "@" in parts.query + parts.fragment
        ):
            raise ValueError
        scheme = parts.scheme.replace("valkey", "redis")
        place = f"{scheme}://{parts.hostname}:{parts.port or 6379}{parts.path}"
        client = redis.Redis.from_url(
            parts._replace(scheme=scheme).geturl(),
            socket_timeout=WAIT_SECONDS,
            socket_connect_timeout=WAIT_SECONDS,
            # Once more on a connection that the server has closed, since a batch is idempotent.
            retry=Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
            protocol=2,
        )
        # An unknown option in the query is only refused when a connection is made.
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)
    except (ValueError, TypeError, redis.RedisError):
        raise InvalidInputError(
            "the history URL must read redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], "
            "with the password percent-encoded and only redis-py's options after a '?'"
        ) from None
    return client, place
