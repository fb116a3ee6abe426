"""A custom MLServer runtime."""

from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse
from scoring import OUTPUTS, open_session


class Runtime(MLModel):
    async def load(self):
        self.session = open_session()
        return True

    async def predict(self, payload):
        tensors = {tensor.name: NumpyCodec.decode_input(tensor) for tensor in payload.inputs}
        outputs = map(NumpyCodec.encode_output, OUTPUTS, self.session.run(OUTPUTS, tensors))
        return InferenceResponse(model_name=self.name, outputs=list(outputs))
