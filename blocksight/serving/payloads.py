"""Between what the codecs read and write, and the SDK's types that a model's hooks take and give."""

from blocksight.core.runner import Scores
from blocksight.core.schema import Tensors
from blocksight.serving import sdk
from blocksight.serving.contract import FEATURES
from blocksight.serving.inference import DecodedRequest, Output, Reply
from blocksight.serving.tensors import describe, feature_tensors


def to_infer_request(model_name: str, request: DecodedRequest) -> sdk.InferRequest:
    """Take the inputs out of `request`, so that the model can free a large body once it has read it."""
    inputs, request.inputs = request.inputs, {}
    tensors = feature_tensors(inputs, request.rows) if request.signature is FEATURES else inputs
    return sdk.InferRequest(
        model_name,
        [
            sdk.InferInput(spec.name, [request.rows, *spec.shape[1:]], spec.datatype, tensors[spec.name])
            for spec in request.signature.inputs
        ],
        request.id,
        request_outputs=[sdk.RequestedOutput(name) for name in request.outputs],
    )


def input_tensors(request: sdk.InferRequest) -> Tensors:
    return {tensor.name: tensor.data for tensor in request.inputs}


def to_infer_response(request: sdk.InferRequest, scores: Scores, **others: Output) -> sdk.InferResponse:
    tensors: dict[str, Output] = {"label": scores.label, "probabilities": scores.probabilities, **others}
    outputs = []
    for name, tensor in tensors.items():
        datatype, shape = describe(tensor)
        outputs.append(sdk.InferOutput(name, list(shape), datatype, tensor))
    return sdk.InferResponse(request.id, request.model_name, outputs, scores.model_version)


def to_reply(response: sdk.InferResponse) -> Reply:
    return Reply(response.model_version, {output.name: output.data for output in response.outputs})
