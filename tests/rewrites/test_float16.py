"""What `rewrite --float16` keeps in float32 by itself, with no samples and no verification to mend it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from support.agreement import expect_outputs, random_inputs, with_opset
from support.models import CORPUS, name_of
from support.rewriting import as_model, attempt, expect_equal, expect_same, operators, rewritten
from support.runtime import compute, compute_all, make_inputs
from support.tool import inspect


def idle_casts(model):
    """The casts to the dtype that a value has, those that undo another, and those that nothing uses."""
    dtypes = {name: each["dtype"] for name, each in inspect(model).items()}
    casts = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "Cast"}
    used = {name for node in model.graph.node for name in node.input} | {each.name for each in model.graph.output}
    return [
        made
        for made, read in casts.items()
        if dtypes[made] in ("FLOAT", "FLOAT16")
        and (made not in used or dtypes[made] in (dtypes[read], dtypes.get(casts.get(read))))
    ]


@pytest.mark.parametrize("path", [each for each in CORPUS if "_int" not in each.stem], ids=name_of)
def test_a_network_keeps_its_interface_and_halves_its_weights(path, tmp_path):
    model = onnx.load(path)
    result, report = attempt(model, tmp_path, "--float16", "--verify")
    assert report["notes"] == [] and idle_casts(result) == []
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    floats, halves = (
        sum(np.prod(each.dims) for each in result.graph.initializer if each.data_type == dtype)
        for dtype in (TensorProto.FLOAT, TensorProto.FLOAT16)
    )
    assert halves > 4 * floats


RATES = "float[4] rates = {1.0, 0.7498942, 0.5623413, 0.4216965}"
OUTLIER = {"x": [[1, 2, 800, 1]]}
ZEROS = {"x": [[0, 0, 0, 0]]}
# Each case has an opset, a graph, and inputs on which float16 throughout would go wrong.
DELICATE = {
    "a timestep": (17, f"(float[1, 1] t) => (y) <{RATES}> {{ a = Mul (t, rates) y = Cos (a) }}", {"t": [[998.39]]}),
    "coordinates through a product": (
        17,
        "(float[1, 2] p) => (y) <float[2, 1] w = {3.1, 7.7}> { a = MatMul (p, w) y = Sin (a) }",
        {"p": [[511.3, 300.7]]},
    ),
    "an outer product": (
        17,
        f"""(int64[2] p) => (y) <{RATES}> {{ f = Cast <to = 1> (p) a = Einsum <equation = "i,j->ij"> (f, rates)
            b = Concat <axis = 1> (a, a) y = Sin (b) }}""",
        {"p": [3001, 4003]},
    ),
    "counted positions": (
        17,
        f"""(bool[3000, 1] mask) => (y) <{RATES}, int64 axis = {{0}}> {{
            f = Cast <to = 1> (mask) p = CumSum (f, axis) a = Mul (p, rates) y = Sin (a) }}""",
        {"mask": np.ones((3000, 1))},
    ),
    "an index": (
        17,
        "(float[1] row) => (y) <float width = {101}> { a = Mul (row, width) y = Cast <to = 7> (a) }",
        {"row": [77]},
    ),
    "a fraction": (
        17,
        "(float[1] x) => (y) <float k = {3}> { a = Mul (x, k) b = Floor (a) y = Sub (a, b) }",
        {"x": [700.1]},
    ),
    "a grid": (
        20,
        """(float[1, 1, 1, 4000] x, float[1, 1, 9, 2] g) => (y) <float k = {0.3}> {
           a = Mul (g, k) y = GridSample (x, a) }""",
        {},
    ),
    "a layer norm": (
        13,
        """(float[1, 4] x) => (y) <float two = {2}, float e = {0.001}> {
           m = ReduceMean <axes = [-1]> (x) c = Sub (x, m) s = Pow (c, two) v = ReduceMean <axes = [-1]> (s)
           a = Add (v, e) r = Sqrt (a) y = Div (c, r) }""",
        {"x": [[1000.1, 1000.2, 1000.4, 1000.7]]},
    ),
    "a root mean square": (
        13,
        """(float[1, 4] x) => (y) { s = Mul (x, x) v = ReduceMean <axes = [-1]> (s) r = Sqrt (v)
           i = Reciprocal (r) y = Mul (x, i) }""",
        OUTLIER,
    ),
    "a variance from two means": (
        13,
        """(float[1, 4] x) => (y) { m = ReduceMean (x) s = Mul (x, x) q = ReduceMean (s) n = Mul (m, m)
           y = Sub (q, n) }""",
        {"x": [[100.1, 100.9, 101.4, 99.3]]},
    ),
    "a logarithm": (
        13,
        "(float[2] x) => (y) <float one = {1}> { s = Sigmoid (x) m = Sub (one, s) y = Log (m) }",
        {"x": [9, 11]},
    ),
    "a softmax": (
        11,
        "(float[1, 4] x) => (y) { e = Exp (x) s = ReduceSum <axes = [1]> (e) y = Div (e, s) }",
        {"x": [[1, 20, 21, 3]]},
    ),
    "a long sum": (
        11,
        "(float[9000] x) => (y) <float n = {9000}> { s = ReduceSum (x) y = Div (s, n) }",
        {"x": np.full(9000, 30)},
    ),
    "a running total": (
        17,
        """(float[1] x) => (y) <int64 n = {5000}, bool go = {1}, float[1] one = {1}> {
           y = Loop (n, go, x) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] o) {
             d = Identity (c) o = Add (v, one) }> }""",
        {},
    ),
    "a cast up": (
        17,
        "(float16[1, 4] x) => (y) <float k = {300}> { w = Cast <to = 1> (x) a = Mul (w, k) y = Div (a, k) }",
        OUTLIER,
    ),
    "a cast down": (
        17,
        "(float[1, 4] x, float16[4, 4] w) => (y) { a = Softmax (x) h = Cast <to = 10> (a) y = MatMul (h, w) }",
        {},
    ),
    "a bound in an attribute": (
        10,
        "(float[1, 4] x) => (y) { a = Abs (x) b = Clip <min = 1e-12> (a) y = Div (x, b) }",
        ZEROS,
    ),
    "an epsilon in an attribute": (
        17,
        "(float[1, 4] x, float[4] k) => (y) { y = LayerNormalization <epsilon = 1e-12> (x, k) }",
        ZEROS,
    ),
    "a tiny variance": (
        17,
        """(float[1, 2] x) => (y) <float[2] k = {1e-4, 1}, float[2] z = {0, 0}, float[2] v = {1e-8, 1}> {
           y = BatchNormalization <epsilon = 1e-10> (x, k, z, z, v) }""",
        {},
    ),
}


@pytest.mark.parametrize("case", DELICATE)
def test_what_is_delicate_stays_float32(case, tmp_path):
    opset, text, given = DELICATE[case]
    model = as_model(with_opset(opset, "g " + text))
    result = rewritten(model, tmp_path, "--float16")
    inputs = random_inputs(model, **given)
    expected = compute(model, inputs)
    expect_outputs(result, inputs, expected, 1e-2)
    # ONNX's reference evaluator rounds between the nodes, as a GPU does.
    found = ReferenceEvaluator(result).run(None, inputs)
    expect_equal(dict(zip(expected, map(np.asarray, found))), expected, 1e-2)
    assert idle_casts(result) == []


def test_what_follows_a_bounded_value_is_float16_again(tmp_path):
    text = "g (float[2] x) => (y) <float k = {1e6}> { a = Mul (x, k) b = Tanh (a) y = Neg (b) }"
    types = inspect(rewritten(text, tmp_path, "--float16", "--verify"))
    assert (types["a"]["dtype"], types["y_float16"]["dtype"]) == ("FLOAT", "FLOAT16")


def test_samples_show_what_would_overflow(tmp_path):
    text = "g (float[2] x, float[2] z) => (y) { s = Mul (x, z) y = Div (s, z) }"
    assert inspect(rewritten(text, tmp_path, "--float16"))["s"]["dtype"] == "FLOAT16"
    result = rewritten(text, tmp_path, "--float16", "--input", "x=200", "--input", "z=200", "--verify")
    assert inspect(result)["s"]["dtype"] == "FLOAT"


def test_a_layer_that_stays_float32_for_its_data_has_float16_weights(tmp_path):
    model = as_model("g (float[2, 32] x) => (y) <float k = {1e6}> { a = Mul (x, k) y = MatMul (a, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(32, dtype=np.float32), "w"))
    types = inspect(result := rewritten(model, tmp_path, "--float16"))
    assert (types["w"]["dtype"], types["a"]["dtype"], operators(result)[-1]) == ("FLOAT16", "FLOAT", "MatMul")
    expect_same(model, result)


def test_nodes_that_only_move_elements_get_no_casts(tmp_path):
    text = "g (float[2, 3] x) => (y) { a = Transpose (x) y = Sin (a) z = Flatten (y) }"
    assert "Cast" not in operators(rewritten(text, tmp_path, "--float16"))


OUTSIDE_FLOAT16 = {
    "a triangular mask": (
        "int64[2] s = {2, 2}, float[2, 2] u = {0, 1, 0, 0}",
        """k = ConstantOfShape <value = float[1] {-3e38}> (s) a = Trilu (k) b = Mul (a, u)
           c = Add (x, b) y = Softmax (c)""",
    ),
    "an activation": ("float k = {1e7}", "a = Mul (x, k) b = Relu (a) c = Neg (b) y = Div (c, k)"),
    "a weight": ("float[2, 2] k = {1e7, 1, 1, 2e7}", "a = MatMul (x, k) b = Neg (a) y = Softmax (b)"),
    "a floor": ("float k = {1e7}", "a = Max (x, k) b = Neg (a) y = Div (b, k)"),
    "a double": ("double[2] d = {1e9, 2e9}", "k = Cast <to = 1> (d) a = Mul (x, k) y = Div (a, k)"),
    "tiny factors": ("float[2] k = {1e-9, 2e-9}", "a = Mul (x, k) y = Div (a, k)"),
    "one tiny divisor": ("float[2] k = {1e-9, 1}", "a = Div (x, k) b = Neg (a) y = Mul (b, k)"),
    "a huge divisor": ("float k = {1e9}", "a = Div (x, k) b = Neg (a) y = Mul (b, k)"),
    "a sequence": (
        "float[2] k = {1e9, 2e9}, int64 i = {0}",
        "q = SequenceConstruct (k) a = SequenceAt (q, i) b = Mul (x, a) y = Div (b, k)",
    ),
    "a loop": (
        "float[2] k = {1e9, 2e9}, int64 n = {1}",
        """a = Loop (n, "", k) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] o) {
             d = Identity (c) w = Neg (v) o = Neg (w) }> b = Neg (a) y = Div (b, k)""",
    ),
    "a default": ("float z = {1e7}", "a = Mul (x, z) y = Div (a, z)"),
}


@pytest.mark.parametrize("case", OUTSIDE_FLOAT16)
def test_float16_holds_no_number_outside_its_range(case, tmp_path):
    constants, nodes = OUTSIDE_FLOAT16[case]
    model = as_model(f"g (float[2, 2] x{', float z' * (case == 'a default')}) => (y) <{constants}> {{ {nodes} }}")
    result = rewritten(model, tmp_path, "--float16")
    expect_same(model, result, tolerance=2e-2)
    # On a CPU, the runtime keeps float32 between two nodes of float16, unless the value is an output.
    inputs = make_inputs(model, {})
    before = compute_all(model, inputs)
    for name, value in compute_all(result, inputs).items():
        if isinstance(value, np.ndarray):
            assert np.isfinite(value).all() and np.array_equal(value != 0, before.get(name, value) != 0), name


@pytest.mark.parametrize(
    "nodes",
    [
        'k = Concat <axis = 0> (one, third) y = Resize (x, "", k)',
        'a = Abs (given) k = Concat <axis = 0> (one, a) y = Resize (x, "", k)',
        """s = Shape <start = 1> (x) f = Cast <to = 1> (s) a = Abs (third) m = Mul (f, a) n = Cast <to = 7> (m)
           y = ConstantOfShape (n)""",
        "a = Abs (large) n = Cast <to = 7> (a) y = ConstantOfShape (n)",
    ],
)
def test_float16_rounds_nothing_that_decides_a_size(nodes, tmp_path):
    constants = "float[1] one = {1}, float[1] third = {0.33333334}, float[1] large = {2049}"
    model = as_model(f"g (float[1, n] x, float[1] given) => (y) <{constants}> {{ {nodes} }}")
    inputs = make_inputs(model, {"n": 9}) | {"given": np.float32([1 / 3])}
    expect_equal(compute(rewritten(model, tmp_path, "--float16"), inputs), compute(model, inputs), 2e-2)
