"""What the REST client and the gRPC client have in common."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from blocksight.serving.inference import Output, Reply

PROTOCOLS = ("grpc-v2", "v2")
"""KServe's names for gRPC and REST."""


class CallOptions(NamedTuple):
    """What a call carries besides its tensors."""

    model_name: str
    timeout: float
    headers: Mapping[str, str]
    model_version: str = ""
    request_id: str = ""


class Client(Protocol):
    """Every failure is a BlocksightError, which names no address. Cancelling a call cancels it there too."""

    async def infer(
        self, tensors: Mapping[str, Output], outputs: Sequence[str], options: CallOptions
    ) -> Reply: ...

    async def check_ready(self, options: CallOptions) -> None: ...

    async def versions(self, options: CallOptions) -> list[str]: ...

    def look_for_other_pods(self) -> None: ...

    async def close(self) -> None: ...
