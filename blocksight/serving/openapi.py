"""What FastAPI's OpenAPI document cannot learn from routes that read their own bodies, and its page."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from blocksight.core.mechanisms import Mechanism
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
_SCHEMAS = "#/components/schemas/{name}"
_MEASUREMENT = {"$ref": _SCHEMAS.format(name="Measurement")}
_V1_REQUEST = {"anyOf": [_object(["instances"], instances=_array(_MEASUREMENT)), _MEASUREMENT]}
_RESULT = msgspec.json.schema(Result)["$defs"]["Result"]
_RESULT["properties"]["mechanism"]["x-meanings"] = {each.value: each.meaning for each in Mechanism}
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


def describe(app: FastAPI, title: str, version: str, tests: Mapping[str, type] = {}) -> None:
    """Call it after the last route has been added. `tests` has the type that reads each `test_name`."""
    # Unlike FastAPI's Swagger UI, this page loads no script from another site, and so works offline.
    page = files(__package__).joinpath("docs.html").read_bytes()
    app.add_route("/docs", lambda request: HTMLResponse(page), include_in_schema=False)
    app.title, app.version = title, version
    app.openapi()["components"] = {
        "schemas": _measurement_schemas(tests) if tests else {},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }


def _measurement_schemas(tests: Mapping[str, type]) -> dict[str, Any]:
    references, schemas = msgspec.json.schema_components(tests.values(), ref_template=_SCHEMAS)
    for name, reference in zip(tests, references, strict=True):
        schema = schemas[reference["$ref"].rpartition("/")[2]]
        schema["description"] = f"A measurement of OONI's {name} test. Other fields are ignored."
        del schema["properties"]["model_version"]
        # A measurement that names no test is read as one of a website.
        usual = name == "web_connectivity"
        schema["properties"]["test_name"] = {"enum": [name, None] if usual else [name]}
        schema["required"] = ["input" if usual else "test_name"]
    return schemas | {"Measurement": {"oneOf": list(references)}}
