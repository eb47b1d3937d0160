"""Dumps as onnx_ir really prints them, and those of other tools, which are named and not read."""

import functools
import warnings

import ml_dtypes
import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx import numpy_helper
from support.tool import HEADER, ROOT, faults, inspect, run

FLOAT = ir.DataType.FLOAT
PAIR = np.array([1, 2], np.float32)


class Foreign:
    """Stands for another library's tensor of two floats, of which onnx_ir prints the repr."""

    shape = (2,)

    def __init__(self, spelt):
        self.spelt = spelt

    def __array__(self, dtype=None):
        return PAIR

    def __repr__(self):
        return self.spelt

    def load(self):
        return ir.Tensor(PAIR)


def foreign(spelt):
    return ir.Tensor(Foreign(spelt), FLOAT)


def lazy(function):
    return ir.LazyTensor(function, FLOAT, ir.Shape([2]))


def dump(nodes, outputs, inputs=(), initializers=(), functions=()):
    graph = ir.Graph(inputs, outputs, nodes=nodes, initializers=initializers, opset_imports={"": 21, "my": 1}, name="g")
    return str(ir.Model(graph, ir_version=10, functions=functions))


def everywhere(tensor):
    """A dump that has the tensor in each place where onnx_ir prints one."""
    tensor.name = "w"
    weight = ir.Value(name="w", type=ir.TensorType(tensor.dtype), shape=tensor.shape, const_value=tensor)
    constant = ir.node("Constant", [], {"value": tensor}, outputs=[ir.Value(name="c", const_value=tensor)])
    use = ir.node("Use", [weight, constant.outputs[0]], {"all": ir.AttrTensors("all", [tensor] * 2)}, domain="my")
    return dump([constant, use], use.outputs, initializers=[weight])


def forms(text):
    """As printed, as a web page or a log flattens it, and as we format that."""
    flat = " ".join(text.split())
    return [text, flat, run("fmt", "-", stdin=flat).stdout.decode()]


def binary(text):
    return onnx.load_from_string(run("convert", "-", "--to", "onnx", stdin=text).stdout)


COMPLEX = np.array([1 + 2j, -0.5 - 1e-3j, 3j, np.inf + 0j])
WITH_DATA = {
    "parameter": foreign("Parameter containing:\ntensor([1., 2.], requires_grad=True)"),
    "on a device": foreign("tensor([1., 2.], device='cuda:0', grad_fn=<AddBackward0>)"),
    "complex64": ir.Tensor(COMPLEX.astype(np.complex64)),
    "complex128": ir.Tensor(np.array([[1e30 + 2e-30j], [-1 - 1j]])),
    "complex scalar": ir.Tensor(np.array(1.5 - 2j, np.complex64)),
    "packed": ir.PackedTensor(np.array([0x21, 0x0F], np.uint8), ir.DataType.INT4, shape=[3]),
    "bfloat16": ir.Tensor(np.array([0.1, -3], ml_dtypes.bfloat16)),
    "not finite": ir.Tensor(np.array([np.nan, -np.inf], np.float32)),
    "empty": ir.Tensor(np.zeros((0, 3), np.float32)),
    "strings": ir.StringTensor([b"a=)", b"it's"], shape=ir.Shape([2])),
    "array of strings": ir.StringTensor(np.array([[b"a"], [b"b, \\c"]])),
    "strings of a proto": ir.serde.deserialize_tensor(numpy_helper.from_array(np.array(["a", "b"]))),
}
WITHOUT_DATA = {
    "lambda": lazy(lambda: None),
    "method": lazy(Foreign("Net()").load),
    "partial": lazy(functools.partial(foreign, object(), key="a")),
    "fake": foreign("Parameter containing:\nParameter(FakeTensor(..., size=(2,), dtype=torch.float32))"),
    "meta": foreign("tensor(..., device='meta', size=(2,))"),
    "tensorflow": foreign("<tf.Tensor: shape=(2,), dtype=float32, numpy=array([1., 2.], dtype=float32)>"),
    "abridged": ir.Tensor(np.zeros((40, 40), np.float32)),
}


