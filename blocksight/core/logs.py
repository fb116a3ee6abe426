"""JSON logs on standard error, one object a line."""

import logging
import os
import sys
import traceback
from datetime import UTC, datetime
from json import dumps

from blocksight.core.errors import InvalidInputError

LEVELS = ("debug", "info", "warning", "error")

_PACKAGES = ("analysis", "bulk", "core", "predictor", "serving", "training", "transformer", "worker")
_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Whatever a call passes as `extra` becomes a field. The output is ASCII, so safe on a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_ATTRIBUTES},
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's own text may quote a measurement, so only its type and place are kept.
            line["exception"] = record.exc_info[0].__name__
            line["traceback"] = [
                f"{frame.filename}:{frame.lineno} {frame.name}"
                for frame in traceback.extract_tb(record.exc_info[2])
            ]
        return dumps(line, default=str)


def configure_logging(level: str | int = "info") -> None:
    if isinstance(level, str):
        if level.lower() not in LEVELS:
            raise InvalidInputError(f"the log level must be one of {', '.join(LEVELS)}")
        level = logging.getLevelNamesMapping()[level.upper()]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    # Libraries print payloads and credentials at their debug level, so only ours follow `level` down.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    for name in ("blocksight", *(f"blocksight_{package}" for package in _PACKAGES)):
        logging.getLogger(name).setLevel(level)
    logging.captureWarnings(True)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Its core writes lines that are not JSON.
