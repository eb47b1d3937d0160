"""`rewrite --float32`, and `--convert-interface` in both directions."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.agreement import random_inputs, with_opset
from support.models import CORPUS, name_of
from support.rewriting import as_model, attempt, expect_same, operators, refusal, rewritten
from support.runtime import compute
from support.tool import faults, inspect

HALVES = {"float16": TensorProto.FLOAT16, "bfloat16": TensorProto.BFLOAT16}
NETWORKS = [each for each in CORPUS if "_int" not in each.stem]


def interface_of(model):
    return [each.type.tensor_type.elem_type for each in (*model.graph.input, *model.graph.output)]


def halves_in(model):
    return {name for name, each in inspect(model).items() if each.get("dtype") in ("FLOAT16", "BFLOAT16")}


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize("path", NETWORKS[1::4], ids=name_of)
def test_a_network_goes_there_and_back_with_its_interface(path, half, tmp_path):
    model = onnx.load(path)
    narrow, _ = attempt(model, tmp_path, f"--{half}", "--convert-interface", "--verify")
    assert interface_of(narrow) == [HALVES[half] if each == TensorProto.FLOAT else each for each in interface_of(model)]
    wide, _ = attempt(narrow, tmp_path, "--float32", "--convert-interface", "--verify")
    assert interface_of(wide) == interface_of(model) and halves_in(wide) == set()
    assert operators(wide).count("Cast") <= operators(model).count("Cast")
    expect_same(model, wide, {"batch": 2, "seq": 5, "past": 3, "height": 32, "width": 32}, tolerance=5e-2)


# Each case is a graph of float16, whose elements are spelt as their bits: 15360 is 1, and 16384 is 2.
PLACES = {
    "a Constant": "{ k = Constant <value = float16[1] {16384}> () y = Mul (x, k) }",
    "a filler": "{ s = Shape (x) k = ConstantOfShape <value = float16[1] {16384}> (s) y = Mul (x, k) }",
    "casts": "{ f = Cast <to = 1> (x) s = Relu (f) y = Cast <to = 10> (s) }",
    "a cast of integers": "<int64[1] n = {3}> { k = Cast <to = 10> (n) y = Mul (x, k) }",
    "a dtype attribute": "<int64[2, 2] n = {0, 0, 0, 0}> { e = EyeLike <dtype = 10> (n) y = MatMul (x, e) }",
    "a sequence": """<int64 i = {0}> { e = SequenceEmpty <dtype = 10> () s = SequenceInsert (e, x)
        y = SequenceAt (s, i) }""",
    "branches": """<bool c = {1}> { y = If (c) <
        then_branch = t () => (float16[2] a) <float16[1] k = {16384}> { a = Mul (x, k) },
        else_branch = e () => (float16[2] b) { b = Neg (x) }> }""",
    "a loop": """<int64 n = {2}, bool c = {1}> { y = Loop (n, c, x) <body = b (int64 i, bool d, float16[2] s)
        => (bool e, float16[2] t) { e = Identity (d) t = Add (s, x) }> }""",
    "a function": """{ y = local.Scale <k = float16[1] {16384}> (x) }
        <domain: "local", opset_import: ["" : 21]> Scale <k> (a) => (b) {
        k = Constant <value: tensor = @k> () n = Constant <value = int64[1] {1}> () one = Cast <to = 10> (n)
        s = Mul (a, k) b = Add (s, one) }""",
    "a dtype that a call gives": """{ y = local.Twice <kind = 10> (x) }
        <domain: "local", opset_import: ["" : 21]> Twice <kind> (a) => (b) {
        n = Constant <value = int64[1] {2}> () two = Cast <to: int = @kind> (n) b = Mul (a, two) }""",
}


def half_model(rest, signature="(float16[2] x) => (float16[2] y)", opset=21):
    return as_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> g {signature} {rest}')


@pytest.mark.parametrize("place", PLACES)
def test_every_place_that_names_the_dtype_is_converted(place, tmp_path):
    model = half_model(PLACES[place])
    x = np.array([1.5, -3], np.float16)
    (expected,) = onnx.reference.ReferenceEvaluator(model).run(None, {"x": x})
    whole = rewritten(model, tmp_path, "--float32", "--convert-interface")
    assert "float16" not in onnx.printer.to_text(whole) and len(whole.functions) == (place == "a function")
    assert compute(whole, {"x": x.astype(np.float32)})["y"].tolist() == expected.tolist()
    inner = rewritten(model, tmp_path, "--float32")
    assert interface_of(inner) == interface_of(model) and halves_in(inner) == {"x", "y"}
    assert compute(inner, {"x": x})["y"].tolist() == expected.tolist()


def test_a_model_that_is_float32_within_is_not_changed(tmp_path):
    model = half_model(PLACES["casts"])
    result, report = attempt(model, tmp_path, "--float32")
    assert report["changes"] == [] and operators(result) == operators(model)


def test_a_sparse_weight_and_a_default_are_converted(tmp_path):
    model = half_model("{ a = Add (x, s) y = Mul (a, d) }", "(float16[2] x, float16[1] d = {16384}) => (float16[2] y)")
    parts = numpy_helper.from_array(np.array([3], np.float16), "s"), numpy_helper.from_array(np.array([1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2]))
    for flags, dtype in (((), np.float16), (("--convert-interface",), np.float32)):
        result, _ = attempt(model, tmp_path, "--float32", "--verify", *flags)
        assert compute(result, {"x": np.ones(2, dtype)})["y"].tolist() == [2, 8]
        assert numpy_helper.to_array(result.graph.initializer[0]).dtype == dtype


def test_the_bits_that_a_node_reads_stay_the_same(tmp_path):
    model = half_model("{ a = Neg (x) y = BitCast <to = 5> (a) }", "(float16[2] x) => (int16[2] y)", 26)
    result = rewritten(model, tmp_path, "--float32", "--convert-interface")
    assert compute(result, {"x": np.array([-1, -2], np.float32)})["y"].tolist() == [15360, 16384]


def test_an_unknown_operator_keeps_its_dtypes(tmp_path):
    nodes = "{ a = Neg (x) b = local.Odd <to = 10> (a, w) y = Abs (b) }"
    model = half_model(f"<float16[1] w = {{15360}}, float16[2] b> {nodes}")
    result = rewritten(model, tmp_path, "--float32", "--convert-interface")
    assert operators(result) == ["Neg", "Cast", "Odd", "Cast", "Abs"]
    odd = result.graph.node[2]
    assert halves_in(result) == {*odd.input, *odd.output} and odd.input[1] == "w" and odd.attribute[0].i == 10
    undeclared = half_model(f"<float16[1] w = {{15360}}> {nodes}")
    assert "the dtype of 'b' is not known" in refusal(undeclared, tmp_path, "--float32")


def test_a_sequence_at_the_interface_changes_only_on_request(tmp_path):
    model = half_model("{ a = Neg (x) y = SequenceConstruct (a, x) }", "(float16[2] x) => (seq(float16[2]) y)")
    assert "'y' is no tensor" in refusal(model, tmp_path, "--float32")
    wide, _ = attempt(model, tmp_path, "--float32", "--convert-interface", "--verify")
    assert wide.graph.output[0].type.sequence_type.elem_type.tensor_type.elem_type == TensorProto.FLOAT
    _, report = attempt(wide, tmp_path, "--float16", "--convert-interface", "--verify")
    assert report["notes"] == ["'y' stays float32, since it is no tensor"]


def test_a_converted_interface_needs_no_casts(tmp_path):
    graph = """g (float[2, 2] x, int64[1] i) => (float[2, 2] a, float[1, 2] y, float[2, 2] x)
        <float[2, 2] w = {1, 2, 3, 4}> { a = MatMul (x, w) y = Gather (a, i) }"""
    result, _ = attempt(with_opset(17, graph), tmp_path, "--float16", "--convert-interface", "--verify")
    assert operators(result) == ["MatMul", "Gather"] and faults(result) == []
    assert interface_of(result) == [TensorProto.FLOAT16, TensorProto.INT64, *[TensorProto.FLOAT16] * 3]


@pytest.mark.parametrize(
    ("nodes", "x", "fault"),
    [("y = Sin (x)", 998.39, "relative error"), ("y = Mul (x, x)", 300, "has inf where")],
    ids=["an input that is rounded", "an output that overflows"],
)
def test_an_interface_that_needs_float32_is_refused(nodes, x, fault, tmp_path):
    model = as_model(with_opset(17, f"g (float[1] x) => (float[1] y) {{ {nodes} }}"))
    np.savez(tmp_path / "x.npz", **random_inputs(model, x=[x]))
    flags = "--float16", "--verify", "--inputs", tmp_path / "x.npz"
    assert attempt(model, tmp_path, *flags)[0] is not None
    message = refusal(model, tmp_path, *flags, "--convert-interface")
    assert message.startswith("the inputs and outputs need float32") and fault in message
