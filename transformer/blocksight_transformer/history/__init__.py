"""What earlier days say about a measurement's network, country and domain."""

from pathlib import Path

import platformdirs

from blocksight.core.errors import InvalidInputError
from blocksight_transformer.history.features import History
from blocksight_transformer.history.sqlite_store import SqliteStore
from blocksight_transformer.history.store import HistoryError

__all__ = ["History", "HistoryError", "default_history_path", "open_history"]

_REDIS_SCHEMES = ("redis", "rediss", "valkey", "valkeys")


def default_history_path() -> Path:
    return platformdirs.user_state_path("blocksight") / "history.sqlite3"


def open_history(store: str, held: bool = False) -> History | None:
    """Open a file, a redis:// URL, 'memory' or 'none'.

    A store that is merely out of reach opens all the same: `exchange` raises HistoryError until it is back.
    A held file keeps only what was recorded before a `commit`, so that a killed run can be resumed.
    """
    if store == "none":
        return None
    if store == "memory":
        return History(SqliteStore(None))
    scheme, is_url, _ = store.partition(":/")
    if is_url and scheme.lower() in _REDIS_SCHEMES:
        from blocksight_transformer.history.redis_store import RedisStore

        return History(RedisStore(store))
    if "://" in store or not store.strip() or "\0" in store:
        # The text is not repeated: a mistyped URL may hold a password.
        raise InvalidInputError("the history store must be a file, a redis:// URL, 'memory' or 'none'")
    return History(SqliteStore(Path(store).expanduser().absolute(), held))
