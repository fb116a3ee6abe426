"""Sends raw measurements to a running transformer, over REST."""

from collections.abc import Sequence

import msgspec

from blocksight.core.errors import ModelError
from blocksight.core.result import RESULT_FORMAT_VERSION, Result
from blocksight.core.schema import MODEL_NAME, Document
from blocksight.serving.clients.blocking import BlockingClient
from blocksight.serving.contract import MEASUREMENT_INPUT, RESULT_OUTPUT

_decode = msgspec.json.Decoder(Result).decode


class RemoteClassifier:
    def __init__(
        self, url: str, *, token: str | None = None, model_name: str = MODEL_NAME, timeout: float = 120.0
    ) -> None:
        self._client = BlockingClient(url, "v2", model_name, token, timeout)

    def classify(self, documents: Sequence[Document]) -> list[Result]:
        """One request, so the documents must be within the server's limits on rows and bytes."""
        elements = [
            document.encode(errors="surrogatepass") if isinstance(document, str) else bytes(document)
            for document in documents
        ]
        reply = self._client.infer({MEASUREMENT_INPUT: elements}, [RESULT_OUTPUT])
        try:
            results = [_decode(line) for line in reply.outputs[RESULT_OUTPUT]]
        except (KeyError, TypeError, msgspec.DecodeError):
            raise ModelError("the server's results are not in a form that this blocksight reads") from None
        if len(results) != len(documents):
            raise ModelError(f"the server returned {len(results)} results for {len(documents)} measurements")
        if any(result.format_version > RESULT_FORMAT_VERSION for result in results):
            raise ModelError("the server's results have a newer format: upgrade blocksight")
        return results

    def close(self) -> None:
        self._client.close()
