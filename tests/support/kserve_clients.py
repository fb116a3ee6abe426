"""Calls services with KServe's own clients: [[url, gRPC address, inputs], ...] in, their answers out."""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig

MODEL = "censorship-classifier"


def request(entries, binary):
    inputs = []
    for entry in entries:
        tensor = InferInput(entry["name"], entry["shape"], entry["datatype"], entry["data"])
        if binary:
            dtype = {"FP32": np.float32, "INT64": np.int64, "BYTES": object}[entry["datatype"]]
            tensor.set_data_from_numpy(np.array(entry["data"], dtype).reshape(entry["shape"]))
        inputs.append(tensor)
    return InferRequest(MODEL, inputs)


async def ask(url, address, entries):
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as rest, InferenceGRPCClient(address) as grpc:
        health = [
            *(await rest.is_server_live(url), await rest.is_server_ready(url)),
            *(await grpc.is_server_live(), await grpc.is_server_ready()),
            *(await rest.is_model_ready(url, MODEL), await grpc.is_model_ready(MODEL)),
        ]
        replies = []
        for binary in (False, True):
            replies.append(await rest.infer(url, request(entries, binary), MODEL))
            replies.append(await grpc.infer(request(entries, binary)))
    scores = [reply.get_output_by_name("probabilities").as_numpy().tolist() for reply in replies]
    return {"health": health, "probabilities": scores}


async def main():
    print(json.dumps([await ask(*case) for case in json.load(sys.stdin)]))


asyncio.run(main())
