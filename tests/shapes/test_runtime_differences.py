"""Where ONNX Runtime differs from the specification or from onnx.shape_inference, and what it alone refuses."""

import onnx
import pytest
from support.runtime import compute, make_inputs
from support.tool import faults, inspect

HEADER = '<ir_version: 8, opset_import: ["" : 17]>\n'


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


@pytest.mark.parametrize(
    "text",
    [
        "g (float[1,2,4,4] x) => (y) <float[0] e = {}, int64[4] to = {1,2,6,6}> { y = Resize (x, e, e, to) }",
        "g (float[1,2,4,4] x, float[3,2,1,1] w) => (y) <float[0] e = {}> { y = Conv (x, w, e) }",
        "g (float[3,4] x, float[4] w) => (y) <float[0] e = {}> { y = LayerNormalization (x, w, e) }",
        "g (float[3,4] x) => (y) <int64[0] e = {}> { y = ReduceSum (x, e) }",
        "g (float[3,4] x) => (y) { y = ReduceMax <axes = [0], keepdims = 2> (x) }",
        "g (float[3,1] x, float[4] slope) => (y) { y = PRelu (x, slope) }",
        """g (float[3,4] x) => (y) <int64[3] ones = {1,1,1}, int64 at = {0}> {
          rows = SplitToSequence <keepdims = 0> (x, ones)  y = SequenceAt (rows, at) }""",
    ],
)
def test_what_onnx_runtime_runs_has_its_shape_and_no_fault(text):
    model = parse(text)
    assert faults(model) == []
    assert inspect(model)["y"]["shape"] == list(compute(model, make_inputs(model, {}))["y"].shape)


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("float[1,1,10,10] x", "k = Constant <value_floats = [1.0, 1.0, 0.7, 0.7]> ()  a = Resize (x, , k)"),
        (
            "float[1,1,5,5] x",
            "a = MaxPool <kernel_shape = [2,2], strides = [2,2], pads = [1,1,1,1], ceil_mode = 1> (x)",
        ),
        ("float[1,128,1] x", "k = Constant <value_int = 16> ()  a = STFT (x, k, , k)"),
        (
            "float[3,4] x",
            "k = Constant <value_int = 1> ()  s = SplitToSequence <keepdims = 0> (x, k)  a = SequenceAt (s, k)",
        ),
    ],
)
def test_a_shape_that_upstream_writes_is_only_a_warning(inputs, nodes):
    model = parse(f"g ({inputs}, float[2] other) => (y, z) {{ {nodes}  b = Relu (a)  y = Neg (b)  z = Neg (other) }}")
    real = compute(model, make_inputs(model, {}))["y"].shape
    model = onnx.shape_inference.infer_shapes(model)
    # Upstream declares the output a second time, among the other values.
    [again] = [each for each in model.graph.value_info if each.name == "y"]
    model.graph.value_info.remove(again)
    assert [(each["code"], each["severity"]) for each in faults(model)] == [("declared-shape", "warning")] * 2
    assert inspect(model)["y"]["shape"] == list(real)
    # It is still an error to declare what neither inference gives for the node, or a wrong shape away from it.
    for value in (next(each for each in model.graph.value_info if each.name == "a"), model.graph.output[1]):
        value.type.tensor_type.shape.dim[0].dim_value = 13
    errors = {each["message"].split("'")[1] for each in faults(model) if each["severity"] == "error"}
    assert errors == ({"z"} if "Sequence" in nodes else {"a", "z"})


def test_a_loop_may_carry_another_size_than_its_body_declares():
    model = parse(
        """g (int64 n, float[2] x) => (y) {
          y = Loop (n, , x) <body = b (int64 i, bool c, float[1] v) => (bool c, float[1] w) { w = Neg (v) }> }"""
    )
    assert compute(model, make_inputs(model, {}))["y"].shape == (2,)
    assert {each["severity"] for each in faults(model)} == {"warning"}


BRANCHES = "then_branch = t () => (u) { u = Add (x, w) }, else_branch = e () => (v) { v = Neg (x) }"
LOOP_BODY = "body = b (int64 i, bool d) => (bool d, u) { u = Add (x, w) }"


@pytest.mark.parametrize(
    ("nodes", "severity", "words"),
    [
        (f"y = If (c) <{BRANCHES}>", "warning", "'then_branch' of node 0 fails if it runs: cannot broadcast"),
        (f'y = Loop (count, "") <{LOOP_BODY}>', "warning", "'body' of node 0 fails if it runs"),
        (f"yes = Constant <value = bool {{1}}> ()  y = If (yes) <{BRANCHES}>", "error", "cannot broadcast"),
        (f'size = Size (x)  y = Loop (size, "") <{LOOP_BODY}>', "error", "cannot broadcast"),
        (f"y = If (c) <{BRANCHES.replace('(x, w)', '(x, count)')}>", "error", "one type"),
    ],
)
def test_with_sizes_bound_a_fault_is_an_error_only_where_it_must_run(fresh, nodes, severity, words):
    fresh.initialize(initializationOptions={"dimensions": {"n": 3}})
    text = HEADER + f"g (float[n] x, float[2] w, bool c, int64 count) => (y) {{ {nodes} }}"
    [fault] = fresh.open(text).diagnostics()
    assert fault["severity"] == {"error": 1, "warning": 2}[severity] and words in fault["message"]


@pytest.mark.parametrize(
    "node",
    [
        "y = Expand (x, sizes)",
        "y = Tile (x, sizes)",
        "y = ConstantOfShape (sizes)",
        "y = SplitToSequence (x, sizes)",
        "y = Resize (x, , , sizes)",
        "own = Shape (x)  minus = Neg (own)  y = Expand (x, minus)",
        "own = Shape (x)  minus = Neg (own)  pads = Concat <axis = 0> (minus, minus)  y = Pad (x, pads)",
    ],
)
def test_no_size_is_negative(node):
    text = HEADER + f"g (float[n, m] x) => (y) <int64[2] sizes = {{-1, 3}}> {{ {node} }}"
    assert ["negative size" in each["message"] for each in faults(text)] == [True]
    assert inspect(text)["y"]["shape"] is None


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize(("batch", "codes"), [("batch", ["pinned-dimension"]), (3, ["shape-mismatch"]), (1, [])])
def test_an_initial_state_has_the_input_s_batch(operator, gates, batch, codes):
    inputs = f"float[5, {batch}, 3] x, float[1, {2 * gates}, 3] w, float[1, {2 * gates}, 2] r, float[1, 1, 2] h"
    text = f"g ({inputs}) => (y) {{ y = {operator} <hidden_size = 2> (x, w, r, , , h) }}"
    assert [each["code"] for each in faults(text)] == codes
