"""Models of other kinds than one long graph, as ONNX text. They are made once, in build/bench."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import onnx
from models import COPIES, EXECUTABLE, FOLDER, UNIT, binary
from onnx import TensorProto, compose, helper


def in_one_if(nodes: int) -> onnx.ModelProto:
    """A decoder that is all in one branch, as exporters merge one with a cache and one without."""
    model = onnx.load(binary(nodes))
    graph = model.graph
    outputs = [onnx.ValueInfoProto(name=each.name) for each in graph.output]
    taken = helper.make_graph(graph.node, "with_cache", [], outputs)
    zeros = [helper.make_node("Constant", [], [f"no {each.name}"], value_float=0.0) for each in outputs]
    other = helper.make_graph(zeros, "without", [], [onnx.ValueInfoProto(name=each.output[0]) for each in zeros])
    for each in graph.output:
        each.name = f"chosen {each.name}"
    del graph.node[:]
    graph.input.append(helper.make_tensor_value_info("use_cache", TensorProto.BOOL, []))
    chosen = [each.name for each in graph.output]
    graph.node.append(helper.make_node("If", ["use_cache"], chosen, then_branch=taken, else_branch=other))
    return model


def nested_functions(nodes: int) -> onnx.ModelProto:
    """Each copy of the transformer is a function, which another function calls."""
    model = onnx.load(UNIT)
    unit = model.graph
    given = [each.name for each in [*unit.input, *unit.initializer]]
    result = unit.output[0].name
    calls, outputs = [], []
    model.opset_import.append(helper.make_opsetid("local", 1))
    for at in range(COPIES[nodes]):
        body = compose.add_prefix_graph(unit, f"/block.{at}", rename_edges=False, rename_inputs=False)
        inner = [each.name for each in [*body.input, *body.initializer]]
        call = helper.make_node(f"Block{at}", given, [result], domain="local")
        model.functions.extend(
            [
                helper.make_function(
                    "local", f"Block{at}", inner, [body.output[0].name], body.node, model.opset_import
                ),
                helper.make_function("local", f"Layer{at}", given, [result], [call], model.opset_import),
            ]
        )
        calls.append(helper.make_node(f"Layer{at}", given, [f"result{at}"], domain="local"))
        outputs.append(onnx.ValueInfoProto(name=f"result{at}", type=unit.output[0].type))
    model.graph.CopyFrom(helper.make_graph(calls, "nested", unit.input, outputs, unit.initializer))
    return model


def long_list(count: int) -> str:
    words, numbers = ", ".join(f'"word{at}"' for at in range(count)), ", ".join(map(str, range(count)))
    node = f"y = ai.onnx.ml.LabelEncoder <keys_strings = [{words}], values_int64s = [{numbers}]> (x)"
    return f'<ir_version: 10, opset_import: ["ai.onnx.ml" : 4]>\ng (string[n] x) => (y) {{\n  {node}\n}}\n'


def many_inputs(count: int) -> str:
    names = [f"x{at}" for at in range(count)]
    inputs, node = ",\n".join(f"float[n] {name}" for name in names), f"y = Sum ({', '.join(names)})"
    return f'<ir_version: 10, opset_import: ["" : 21]>\ng ({inputs}) => (y) {{\n  {node}\n}}\n'


def text_of(kind: Callable[[int], onnx.ModelProto], nodes: int) -> Path:
    path = FOLDER / f"{nodes}-{kind.__name__}.onnxtxt"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        onnx.save(kind(nodes), path.with_suffix(".onnx"))
        subprocess.run([EXECUTABLE, "convert", path.with_suffix(".onnx"), "-o", path], check=True)
    return path
