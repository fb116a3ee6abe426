"""ONNX files that meet the contract, or break it in one way. The score is the first feature."""

import onnx
from onnx import TensorProto, helper

from support.v2 import NAMES


def tiny_model(version="v1", opset=17, metadata=None, inputs=None, label="label", tile_rows=False):
    """`inputs` and `metadata` override the contract's entries; None removes one."""
    declared = {
        name: (TensorProto.INT64 if name == "http_status_code" else TensorProto.FLOAT, [None, 1])
        for name in NAMES
    } | (inputs or {})
    nodes = [
        helper.make_node("Constant", [], ["one"], value_float=1.0),
        helper.make_node("Sub", ["one", NAMES[0]], ["rest"]),
        helper.make_node("Concat", ["rest", NAMES[0]], ["pairs"], axis=1),
        helper.make_node("Concat", ["pairs"] * (2 if tile_rows else 1), ["probabilities"], axis=0),
        helper.make_node("ArgMax", ["pairs"], [label], axis=1, keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, *kind) for name, kind in declared.items() if kind],
        [
            helper.make_tensor_value_info(label, TensorProto.INT64, [None]),
            helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, 2]),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    keys = {"voidly_model_version": version, "voidly_feature_count": "12", "voidly_target_opset": "17"}
    onnx.helper.set_model_props(
        model, {key: value for key, value in (keys | (metadata or {})).items() if value}
    )
    return model.SerializeToString()


def put(path, content):
    scratch = path.with_suffix(".part")
    scratch.write_bytes(content)
    return scratch.replace(path)
