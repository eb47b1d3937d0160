#!/usr/bin/env python3
"""Writes the table of ONNX Runtime's own operators, from the schemas of the installed runtime.

Usage: ./dev exec python tools/runtime_schemas.py

include/onnx_lsp/operators/runtime_schemas.h describes the notation of a row.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import AttributeProto, TensorProto, helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_core

TABLE = Path(__file__).parents[1] / "src/operators/catalog/runtime/schemas.cpp"
MARKS = {"Single": "", "Optional": "?", "Variadic": "*"}

TEMPLATE = """\
// The signatures of ONNX Runtime {version}'s own operators. tools/runtime_schemas.py writes this file, so do not
// edit it.

#include "onnx_lsp/operators/runtime_schemas.h"

namespace onnx_lsp {{

std::span<const RuntimeSchema> runtime_schemas() {{
  // clang-format off
  static constexpr RuntimeSchema rows[] = {{
{rows}
  }};
  // clang-format on
  return rows;
}}

}}  // namespace onnx_lsp
"""


@dataclass
class Parameter:
    name: str
    type: str
    mark: str


def own_schemas() -> dict[tuple[str, str], list[Any]]:
    """Gives the versions of each operator that the standard lacks at their opset, newest first."""
    found = defaultdict(list)
    for schema in sorted(runtime_core.get_all_operator_schema(), key=lambda each: -each.since_version):
        if not schema.deprecated and not onnx.defs.has(schema.name, schema.since_version, schema.domain):
            found[schema.domain, schema.name].append(schema)
    return dict(sorted(found.items()))


def type_text(name: str) -> str:
    return name.removeprefix("tensor(").removesuffix(")") if name.startswith("tensor(") else name


def parameters_text(versions: list[list[Any]]) -> str:
    """Spells the inputs or the outputs. One that any version may leave out is optional."""
    merged: list[Parameter] = []
    for parameters in versions:
        merged += [
            Parameter(each.name, type_text(each.typeStr), MARKS[each.option.name]) for each in parameters[len(merged) :]
        ]
    for at, parameter in enumerate(merged):
        if any(at >= len(parameters) or parameters[at].option.name == "Optional" for parameters in versions):
            parameter.mark = "?"
    return " ".join(f"{each.name}:{each.type}{each.mark}" for each in merged)


def default_text(attribute: Any) -> str:
    default = AttributeProto.FromString(attribute._default_value)
    if default.type == AttributeProto.UNDEFINED:
        return ""
    if default.type == AttributeProto.INT:
        return f"={default.i}"
    if default.type == AttributeProto.FLOAT:
        return f"={np.float32(default.f)!s}"
    if default.type == AttributeProto.STRING and default.s.decode().isidentifier():
        return f"={default.s.decode()}"
    raise ValueError(f"the table has no notation for the default of '{attribute.name}'")


def attributes_text(versions: list[Any]) -> str:
    """Spells the attributes of all versions. Only one that every version requires is required."""
    attributes = {name: each for schema in reversed(versions) for name, each in schema.attributes.items()}
    words = []
    for name, each in sorted(attributes.items()):
        is_required = all(name in schema.attributes and schema.attributes[name].required for schema in versions)
        words.append(f"{name}:{each.type.name}{'!' if is_required else default_text(each)}")
    return " ".join(words)


def types_text(versions: list[Any]) -> str:
    allowed: dict[str, set[str]] = defaultdict(set)
    for schema in versions:
        for constraint in schema.type_constraints:
            allowed[constraint.type_param_str].update(map(type_text, constraint.allowed_type_strs))
    return ";".join(f"{name}:{' '.join(sorted(types))}" for name, types in sorted(allowed.items()))


def takes_other_attributes(schema: Any) -> bool:
    """Asks the runtime to load a node with an attribute that is not declared, since a schema does not say this.

    The node's inputs have a type that no operator takes, so the runtime stops before it infers any shape.
    """
    inputs = ["x"] * max(schema.min_input, 1)
    outputs = [f"y{at}" for at in range(max(schema.min_output, 1))]
    node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain, undeclared=1)
    mapping = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    graph = helper.make_graph([node], "g", [helper.make_value_info("x", mapping)], [])
    opsets = {"": 21, schema.domain: schema.since_version}
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid(*o) for o in opsets.items()])
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        runtime_core.InferenceSession(options, model.SerializeToString(), False, False)
    except (runtime_core.InvalidGraph, runtime_core.Fail) as error:
        return "Unrecognized attribute: undeclared" not in str(error)
    return True


def row(domain: str, name: str, versions: list[Any]) -> str:
    fields = [
        parameters_text([schema.inputs for schema in versions]),
        parameters_text([schema.outputs for schema in versions]),
        attributes_text(versions),
        types_text(versions),
    ]
    lines = [f'"{domain}", "{name}"', *(f'"{field}"' for field in fields)]
    if takes_other_attributes(versions[0]):
        lines.append("true")
    return "    {" + ",\n     ".join(lines) + "},"


def table() -> str:
    rows = "\n".join(row(domain, name, versions) for (domain, name), versions in own_schemas().items())
    return TEMPLATE.format(version=onnxruntime.__version__.rpartition(".")[0], rows=rows)


if __name__ == "__main__":
    TABLE.write_text(table())
