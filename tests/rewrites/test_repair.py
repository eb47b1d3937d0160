"""`rewrite --target` makes a model fit, and keeps what it computes. Verification is off, so it hides no fault."""

import pytest
from support.agreement import random_inputs
from support.rewriting import as_model, attempt, expect_equal, operators
from support.runtime import compute
from support.tool import run

HEADER = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>\n'
INPUTS = """float[2, 3, 4] x, float[2, 3, 4] z, float[4] b, float[4] c, float[4, 4] w, float[3, 4] m, float[3] k,
  float[2, 3, 2] kernel, float[1, 3, 4, 4] image, float[3, 3, 1, 1] point, bool[5] p, bool[5] q"""
# Each line has a node that a rule of repair.onnxrules spells in others, or that ONNX defines in others.
NODES = """
com.microsoft.Gelu (x)
com.microsoft.BiasGelu (x, b)
com.microsoft.FastGelu (x, b)
com.microsoft.FastGelu (x)
com.microsoft.QuickGelu (x)
com.microsoft.QuickGelu <alpha = 1.0> (x)
com.microsoft.FusedMatMul <alpha = 0.5, transA = 1> (x, z)
com.microsoft.FusedMatMul <transB = 1> (x, w)
com.microsoft.FusedGemm <activation = "Relu", transB = 1> (m, w, b)
com.microsoft.FusedConv <activation = "Relu"> (image, point, k)
SimplifiedLayerNormalization <epsilon = 0.1> (x, b)
com.microsoft.SkipLayerNormalization (x, z, b, c, b)
com.microsoft.SkipLayerNormalization (x, z, b)
com.microsoft.SkipSimplifiedLayerNormalization <epsilon = 0.1> (x, z, b, c)
com.microsoft.MultiHeadAttention <num_heads = 2> (x, z, z)
Clip (x, zero, two)
Relu (x)
Max (x, zero)
Abs (x)
Neg (x)
Reciprocal (x)
Pow (x, two)
Sum (x, z)
Sum (x, z, b)
Mean (x, z)
Mean (x, z, b)
PRelu (x, b)
Softplus (x)
HardSwish (x)
HardSigmoid <alpha = 0.4> (x)
IsNaN (x)
IsInf (x)
Greater (x, z)
Less (x, z)
Or (p, q)
And (p, q)
Xor (p, q)
Flatten <axis = 2> (x)
Gemm <alpha = 2.0, beta = 0.5, transB = 1> (m, w, b)
Gemm <transA = 1> (m, m)
BatchNormalization (x, k, k, k, variance)
GlobalAveragePool (image)
GlobalMaxPool (x)
LayerNormalization (x, b, c)
Celu (x)
""".strip().splitlines()
PLAIN = """Abs Add And Cast Clip Concat Constant ConstantOfShape Conv Div Elu Equal Erf Exp Flatten Gemm Greater
Identity Less Log MatMul Max Min Mul Neg Not Or Reciprocal ReduceMax ReduceMean Relu Reshape Shape Sigmoid Size Slice
Softmax Sqrt Squeeze Sub Tanh Transpose Unsqueeze"""


def repair(source, folder, table, *flags):
    (path := folder / "chip.onnxtarget").write_text(table)
    return attempt(source, folder, "--target", path, *flags)


def expect_fit(source, folder, table, inputs=None):
    result, report = repair(source, folder, table)
    assert report["unrepaired"] == [] and report["changes"], report
    run("check", folder / "out.onnx", "--target", folder / "chip.onnxtarget", "--strict")
    inputs = inputs or random_inputs(as_model(source))
    expect_equal(compute(result, inputs), compute(as_model(source), inputs))
    return result


def graph_of(node):
    constants = "float zero = {0}, float two = {2}, float[3] variance = {1, 2, 3}"
    return f"{HEADER}g ({INPUTS}) => (y) <{constants}> {{ y = {node} }}"


@pytest.mark.parametrize("node", NODES)
def test_a_node_is_spelt_in_the_operators_that_a_target_has(node, tmp_path):
    expect_fit(graph_of(node), tmp_path, ", ".join(each for each in PLAIN.split() if each != node.split()[0]))


def test_a_convolution_of_one_axis_gets_a_second(tmp_path):
    node = "Conv <pads = [1, 2], strides = [2], dilations = [1]> (x, kernel)"
    expect_fit(graph_of(node), tmp_path, "Squeeze, Unsqueeze\nConv where rank(X) == 4")


def test_the_opset_changes_to_one_that_the_target_takes(tmp_path):
    result = expect_fit(graph_of("Softmax (x)"), tmp_path, "opsets: 9 to 13\nSoftmax")
    assert result.opset_import[0].version == 13


def test_int64_is_narrowed_only_where_the_values_are_known_to_fit(tmp_path):
    table = "ArgMax, Cast\nAdd where dtype(A) != i64"
    known = HEADER + "g (float[3, 4] x) => (y) <int64 one = {1}> { best = ArgMax (x)  y = Add (best, one) }"
    assert "Cast" in operators(expect_fit(known, tmp_path, table))
    _, report = repair(HEADER + "g (int64[3] x) => (y) { y = Add (x, x) }", tmp_path, table)
    assert report["changes"] == [] and "refuses this Add" in report["unrepaired"][0]


def test_what_cannot_be_repaired_is_listed_and_the_rest_is_repaired(tmp_path):
    source = HEADER + "g (float[2, 2] x) => (y) { a = Neg (x)  y = Det (a) }"
    result, report = repair(source, tmp_path, "Mul")
    assert operators(result) == ["Mul", "Det"]
    assert report["unrepaired"] == ["node 1: chip has no Det"]
    assert operators(repair(source, tmp_path, "Mul", "--skip", "elementwise")[0]) == ["Neg", "Det"]


def test_a_target_that_needs_fixed_sizes_asks_for_them(tmp_path):
    source = HEADER + "g (float[n, 2] x) => (y) { y = Relu (x) }"
    flags = ("rewrite", "-", "-o", tmp_path / "out.onnx", "--target", "nnapi")
    assert "needs fixed sizes, and the input 'x' is FLOAT [n, 2]" in run(*flags, stdin=source, code=2).stderr
    run(*flags, "--dim", "n=1", stdin=source)
    run("check", tmp_path / "out.onnx", "--target", "nnapi", "--strict")


def test_the_runtime_is_a_target_of_repairs_too(tmp_path):
    source = HEADER + "g (int16[2] x, double[2] d) => (y, z) { y = Max (x, x)  z = Erf (d) }"
    _, report = attempt(source, tmp_path, "--target", "onnxruntime")
    assert report["changes"] and ["onnxruntime refuses this Erf" in each for each in report["unrepaired"]] == [True]