@pytest.mark.parametrize("name", WITH_DATA)
def test_a_tensor_s_repr_gives_its_elements(name):
    expected = ir.serde.serialize_tensor(WITH_DATA[name]) if "param" not in name and "device" not in name else None
    expected = PAIR if expected is None else numpy_helper.to_array(expected)
    for text in forms(everywhere(WITH_DATA[name])):
        assert faults(text) == []
        graph = binary(text).graph
        for tensor in (graph.initializer[0], graph.node[0].attribute[0].t, *graph.node[1].attribute[0].tensors):
            np.testing.assert_array_equal(numpy_helper.to_array(tensor), expected, strict=True)


@pytest.mark.parametrize("name", WITHOUT_DATA)
def test_a_repr_without_data_gives_a_type_and_no_binary(name):
    for text in forms(everywhere(WITHOUT_DATA[name])):
        assert faults(text) == []
        assert inspect(text)["c"]["shape"] == list(WITHOUT_DATA[name].shape)
        assert "'w'" in run("convert", "-", "--to", "onnx", stdin=text, code=2).stderr


def test_the_sample_of_reprs_has_its_shapes():
    assert inspect(ROOT / "tests/samples/reprs.onnxir")["y"]["shape"] == ["n", 2]


def test_loose_nodes_may_have_constant_results():
    known = ir.Value(name="c", const_value=ir.Tensor(PAIR), shape=ir.Shape(["Piecewise((2, n > 1), (2, True))"]))
    nodes = [ir.node("Constant", [], {"value_floats": [1.0, 2.0]}, outputs=[known])]
    nodes.append(ir.node("Neg", [known], outputs=[ir.Value(name="d", const_value=ir.Tensor(-PAIR))]))
    assert inspect("\n".join(map(str, nodes)))["d"]["shape"] == [2]


@pytest.mark.parametrize(
    "default", ["", "tanh", "two words", "bij,bjk->bik", "a, b", ",", "x,", "12", "None", "{}", "b"]
)
@pytest.mark.parametrize("is_last", [False, True])
def test_a_string_default_has_no_quotes(default, is_last):
    attributes = [ir.AttrString("word", default), ir.AttrFloat32("rate", 0.5)][:: -1 if is_last else 1]
    inner = ir.node("Neg", [given := ir.Value(name="a")])
    body = ir.Graph([given], inner.outputs, nodes=[inner], opset_imports={"": 21})
    call = ir.node("F", [x := ir.val("x", FLOAT, [2])], domain="my")
    for text in forms(
        dump([call], call.outputs, [x], functions=[ir.Function("my", "F", graph=body, attributes=attributes)])
    ):
        found = {each.name: each for each in binary(text).functions[0].attribute_proto}
        assert (found["word"].s.decode(), found["rate"].f) == (default, 0.5)


def test_a_list_of_graphs_has_signatures_and_no_nodes():
    x = ir.val("x", FLOAT, ["n"])

    def branch(name):
        weight = ir.val(name + "_w", const_value=ir.Tensor(PAIR, name=name + "_w"))
        inner = ir.node("Add", [x, weight], outputs=[ir.val(name + "_y", FLOAT, [2])])
        return ir.Graph([], inner.outputs, nodes=[inner], initializers=[weight], name=name)

    switch = ir.node("Switch", [x], {"cases": ir.AttrGraphs("cases", [branch("a"), branch("b")])}, domain="my")
    after = ir.node("Shape", [x], outputs=[ir.Value(name="after")])
    printed = dump([switch, after], [*switch.outputs, *after.outputs], [x])
    for text in [*forms(printed), run("convert", "-", stdin=printed).stdout.decode()]:
        assert faults(text) == []
        assert inspect(text)["after"]["shape"] == [1]
        assert "'a_y', 'b_y'" in run("convert", "-", "--to", "onnx", stdin=text, code=2).stderr


