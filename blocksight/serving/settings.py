"""A server's settings are dataclass fields; the command line makes a flag and a variable of each."""
# ruff: noqa: RUF009

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from blocksight.core.errors import InvalidInputError
from blocksight.core.schema import MODEL_NAME

MIB = 1 << 20


def setting(default: Any, help: str, **option: Any) -> Any:
    """A field, with the keywords of its `typer.Option`."""
    return field(default=default, metadata={"help": help, **option})


@dataclass(frozen=True)
class ServerSettings:
    host: str = setting("127.0.0.1", "The address to listen on; 0.0.0.0 for every interface.")
    http_port: int = setting(8080, "The port for REST, health and metrics.", min=1, max=65535)
    grpc_port: int = setting(8081, "The port for gRPC.", min=1, max=65535)
    model_name: str = setting(MODEL_NAME, "The name that the model is served under.")
    token_file: Path | None = setting(None, "A file with a bearer token that guards inference and metadata.")
    max_request_bytes: int = setting(
        64 * MIB, "The largest request, after decompression.", min=1, max=2**31 - 1
    )
    max_rows: int = setting(10_000, "The most rows in a request.", min=1)
    max_json_depth: int = setting(64, "The deepest nesting in a request's JSON.", min=5, max=500)
    max_requests_in_flight: int = setting(256, "Refuse requests while this many are in flight.", min=1)
    max_bytes_in_flight: int | None = setting(
        None,
        "Refuse a request that would take the bytes in flight past this.",
        min=1,
        show_default="96 MiB in the transformer, 32 MiB in the predictor",
    )
    request_timeout_seconds: float = setting(30.0, "The longest a request may take.", min=0.001)
    drain_delay_seconds: float = setting(
        1.0, "After SIGTERM, keep taking requests for this long while not ready.", min=0
    )
    grace_period_seconds: float = setting(30.0, "Then wait this long for requests in flight.", min=0)
    log_level: Literal["debug", "info", "warning", "error"] = setting(
        "info", "The least severe log lines to write.", case_sensitive=False
    )
    access_log: bool = setting(False, "Log a line for every inference request.")

    def __post_init__(self) -> None:
        if self.http_port == self.grpc_port:
            raise InvalidInputError(f"--http_port and --grpc_port are both {self.http_port}")
        if not re.fullmatch(r"\w[\w.-]*", self.model_name, re.ASCII):
            raise InvalidInputError("--model_name takes letters, digits, '_', '.' and '-'")
