"""Nonsense and files that change: no crash, no hang, no stale answer."""

import os
import random
import shutil

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from support.limits import capped
from support.tool import HEADER, IS_SANITIZED, ROOT, run

ABSURD = [0, 0, 1, 1, 2, 3, -1, -1, -7, 2**31, 2**40, 2**63 - 1, -(2**63)]
SHAPES = [
    None,
    [],
    [0],
    [1],
    [3],
    ["n"],
    [2, 3],
    ["n", 0],
    [1, 2, 3],
    ["n", 4, "m"],
    [1, 2, 4, 4],
    ["n", 2, "h", "w"],
    [2**62, 2**62],
    [1] * 5,
]


def absurd_attribute(name, kind, generator):
    def some(make):
        return [make() for _ in range(generator.choice([0, 1, 2, 2, 3, 4]))]

    values = {
        AttributeProto.INT: lambda: generator.choice(ABSURD),
        AttributeProto.FLOAT: lambda: generator.choice([0.0, -1.0, 1e38, float("nan")]),
        AttributeProto.STRING: lambda: generator.choice(
            ["", "NOTSET", "SAME_UPPER", "ij,jk->ik", "...,->", "none", "forward"]
        ),
        AttributeProto.INTS: lambda: some(lambda: generator.choice(ABSURD)),
        AttributeProto.FLOATS: lambda: some(lambda: generator.choice([0.0, 2.0, 1e38])),
        AttributeProto.STRINGS: lambda: some(lambda: "a"),
        AttributeProto.TENSOR: lambda: TensorProto(
            data_type=generator.choice([0, 1, 7]), dims=some(lambda: generator.choice(ABSURD))
        ),
        AttributeProto.GRAPH: lambda: helper.make_graph(
            [], "body", *(some(lambda: onnx.ValueInfoProto(name="v")) for _ in "io")
        ),
    }
    return [helper.make_attribute(name, values[kind](), attr_type=kind)] if kind in values else []


def absurd_input(graph, parameter, generator):
    """Mostly of a type that the operator takes, so that the node gets as far as its shape rule."""
    name, how = f"v{len(graph.input)}_{len(graph.initializer)}", generator.random()
    allowed = sorted(each[7:-1].upper() for each in parameter.types if each.startswith("tensor("))
    dtype = next(
        (each for each in ("FLOAT", "INT64", "INT32", "BOOL", "UINT8") if each in allowed),
        allowed[0] if allowed else "FLOAT",
    )
    dtype = getattr(TensorProto, dtype) if how > 0.03 else generator.randrange(20)
    if 0.03 < how < 0.06:
        return ""
    if dtype in (TensorProto.INT64, TensorProto.INT32, TensorProto.FLOAT) and how > (
        0.8 if dtype == TensorProto.FLOAT else 0.3
    ):
        shape = generator.choice([[], [0], [1], [1], [2], [3], [4], [2, 2]])
        array = np.array([generator.choice(ABSURD) for _ in range(int(np.prod(shape)))], np.int64).reshape(shape)
        graph.initializer.append(numpy_helper.from_array(array.astype(helper.tensor_dtype_to_np_dtype(dtype)), name))
    else:
        is_sequence = any(each.startswith("seq") for each in parameter.types) and (not allowed or how > 0.7)
        make = helper.make_tensor_sequence_value_info if is_sequence else helper.make_tensor_value_info
        graph.input.append(make(name, dtype, generator.choice(SHAPES)))
    return name


def absurd_model(schemas, seed, count):
    generator, graph = random.Random(seed), onnx.GraphProto(name="g")
    for schema in schemas * count:
        node = graph.node.add(op_type=schema.name, domain=schema.domain)
        inputs = generator.randint(
            max(0, schema.min_input - (generator.random() < 0.05)), min(schema.max_input, len(schema.inputs) + 2)
        )
        node.input.extend(
            absurd_input(graph, schema.inputs[min(at, len(schema.inputs) - 1)], generator) for at in range(inputs)
        )
        outputs = generator.randint(schema.min_output, min(schema.max_output, schema.min_output + 3))
        node.output.extend(f"o{len(graph.node)}_{at}" if generator.random() > 0.05 else "" for at in range(outputs))
        for name, attribute in sorted(schema.attributes.items()):
            if attribute.required or generator.random() < 0.3:
                node.attribute.extend(absurd_attribute(name, int(attribute.type), generator))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(schemas[0].domain, schemas[0].since_version)])


def test_every_operator_at_every_opset_survives_nonsense():
    def survives(schemas):
        model = absurd_model(schemas, 0, int(os.environ.get("ONNX_LSP_SWEEP", "10" if IS_SANITIZED else "40")))
        return capped("summary", "-", "--json", stdin=model.SerializeToString(), code=None).returncode in (0, 1)

    both = [*get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()]
    by_opset = {}
    for key, schema in sorted({(each.domain, each.since_version, each.name): each for each in both}.items()):
        by_opset.setdefault(key[:2], []).append(schema)
    failing = {
        opset: [each.name for each in schemas if not survives([each])]
        for opset, schemas in by_opset.items()
        if not survives(schemas)
    }
    assert failing == {}


def test_a_model_that_is_rewritten_while_open_shows_no_stale_weights(client, tmp_path):
    shutil.copy(ROOT / "tests/corpus/resnet_script.onnx", path := tmp_path / "m.onnx")
    model = onnx.load(path)
    weight = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    view, place = client.view(path), f'%"|{weight.name}"'
    assert "zero 0," in view.hover(place)
    os.truncate(path, 1000)
    assert "No elements to show" in view.hover(place)
    assert "truncated" in client.request("onnx/view", {"uri": path.as_uri()})["text"]
    weight.raw_data = bytes(len(weight.raw_data))
    onnx.save(model, path)
    assert "zero 0," not in view.hover(place)
    assert client.request("onnx/view", {"uri": path.as_uri()})["text"] == view.text
    assert "min 0, max 0" in view.hover(place)


@pytest.mark.parametrize("location", ["pipe", "link", "../secret", "/etc/passwd"])
def test_external_data_out_of_bounds_is_neither_read_nor_written(tmp_path, location):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "secret").write_text("12345678")
    os.mkfifo(folder / "pipe")
    (folder / "link").symlink_to("../secret")
    (path := folder / "m.onnxtxt").write_text(
        HEADER + f'g () => (int64[1] w) <int64[1] w = ["location": "{location}"]> {{}}'
    )
    assert " = [" not in run("inspect", path).stdout.decode()
    (other := folder / "other").mkdir()
    for options in ([], ["--inline-weights"]):
        run("convert", path, "-o", other / "m.onnx", *options, code=2)
    assert list(other.iterdir()) == [] and not (folder / "secret").exists()


def test_a_binary_cannot_name_another_file_as_its_own(tmp_path):
    (tmp_path / "secret").write_text("12345678")
    tensor = TensorProto(name="w", data_type=TensorProto.UINT8, dims=[8])
    for key, value in {"location": str(tmp_path / "secret"), "length": "8", "embedded": "raw_data"}.items():
        tensor.external_data.add(key=key, value=value)
    onnx.save(helper.make_model(helper.make_graph([], "g", [], [], [tensor])), path := tmp_path / "m.onnx")
    for source in (path, "-"):
        assert b"12345678" not in run("convert", source, "--to", "onnx", stdin=path.read_bytes(), code=(0, 2)).stdout