def test_a_type_attribute_may_have_formulas():
    shape = ir.Shape(["n + 1", None, 3])
    node = ir.node("Optional", [], {"type": ir.AttrTypeProto("type", ir.TypeAndShape(ir.TensorType(FLOAT), shape))})
    dims = binary(dump([node], node.outputs)).graph.node[0].attribute[0].tp.tensor_type.shape.dim
    assert [each.dim_param or each.dim_value for each in dims] == ["n + 1", 0, 3]


@pytest.mark.parametrize(
    ("call", "value"),
    [
        ('Cast(%"x") {to=INT64}', 7),
        ('Transpose(%"x") {perm=[np.int64(1), np.int64(0)]}', [1, 0]),
        ('Elu(%"x") {alpha=np.float32(0.5)}', 0.5),
    ],
)
def test_a_number_may_be_spelt_as_python_holds_it(call, value):
    text = f'graph(name=g, inputs=(%"x"<FLOAT,[2,3]>), outputs=(%"y"<?,?>),) {{ %"y"<?,?> ⬅️ ::{call} }}'
    assert faults(text) == []
    printed = run("convert", "-", "--to", "text", stdin=text).stdout.decode()
    assert f"= {value}>" in printed


@pytest.mark.parametrize(
    ("spelt", "domain", "name"),
    [("com.example,Handle", "com.example", "Handle"), ("Handle", "", "Handle"), ("a, b.C", "a", "b.C"), ("", "", "")],
)
def test_an_opaque_type_needs_no_quotes(spelt, domain, name):
    opaque = binary(HEADER + f"g (opaque({spelt}) x) => (opaque({spelt}) x) {{}}").graph.input[0].type.opaque_type
    assert (opaque.domain, opaque.name) == (domain, name)


def printable_graph(graph):
    with warnings.catch_warnings(action="ignore"):
        return onnx.helper.printable_graph(graph)


MODEL = onnx.load(ROOT / "examples/pointcloud.onnx")
TORCHSCRIPT = """Exported graph: graph(%x : Float(1, 4, strides=[4, 1], requires_grad=0, device=cpu),
      %fc.weight : Float(2, 4, strides=[4, 1], requires_grad=1, device=cpu)):
  %y : Float(1, 2, strides=[2, 1], device=cpu) = onnx::Gemm[transB=1](%x, %fc.weight) # net.py:7:0
  return (%y)
"""
OTHERS = {
    "printable_graph": (printable_graph(MODEL.graph), "printable_graph"),
    "a line of it": ("  %y = Conv[group = 1](%x, %w)\n", "printable_graph"),
    "nameless": (printable_graph(onnx.GraphProto(node=MODEL.graph.node[:1])), "printable_graph"),
    "verbose": (TORCHSCRIPT, "verbose=True"),
    "a line of that": (TORCHSCRIPT.splitlines()[2], "verbose=True"),
    "fx": ("graph():\n    %x : [num_users=1] = placeholder[target=x]\n    return (x,)\n", "FX graph"),
    "repr": (repr(ir.serde.deserialize_model(MODEL)), "repr()"),
}


@pytest.mark.parametrize("name", OTHERS)
def test_another_tool_s_dump_is_named(client, tmp_path, name):
    text, tool = OTHERS[name]
    for suffix in ("onnxir", "onnxtxt", "log"):
        (path := tmp_path / f"dump.{suffix}").write_text("exporting...\n" * (suffix == "log") + text)
        [fault] = faults(path)
        assert tool in fault["message"] and "print" in fault["message"]
        [shown] = client.open(path.read_text(), path.as_uri()).diagnostics(4)
        assert shown["message"] == fault["message"]
    assert tool in run("convert", path, "--to", "onnx", code=(1, 2)).stderr


def test_a_model_after_another_tool_s_dump_is_read():
    display = (ROOT / "tests/samples/control_flow.onnxir").read_text()
    assert inspect(TORCHSCRIPT + display) == inspect(display)
