"""The protobuf messages of v2's gRPC service, generated from `v2.proto`."""

from pathlib import Path

from blocksight.core.protobuf import load_messages

SERVICE = "inference.GRPCInferenceService"

_classes = load_messages(Path(__file__).with_name("v2.binpb"))
ServerLiveResponse = _classes["inference.ServerLiveResponse"]
ServerReadyResponse = _classes["inference.ServerReadyResponse"]
ServerMetadataResponse = _classes["inference.ServerMetadataResponse"]
ModelReadyRequest = _classes["inference.ModelReadyRequest"]
ModelReadyResponse = _classes["inference.ModelReadyResponse"]
ModelMetadataRequest = _classes["inference.ModelMetadataRequest"]
ModelMetadataResponse = _classes["inference.ModelMetadataResponse"]
InferTensor = _classes["inference.InferTensor"]
ModelInferRequest = _classes["inference.ModelInferRequest"]
ModelInferResponse = _classes["inference.ModelInferResponse"]
