"""A Ray Serve deployment. Ray has no v2, so these handlers speak just enough of it, and check nothing."""

import os
import signal
import sys

import numpy as np
import orjson
import ray
from ray import serve
from scoring import MAX_BATCH_ROWS, OUTPUTS, open_session, score_together
from starlette.responses import Response

DTYPES = {"FP32": np.float32, "INT64": np.int64}
JSON_LENGTH = "inference-header-content-length"


def describe(results):
    return [
        {"name": name, "datatype": datatype, "shape": result.shape}
        for name, datatype, result in zip(OUTPUTS, ("INT64", "FP32"), results, strict=True)
    ]


@serve.deployment(max_ongoing_requests=256, logging_config={"enable_access_log": False})
class Classifier:
    def __init__(self):
        self.session = open_session()

    @serve.batch(
        max_batch_size=MAX_BATCH_ROWS,
        batch_wait_timeout_s=0.002,
        batch_size_fn=lambda requests: sum(len(next(iter(tensors.values()))) for tensors in requests),
    )
    async def batched(self, requests):
        return score_together(self.session, requests)

    async def score(self, model, tensors):
        return await self.batched(tensors) if model == "batched" else self.session.run(OUTPUTS, tensors)

    async def __call__(self, request):
        if request.method == "GET":
            return Response()
        model, body = request.scope["path"].split("/")[3], await request.body()
        binary = JSON_LENGTH in request.headers
        position = int(request.headers[JSON_LENGTH]) if binary else len(body)
        tensors = {}
        for tensor in orjson.loads(body[:position])["inputs"]:
            if binary:
                values = np.frombuffer(body, DTYPES[tensor["datatype"]], tensor["shape"][0], position)
                position += values.nbytes
            else:
                values = np.array(tensor["data"], DTYPES[tensor["datatype"]])
            tensors[tensor["name"]] = values.reshape(tensor["shape"])
        results = await self.score(model, tensors)
        outputs = describe(results)
        for output, result in zip(outputs, results, strict=True):
            output |= (
                {"parameters": {"binary_data_size": result.nbytes}} if binary else {"data": result.ravel()}
            )
        header = orjson.dumps({"model_name": model, "outputs": outputs}, option=orjson.OPT_SERIALIZE_NUMPY)
        if not binary:
            return Response(header, media_type="application/json")
        content = b"".join([header, *(result.tobytes() for result in results)])
        return Response(content, headers={JSON_LENGTH: str(len(header))})

    async def ModelInfer(self, request):
        from tritonclient.grpc.service_pb2 import ModelInferResponse

        tensors = {
            tensor.name: np.frombuffer(raw, DTYPES[tensor.datatype]).reshape(tensor.shape)
            for tensor, raw in zip(request.inputs, request.raw_input_contents, strict=True)
        }
        results = await self.score(request.model_name, tensors)
        return ModelInferResponse(
            model_name=request.model_name,
            outputs=describe(results),
            raw_output_contents=[result.tobytes() for result in results],
        )


if __name__ == "__main__":
    proxy_http_port, proxy_grpc_port = map(int, sys.argv[1:])
    ray.init(
        address="local",
        num_cpus=1,
        resources={"TPU": 0},
        include_dashboard=False,
        log_to_driver=False,
        object_store_memory=100 * 2**20,
        runtime_env={"worker_process_setup_hook": "loopback.keep_grpc_on_loopback"},
        _temp_dir=os.path.join(os.environ["HOME"], "r"),
    )
    servicer = "tritonclient.grpc.service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server"
    serve.start(
        http_options={"host": "127.0.0.1", "port": proxy_http_port},
        grpc_options={
            "port": proxy_grpc_port,
            "grpc_servicer_functions": [servicer],
            "enable_reflection": False,
        },
    )
    serve.run(Classifier.bind())
    signal.pause()
