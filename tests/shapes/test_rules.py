"""Rules that the backend tests do not reach, against what ONNX Runtime computes."""

import numpy as np
import onnx
import pytest
from support.runtime import compute, expect_exact
from support.tool import HEADER, faults, inspect

# Each is a graph's inputs, and a body whose values named `y…` are outputs.
GRAPHS = [
    (
        "float[b,s] x",
        """n = Shape (x)  rank = Size (n)  two = Constant <value = int64 {2}> ()  is_matrix = Equal (rank, two)
        y = If (is_matrix) <then_branch = t () => (u) { u = Transpose (x) },
                            else_branch = e () => (v) { v = Flatten <axis = 0> (x) }>""",
    ),
    (
        "float[b,s] x, bool c",
        "y = If (c) <then_branch = t () => (u) { u = Relu (x) }, else_branch = e () => (v) { v = Neg (x) }>",
    ),
    (
        "float[b,s] x",
        """shape = Shape <start = 1> (x)  n = Squeeze (shape)
        y, y_all = Loop (n, , x) <body = l (int64 i, bool c, float[?,?] v) => (bool d, next, kept) {
          d = Identity (c)  next = Add (v, x)  kept = Transpose (v) }>""",
    ),
    (
        "float[b,4] h, float[b,s,4] x",
        """y, y_all = Scan (h, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [2],
          body = l (float[?,?] v, float[?,?] row) => (next, kept) { next = Add (v, row)  kept = Neg (next) }>""",
    ),
    (
        "float[b,s] x, float[b,p] w",
        """both = SequenceConstruct (x, w)  last = Constant <value = int64 {-1}> ()  y = SequenceAt (both, last)
        y_joined = ConcatFromSequence <axis = 1> (both)""",
    ),
    (
        "float[b,s] x",
        "rows = SplitToSequence <axis = 1, keepdims = 0> (x)  y = ConcatFromSequence <axis = 0, new_axis = 1> (rows)",
    ),
    ("float[b,s] x", "maybe = Optional (x)  y = OptionalGetElement (maybe)"),
    ("float[b,s,p] x", "y = local.Fold <at = 2> (x)  y_other = local.Fold <at = 1> (x)"),
    ('float[b,"p + s"] x, float[b,p] w, float[b,s] v', "joined = Concat <axis = 1> (w, v)  y = Add (x, joined)"),
    *(
        (
            "float[b,s] x",
            f"n = Shape (x)  f = Cast <to = {dtype}> (n)  {nodes}  to = Cast <to = 7> (r)  y = ConstantOfShape (to)",
        )
        for dtype in (onnx.TensorProto.FLOAT, onnx.TensorProto.INT32)
        for nodes in (
            *(f"r = Reduce{kind} (f)" for kind in ("Max", "Min", "Sum", "Prod")),
            """zero = Constant <value_ints = [0]> ()  row = Unsqueeze (f, zero)  squares = Mul (row, row)
            rows = Concat <axis = 0> (row, squares)  r = ReduceMax <keepdims = 0> (rows, zero)""",
            "first, r = Split <num_outputs = 2> (f)",
            "first, second = Split <num_outputs = 2> (f)  r = Mod <fmod = 1> (second, first)",
        )
    ),
]
FOLD = '<domain: "local", opset_import: ["" : 21]> Fold <at> (x) => (y) { y = Flatten <axis: int = @at> (x) }'


def make_model(inputs, body, is_output):
    header = HEADER.replace("21", '21, "local" : 1, "ai.onnx.ml" : 1')
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => () {{ {body} }} {FOLD}")
    for name in [name for node in model.graph.node for name in node.output if is_output(name)]:
        model.graph.output.add(name=name)
    return model


@pytest.mark.parametrize(("inputs", "body"), GRAPHS)
def test_control_flow_containers_and_functions(inputs, body):
    expect_exact(make_model(inputs, body, lambda name: name.startswith("y")))


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("kind", ["linear", "vectors", "probabilities"])
def test_the_scores_of_a_support_vector_machine(classes, kind):
    pairs = classes * (classes - 1) // 2
    lists = {"kernel_params": 3, "rho": pairs, "coefficients": 2 * classes}
    attributes = f"classlabels_ints = {list(range(classes))}"
    if kind != "linear":
        lists |= {"support_vectors": 2 * classes, "coefficients": classes * (classes - 1)}
        attributes += f", vectors_per_class = {[1] * classes}"
    if kind == "probabilities":
        lists |= {"prob_a": pairs, "prob_b": pairs}
    attributes += "".join(f", {name} = {[1.0] * count}" for name, count in lists.items())
    expect_exact(make_model("float[b,2] x", f"y, scores = ai.onnx.ml.SVMClassifier <{attributes}> (x)", bool))


@pytest.mark.parametrize("shape", ["b,s", "s"])
def test_the_counts_of_n_grams(shape):
    attributes = 'mode = "TF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0, ngram_counts = [0]'
    node = f"y = TfIdfVectorizer <{attributes}, ngram_indexes = [0, 4], pool_int64s = [1, 2]> (x)"
    expect_exact(make_model(f"int64[{shape}] x", node, bool))


def test_a_size_that_depends_on_data_flows_on():
    model = make_model("float[b,s] x", "found = NonZero (x)  t = Transpose (found)  y = GatherND (x, t)", "y".__eq__)
    values = inspect(model)
    [count] = values["y"]["shape"]
    assert values["found"]["shape"] == [2, count] and count.isidentifier()
    assert compute(model, {"x": np.eye(3, dtype=np.float32)})["y"].shape == (3,)


def test_branches_that_differ_keep_what_they_share():
    branches = "then_branch = t () => (u) { u = Relu (x) }, else_branch = e () => (v) { v = Concat <axis = 1> (x, x) }"
    value = inspect(make_model("float[b,s] x, bool c", f"y = If (c) <{branches}>", bool))["y"]
    assert value["shape"] == ["b", None] and "branches differ" in value["unknown"][0]["reason"]


def test_unnamed_input_dimensions_get_symbols():
    values = inspect('g (float[?, -1, "?"] x) => (y) { y = Flatten (x) }')
    assert values["y"]["shape"] == ["x_dim0", "x_dim1*x_dim2"]


def test_an_unknown_operator_s_declared_outputs_are_trusted():
    text = (
        HEADER.replace("21", '21, "own" : 1')
        + "g (float[n] x) => (z) <float[n, 2] y> { y = own.Op (x)  z = Transpose (y) }"
    )
    assert faults(text) == [] and inspect(text)["z"]["shape"] == [2, "n"]


def test_calls_that_pass_one_attribute_under_different_names_differ():
    header = '<ir_version: 10, domain: "l", opset_import: ["" : 21, "l" : 1]>\n'
    found = inspect(
        header.replace('domain: "l", ', "")
        + "g (float[2, 3, 4, 5] x) => () { tail = l.Tail <p = 1> (x)  head = l.Head <p = 1> (x) }"
        + "".join(
            header.replace("ir_version: 10, ", "") + function
            for function in (
                "Tail <p> (a) => (b) { b = l.Dims <from: int = @p> (a) }",
                "Head <p> (a) => (b) { b = l.Dims <to: int = @p> (a) }",
                "Dims <from, to> (a) => (b) { b = Shape <start: int = @from, end: int = @to> (a) }",
            )
        )
    )
    assert (found["tail"]["value"], found["head"]["value"]) == ([3, 4, 5], [2])
