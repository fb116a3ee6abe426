"""The protobuf messages of v2's gRPC service.

They live in a pool of their own: kserve and tritonclient each register these names in the default
pool, so code that used either's classes could not share a process with the other.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "inference.GRPCInferenceService"

_TENSOR = "string name 1, string datatype 2, int64[] shape 3"
_INFER = "string model_name 1, string model_version 2, string id 3, Parameter[] parameters 4"
# Fields that are never read are left out. On the wire a map is a list of key and value pairs, and a
# message is bytes: a request's inputs are left as such, to be parsed as Tensors only when they are new.
_MESSAGES = {
    "Flag": "bool value 1",
    "ModelRequest": "string name 1, string version 2",
    "ServerMetadataResponse": "string name 1, string version 2, string[] extensions 3",
    "TensorMetadata": _TENSOR,
    "ModelMetadataResponse": (
        "string name 1, string[] versions 2, string platform 3, "
        "TensorMetadata[] inputs 4, TensorMetadata[] outputs 5"
    ),
    "ParameterValue": "int64 int64_param 2, uint64 uint64_param 5",
    "Parameter": "string key 1, ParameterValue value 2",
    "Contents": (
        "bool[] bool_contents 1, int32[] int_contents 2, int64[] int64_contents 3, "
        "uint32[] uint_contents 4, uint64[] uint64_contents 5, float[] fp32_contents 6, "
        "double[] fp64_contents 7, bytes[] bytes_contents 8"
    ),
    "Tensor": f"{_TENSOR}, Contents contents 5",
    "RequestedOutput": "string name 1",
    "ModelInferRequest": (
        f"{_INFER}, bytes[] inputs 5, RequestedOutput[] outputs 6, bytes[] raw_input_contents 7"
    ),
    "ModelInferResponse": f"{_INFER}, Tensor[] outputs 5, bytes[] raw_output_contents 6",
}


def _build() -> dict[str, Any]:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="v2.proto", syntax="proto3")
    for message_name, declarations in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for declaration in declarations.split(","):
            kind, name, number = declaration.split()
            label = kinds.LABEL_REPEATED if kind.endswith("[]") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            kind = kind.removesuffix("[]")
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in _MESSAGES}


_classes = _build()
Flag = _classes["Flag"]
"""The reply to ServerLive, ServerReady and ModelReady alike."""
ModelRequest = _classes["ModelRequest"]
"""The request of ModelReady and ModelMetadata alike."""
ServerMetadataResponse = _classes["ServerMetadataResponse"]
ModelMetadataResponse = _classes["ModelMetadataResponse"]
Tensor = _classes["Tensor"]
ModelInferRequest = _classes["ModelInferRequest"]
ModelInferResponse = _classes["ModelInferResponse"]
