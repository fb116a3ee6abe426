"""A `kserve.Model` as KServe's guide to custom predictors writes one. Its batcher does not handle v2."""

import functools
import uuid

import kserve
import uvicorn
from kserve import InferOutput, InferResponse
from loopback import keep_grpc_on_loopback
from scoring import OUTPUTS, open_session


class Textbook(kserve.Model):
    def load(self):
        self.session = open_session()
        self.ready = True

    async def predict(self, payload, headers=None, response_headers=None):
        results = self.session.run(OUTPUTS, {tensor.name: tensor.as_numpy() for tensor in payload.inputs})
        binary = payload.from_grpc or payload.use_binary_outputs
        outputs = []
        for name, datatype, result in zip(OUTPUTS, ("INT64", "FP32"), results, strict=True):
            outputs.append(InferOutput(name, list(result.shape), datatype))
            outputs[-1].set_data_from_numpy(result, binary_data=binary)
        return InferResponse(
            payload.id or str(uuid.uuid4()),
            self.name,
            outputs,
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )


def keep_rest_on_loopback():
    configure = uvicorn.Config.__init__

    @functools.wraps(configure)
    def on_loopback(config, *args, **options):
        configure(config, *args, **{**options, "host": "127.0.0.1"})

    uvicorn.Config.__init__ = on_loopback


if __name__ == "__main__":
    keep_grpc_on_loopback()
    keep_rest_on_loopback()
    model = Textbook("plain")
    model.load()
    kserve.ModelServer().start([model])
