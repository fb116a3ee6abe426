"""The transformer's own settings."""
# ruff: noqa: RUF009

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from blocksight.serving.settings import MIB, setting

DEFAULT_BYTES_IN_FLIGHT = 96 * MIB
LEAST_BYTES_A_ROW = 4096


@dataclass(frozen=True)
class PredictorLinkSettings:
    predictor_host: str = setting(
        ..., "The predictor's address; port 80 if none is given.", metavar="HOST[:PORT]"
    )
    predictor_protocol: Literal["auto", "grpc-v2", "v2"] = setting(
        "auto", "gRPC, REST (v2), or whichever that port answers."
    )
    predictor_model_name: str | None = setting(
        None, "The model's name on the predictor.", show_default="--model_name, then censorship-classifier"
    )
    predictor_token_file: Path | None = setting(
        None, "A file with the predictor's bearer token.", show_default="--token_file"
    )
    predictor_use_ssl: Literal["true", "false"] = setting(
        "false", "Reach the predictor over TLS.", case_sensitive=False
    )
    predictor_request_timeout_seconds: float | None = setting(
        None,
        "The longest wait for the predictor.",
        min=0.001,
        show_default="what is left of the request's time",
    )
    predictor_request_retries: int = setting(2, "Further tries when the predictor is unavailable.", min=0)
