"""What FastAPI's OpenAPI document cannot learn from routes that read their own bodies, and its page."""

from importlib.resources import files
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from blocksight.core.result import Result

_STRING = {"type": "string"}
_OBJECT = {"type": "object"}


def _array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "required": required, "properties": properties}


def _response(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


_TENSOR = _object(
    ["name", "datatype", "shape"],
    name=_STRING,
    datatype=_STRING,
    shape=_array({"type": "integer"}),
    parameters=_OBJECT,
    data={**_array({}), "description": "Flat or nested. A missing FP32 value is null."},
)
INFER_REQUEST = _object(
    ["inputs"],
    id=_STRING,
    parameters=_OBJECT,
    inputs=_array(_TENSOR),
    outputs=_array(_object(["name"], name=_STRING, parameters=_OBJECT)),
)
INFER_REPLY = _object(
    ["model_name", "outputs"], model_name=_STRING, model_version=_STRING, id=_STRING, outputs=_array(_TENSOR)
)
_MEASUREMENT = {**_OBJECT, "description": "An OONI measurement, as the probe wrote it."}
_V1_REQUEST = {"anyOf": [_object(["instances"], instances=_array(_MEASUREMENT)), _MEASUREMENT]}
_RESULT = msgspec.json.schema(Result)["$defs"]["Result"]
_EXPLANATION = _object(
    ["result", "hops", "baseline_probability", "contributions"],
    result=_RESULT,
    hops=_array(_OBJECT),
    baseline_probability={"type": "number"},
    contributions=_array(_OBJECT),
)
V1_REPLIES = (
    _object(["predictions"], predictions=_array(_RESULT)),
    _object(["explanations"], explanations=_array(_EXPLANATION)),
)
_ERROR = _response("What went wrong", _object(["error"], error=_STRING))

GUARDED: dict[str, Any] = {"security": [{"token": []}]}
VERSIONED = {"parameters": [{"name": "version", "in": "path", "required": True, "schema": _STRING}]}


def operation(request: dict[str, Any], reply: dict[str, Any], example: Any) -> dict[str, Any]:
    content = {"application/json": {"schema": request, "example": example}}
    return {
        "requestBody": {"required": True, "content": content},
        "responses": {"200": _response("Success", reply), "default": _ERROR},
    }


def v1_operation(reply: dict[str, Any], instance: dict[str, Any]) -> dict[str, Any]:
    return operation(_V1_REQUEST, reply, instance)


def describe(app: FastAPI, title: str, version: str) -> None:
    """Call it after the last route has been added."""
    # Unlike FastAPI's Swagger UI, this page loads no script from another site, and so works offline.
    page = files(__package__).joinpath("docs.html").read_bytes()
    app.add_route("/docs", lambda request: HTMLResponse(page), include_in_schema=False)
    app.title, app.version = title, version
    app.openapi().setdefault("components", {})["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer"}
    }
