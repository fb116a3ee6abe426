"""A blocking runner that scores on a predictor, or on a transformer, which passes tensors on."""

from blocksight.core.errors import BlocksightError
from blocksight.core.runner import Scores
from blocksight.core.schema import FEATURE_NAMES, MODEL_NAME, Tensors
from blocksight.serving.clients.blocking import BlockingClient
from blocksight.serving.contract import FEATURES
from blocksight.serving.replies import read_scores


class RemoteRunner:
    """Raises a TransientError while the server is away, and works again once it is back."""

    def __init__(
        self,
        host: str,
        protocol: str = "grpc-v2",
        *,
        model_name: str = MODEL_NAME,
        token: str | None = None,
        timeout: float = 30.0,
    ) -> None:
        self._client = BlockingClient(host, protocol, model_name, token, timeout)

    def run(self, tensors: Tensors) -> Scores:
        reply = self._client.infer(tensors, FEATURES.default_outputs)
        return read_scores(reply, len(tensors[FEATURE_NAMES[0]]))

    def ready(self) -> bool:
        try:
            self._client.check_ready()
        except BlocksightError:
            return False
        return True

    def close(self) -> None:
        self._client.close()
