"""The base of both services' KServe models."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from blocksight.serving import sdk
from blocksight.serving.contract import Signature
from blocksight.serving.server_metrics import ServerMetrics


class ServedModel(sdk.Model):
    """Its hooks get requests that fit one of its signatures. `current_call()` gives their deadline."""

    component: ClassVar[str]
    platform: ClassVar[str]
    signatures: ClassVar[Sequence[Signature]]
    stages: ClassVar[Sequence[str]]
    example: ClassVar[dict[str, Any]]
    """A request that works, for the OpenAPI page."""
    example_instance: ClassVar[dict[str, Any] | None] = None
    """Set by a model whose hooks also take v1's `{"instances": [...]}`."""
    tests: ClassVar[Mapping[str, type]] = {}
    """The type of each OONI test that it reads, for the OpenAPI page."""
    default_bytes_in_flight: ClassVar[int]
    least_bytes_a_row: ClassVar[int] = 0
    concurrent_grpc_reads: ClassVar[int]
    max_connection_age_seconds: ClassVar[int | None] = None

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.engine = True
        self.version = ""
        self.why_not_ready = "the server is starting"
        self.metrics = ServerMetrics(self.component, self.stages)
        for histogram in sdk.HOOK_HISTOGRAMS:
            self.metrics.registry.register(histogram)

    @abstractmethod
    async def start_engine(self) -> None:
        """Keep `ready`, `why_not_ready` and `version` true, until cancelled after the drain."""

    async def refresh(self) -> None:
        """Bring `version` up to date, if it can lag."""

    def get_input_types(self) -> list[dict[str, Any]]:
        return [spec._asdict() for spec in self.signatures[0].inputs]

    def get_output_types(self) -> list[dict[str, Any]]:
        return [spec._asdict() for spec in self.signatures[0].outputs]
