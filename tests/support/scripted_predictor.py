"""Another maker's v2 predictor, in this process: it records what it is sent and answers as it is told."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

LABEL = {"name": "label", "datatype": "INT64", "shape": [1], "data": [1]}
PROBABILITIES = {"name": "probabilities", "datatype": "FP32", "shape": [1, 2], "data": [0.25, 0.75]}
VERSION = "scripted"


class ScriptedPredictor(service_pb2_grpc.GRPCInferenceServiceServicer):
    """`script` holds the next answers: a list of outputs, or a pair of an HTTP status and a gRPC code."""

    def __init__(self, grpc_host="127.0.0.1", grpc_port=0):
        self.script, self.calls = [], []
        self._grpc = grpc.server(ThreadPoolExecutor(2))
        service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(self, self._grpc)
        self.grpc = f"{grpc_host}:{self._grpc.add_insecure_port(f'{grpc_host}:{grpc_port}')}"
        self._rest = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._rest.predictor = self
        self.http = f"127.0.0.1:{self._rest.server_port}"

    def __enter__(self):
        self._grpc.start()
        threading.Thread(target=self._rest.serve_forever).start()
        return self

    def __exit__(self, *_):
        self._grpc.stop(0)
        self._rest.shutdown()
        self._rest.server_close()

    def answer(self, headers, seconds, version):
        self.calls.append({"headers": headers, "seconds": seconds, "version": version})
        return self.script.pop(0) if self.script else [LABEL, PROBABILITIES]

    def ModelReady(self, request, context):
        return service_pb2.ModelReadyResponse(ready=True)

    def ModelMetadata(self, request, context):
        return service_pb2.ModelMetadataResponse(versions=[VERSION])

    def ModelInfer(self, request, context):
        answer = self.answer(
            dict(context.invocation_metadata()), context.time_remaining(), request.model_version
        )
        if isinstance(answer, tuple):
            context.abort(grpc.StatusCode[answer[1]], "as scripted")
        reply = service_pb2.ModelInferResponse()
        for output in answer:
            tensor = reply.outputs.add(
                name=output["name"], datatype=output["datatype"], shape=output["shape"]
            )
            getattr(tensor.contents, f"{output['datatype'].lower()}_contents").extend(output["data"])
        return reply


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(200, {"versions": [VERSION]})

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        version = self.path.partition("/versions/")[2].removesuffix("/infer")
        answer = self.server.predictor.answer(headers, int(headers["grpc-timeout"][:-1]) / 1000, version)
        if isinstance(answer, tuple):
            self._reply(answer[0], {"error": "as scripted"})
        else:
            self._reply(200, {"outputs": answer})

    def _reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass
