"""A node is taken to another opset wherever that can say the same, and refused where it cannot."""

import itertools

import numpy as np
import onnx
import pytest
from support.agreement import agreeing, expect_outputs, random_inputs, with_opset
from support.rewriting import as_model, attempt, operators, refusal
from support.runtime import compute

IMAGE = "float[n, 2, 4, 6] x"
FIXED = "float[1, 2, 4, 6] x"
DOUBLING = "float[4] k = {1, 1, 2, 2}"
OLD_MAPPING = 'coordinate_transformation_mode = "asymmetric"'


def graph(opset, inputs, constants, nodes):
    stored = f"<{constants}>" if constants else ""
    return with_opset(opset, f"g ({inputs}) => (y) {stored} {{ {nodes} }}")


# Each case has the model's opset, the opsets to go to, its inputs, its constants and its nodes.
ADAPTED = {
    "Affine": (8, [9, 10, 21], IMAGE, "", "y = Affine <alpha = 2.0, beta = 0.5> (x)"),
    "Crop": (8, [10, 21], IMAGE, "", "y = Crop <border = [1, 2, 3, 0]> (x)"),
    "Crop to a size": (9, [13], IMAGE, "", "y = Crop <border = [2, 1, 0, 0], scale = [2, 3]> (x)"),
    "ImageScaler": (7, [10, 13], IMAGE, "", "y = ImageScaler <scale = 2.0, bias = [1.0, -3.0]> (x)"),
    "ParametricSoftplus": (8, [13], IMAGE, "", "y = ParametricSoftplus <alpha = 2.0, beta = 30.0> (x)"),
    "ScaledTanh": (8, [13], IMAGE, "", "y = ScaledTanh <alpha = 2.0, beta = 0.3> (x)"),
    "Scale": (9, [13], IMAGE, "", "y = Scale <scale = 3.0> (x)"),
    "DynamicSlice": (9, [10, 18], IMAGE, "int32[1] a = {1}, int32[1] b = {3}", "y = DynamicSlice (x, a, b, b)"),
    "an old ThresholdedRelu": (8, [10, 22], IMAGE, "", "y = ThresholdedRelu <alpha = 0.5> (x)"),
    "a new ThresholdedRelu": (13, [8, 9], IMAGE, "", "y = ThresholdedRelu <alpha = 0.5> (x)"),
    "an old mean and variance": (8, [9, 18], IMAGE, "", "y = MeanVarianceNormalization <across_channels = 1> (x)"),
    "an old mean": (8, [13], IMAGE, "", "y = MeanVarianceNormalization <normalize_variance = 0> (x)"),
    "a new mean and variance": (13, [8, 18], IMAGE, "", "y = MeanVarianceNormalization <axes = [1, 3]> (x)"),
    "the runtime's own norm": (13, [11, 17, 23], IMAGE + ", float[6] s", "", "y = SimplifiedLayerNormalization (x, s)"),
    "a norm's statistics": (
        17,
        [9, 16],
        IMAGE + ", float[4, 6] s",
        "",
        "a, m, d = LayerNormalization <axis = 2> (x, s, s) y = Sum (a, m, d)",
    ),
    "RMSNormalization": (23, [7, 13, 22], IMAGE + ", float[4, 6] s", "", "y = RMSNormalization <axis = -2> (x, s)"),
    "a norm of doubles": (23, [17], "double[n, 4] x, double[4] s", "", "y = RMSNormalization (x, s)"),
    "GroupNormalization": (
        21,
        [11, 18],
        IMAGE + ", float[2] s",
        "",
        "y = GroupNormalization <num_groups = 1> (x, s, s)",
    ),
    "RotaryEmbedding": (
        23,
        [11, 17, 22],
        IMAGE + ", float[5, 2] c, float[5, 2] s",
        "int64[3, 4] at = {0, 1, 2, 3, 4, 3, 2, 1, 0, 0, 1, 1}",
        "y = RotaryEmbedding <interleaved = 1, rotary_embedding_dim = 4> (x, c, s, at)",
    ),
    "a flat RotaryEmbedding": (
        23,
        [13, 21],
        "float[n, s, 8] x, float[n, s, 2] c, float[n, s, 2] d",
        "",
        "y = RotaryEmbedding <num_heads = 2> (x, c, d)",
    ),
    "a Pad's axes": (18, [9, 17], IMAGE, "int64[4] p = {1, 0, 2, 3}, int64[2] a = {-1, 2}", 'y = Pad (x, p, "", a)'),
    "computed pads": (
        18,
        [13],
        IMAGE,
        "int64[1] a = {1}",
        's = Shape <end = 2> (x) y = Pad <mode = "edge"> (x, s, "", a)',
    ),
    "a Pad that wraps": (
        19,
        [18],
        IMAGE,
        "int64[4] p = {1, 0, 2, 3}, int64[2] a = {2, 3}",
        'y = Pad <mode = "wrap"> (x, p, "", a)',
    ),
    "a Resize's axes": (
        18,
        [9, 11, 17],
        IMAGE,
        "float[2] k = {2, 3}",
        'y = Resize <axes = [3, 2]> (x, "", k)',
    ),
    "sizes for some axes": (
        18,
        [13],
        IMAGE,
        "int64[2] k = {5, 7}",
        'y = Resize <axes = [2, 3], mode = "linear"> (x, "", "", k)',
    ),
    "a region of some axes": (
        18,
        [13],
        IMAGE,
        "int64[2] k = {5, 7}, float[4] r = {0.1, 0.2, 0.8, 0.7}",
        """y = Resize <axes = [2, 3], mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">
           (x, r, "", k)""",
    ),
    "an aspect ratio": (
        18,
        [17],
        FIXED,
        "int64[2] k = {8, 20}",
        'y = Resize <axes = [2, 3], keep_aspect_ratio_policy = "not_larger"> (x, "", "", k)',
    ),
    "an idle filter": (18, [17], IMAGE, DOUBLING, 'y = Resize <mode = "linear", antialias = 1> (x, "", k)'),
    "a symmetric mapping": (
        19,
        [18],
        IMAGE,
        DOUBLING,
        'y = Resize <mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"> (x, "", k)',
    ),
    "a linear Resize": (13, [7, 9, 10], IMAGE, DOUBLING, f'y = Resize <mode = "linear", {OLD_MAPPING}> (x, "", k)'),
    "a Resize to sizes": (
        13,
        [8, 10],
        FIXED,
        "int64[4] k = {1, 2, 6, 15}",
        f'y = Resize <{OLD_MAPPING}, nearest_mode = "floor"> (x, "", "", k)',
    ),
    "a Resize that shrinks": (
        13,
        [10],
        IMAGE,
        "float[4] k = {1, 1, 0.75, 0.7}",
        f'y = Resize <{OLD_MAPPING}, nearest_mode = "ceil"> (x, "", k)',
    ),
    "a Resize both ways": (10, [11, 18], IMAGE, "float[4] k = {1, 1, 0.75, 1.5}", "y = Resize (x, k)"),
    "an old Resize": (10, [7, 9], IMAGE, DOUBLING, "y = Resize (x, k)"),
    "an Upsample": (9, [7, 10], IMAGE, DOUBLING, 'y = Upsample <mode = "linear"> (x, k)'),
    "TensorFlow's mapping": (
        11,
        [9, 13],
        IMAGE,
        "float[4] k = {1, 1, 2, 3}, float[0] r = {}",
        'y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor"> (x, r, k)',
    ),
    "integer extremes": (13, [9, 11], "int64[n, 4] a, int64[4] b", "int64 k = {1}", "m = Min (a, b, k) y = Max (m, b)"),
    "an integer Clip": (13, [9, 11], "int32[n, 4] a", "int32 k = {1}, int32 m = {-2}", "y = Clip (a, m, k)"),
    "an integer Relu": (14, [11, 13], "int32[n, 4] a", "", "y = Relu (a)"),
    "bytes that wrap": (14, [13], "uint8[n, 4] a", "uint8 k = {200}", "b = Mul (a, k) y = Sub (b, a)"),
    "a computed bound": (13, [10], IMAGE + ", float k", "", 'y = Clip (x, "", k)'),
    "any of some booleans": (20, [17], "bool[n, 4] a", "int64[1] k = {1}", "y = ReduceMin (a, k)"),
    "an integer power": (15, [11], IMAGE, "int64 k = {3}", "y = Pow (x, k)"),
    "equal floats": (13, [9], IMAGE, "", "a = Sqrt (x) b = Abs (a) y = Equal (a, b)"),
    "no axes to reduce": (18, [11, 17], IMAGE, "", "y = ReduceMax <noop_with_empty_axes = 1> (x)"),
    "integer constants": (13, [7, 8], IMAGE, "", "k = Constant <value_ints = [0, -1]> () y = Reshape (x, k)"),
    "a filled tensor": (13, [8], IMAGE, "", "s = Shape (x) y = ConstantOfShape <value = float[1] {2}> (s)"),
    "computed parts": (
        13,
        [11],
        "float[n, 5] x",
        "int64[1] one = {1}, int64[2] k = {1, -1}, int64[2] m = {0, 5}",
        "s = Shape (x) n = Gather (s, one) c = Mul (k, one) p = Add (c, m) a, y = Split <axis = 1> (x, p)",
    ),
    "uneven parts": (18, [11, 17], "float[n, 2] x", "", "a, y = Split <num_outputs = 2> (x)"),
    "steps": (
        13,
        [9],
        IMAGE,
        "int64[2] a = {1, -1}, int64[2] b = {9, -9}, int64[2] c = {2, 3}, int64[2] d = {2, -2}",
        "y = Slice (x, a, b, c, d)",
    ),
    "a triangle": (14, [9, 13], "float[2, n, 4] x", "int64 k = {-1}", "a = Trilu (x, k) y = Trilu <upper = 0> (a)"),
    "a pixel shuffle": (13, [9], "float[n, 8, 2, 3] x", "", 'y = DepthToSpace <blocksize = 2, mode = "CRD"> (x)'),
    "a quantised dtype": (21, [13], IMAGE, "float k = {0.1}", "y = QuantizeLinear <output_dtype = 3> (x, k)"),
    "a last index": (13, [11], "int32[n, 9] a", "", "y = ArgMax <axis = -1, keepdims = 0, select_last_index = 1> (a)"),
    "bounds that cross": (13, [10], IMAGE, "float k = {2}, float m = {1}", "y = Clip (x, k, m)"),
    "padded integers": (13, [10], "int32[n, 2] a", "int64[4] p = {0, 1, 0, 2}, int32 k = {7}", "y = Pad (a, p, k)"),
    "a scale for each group": (
        18,
        [17, 21],
        "float[n, 4, 3] x",
        "float[2] k = {1, 2}",
        "y = GroupNormalization <num_groups = 2> (x, k, k)",
    ),
    "a flat grid": (
        20,
        [16],
        "float[1, 2, 3] x",
        "int64[4] k = {1, 1, 1, 3}",
        "y = AffineGrid <align_corners = 1> (x, k)",
    ),
    "a solid grid": (20, [13], "float[2, 3, 4] x", "int64[5] k = {2, 1, 2, 3, 4}", "y = AffineGrid (x, k)"),
    "an idle Dropout": (13, [10], IMAGE, "float k = {0.3}", "y = Dropout <seed = 3> (x, k)"),
}


@pytest.mark.parametrize("case", ADAPTED)
def test_a_node_is_written_as_another_opset_has_it(case, tmp_path):
    own, opsets, *parts = ADAPTED[case]
    for opset in opsets:
        result = agreeing(graph(own, *parts), tmp_path, "--opset", opset)
        assert result.opset_import[0].version == opset


@pytest.mark.parametrize(
    ("old", "new", "node"),
    [(16, 17, "LayerNormalization (x, s)"), (9, 13, "ThresholdedRelu (x)")],
)
def test_an_operator_that_the_standard_took_in_is_kept(old, new, node, tmp_path):
    result = agreeing(graph(old, IMAGE + ", float[6] s", "", f"y = {node}"), tmp_path, "--opset", new)
    assert operators(result) == [node.split()[0]]


EMPTY = [{"x": (2, 3, 0)}, {"x": (0, 3, 2)}, {"x": (2, 0, 4)}, {"x": (2, 3, 4)}]


@pytest.mark.parametrize("opset", [13, 14])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_softmax_of_an_empty_tensor_stays_empty(axis, opset, tmp_path):
    text = graph(11, "float[a, b, c] x", "", f"y = LogSoftmax <axis = {axis}> (x)")
    agreeing(text, tmp_path, "--opset", opset, runs=EMPTY)


def test_a_zero_in_a_target_stays_a_zero(tmp_path):
    nodes = "s = Shape (x) t = Gather (s, k) y = Reshape <allowzero = 1> (x, t)"
    agreeing(graph(14, "float[a, b, c] x", "int64[3] k = {2, 0, 1}", nodes), tmp_path, "--opset", 13, runs=EMPTY)
    text = graph(14, "float[a, b, c] x, int64[m] t", "", "y = Reshape <allowzero = 1> (x, t)")
    runs = [{"x": (2, 3, 0), "t": [0, 5, 0, 1]}, {"x": (2, 3, 4), "t": [4, -1]}]
    agreeing(text, tmp_path, "--opset", 11, runs=runs)


HEADS = "float[b, 4, s, 2] q, float[b, 2, t, 2] k, float[b, 2, t, 3] v"
PAST = "float[b, 2, p, 2] pk, float[b, 2, p, 3] pv"
ATTENTIONS = {
    "a row that is masked whole": (HEADS + ", bool[s, t] m", "<is_causal = 1> (q, k, v, m)", {"m": [[0, 1, 1]] * 3}),
    "a mask of floats": (HEADS + ", float[4, s, t] m", "<scale = 0.3, is_causal = 1> (q, k, v, m)", {}),
    "a lone query": (HEADS, "<is_causal = 1> (q, k, v)", {"q": (3, 4, 1, 2)}),
    "a cache": (f"{HEADS}, {PAST}", '<is_causal = 1> (q, k, v, "", pk, pv)', {}),
    "lengths": (HEADS + ", int64[b] n", '<is_causal = 1> (q, k, v, "", "", "", n)', {"n": [0, 2, 3]}),
    "a cap": (HEADS, "<softcap = 0.5, qk_matmul_output_mode = 2> (q, k, v)", {}),
    "weights": (HEADS, "<is_causal = 1, qk_matmul_output_mode = 3> (q, k, v)", {}),
    "flat heads": (
        "float[b, s, 8] q, float[b, t, 4] k, float[b, t, 6] v",
        "<q_num_heads = 4, kv_num_heads = 2, is_causal = 1> (q, k, v)",
        {},
    ),
    "heads that are not known": (
        "float[b, h, s, d] q, float[b, g, t, d] k, float[b, g, t, d] v",
        "(q, k, v)",
        {"q": (3, 6, 3, 3)},
    ),
}


@pytest.mark.parametrize("case", ATTENTIONS)
def test_an_attention_is_spelt_out_as_the_runtime_computes_it(case, tmp_path):
    inputs, node, given = ATTENTIONS[case]
    text = with_opset(24, f"g ({inputs}) => (y, keys, values, scores) {{ y, keys, values, scores = Attention {node} }}")
    for opset in (11, 22, 23):
        agreeing(text, tmp_path, "--opset", opset, runs=[given])


@pytest.mark.parametrize(("old", "new"), [(22, 17), (17, 21), (21, 9)])
def test_a_pool_keeps_its_last_window(old, new, tmp_path):
    """The Add makes the runtime hold the size that it infers against the one that it computes."""
    operators = ["MaxPool <", "AveragePool <count_include_pad = 1,"]
    refused = 0
    for op, (kernel, stride, pad), side in itertools.product(operators, [(2, 2, 1), (3, 2, 0), (3, 3, 1)], [5, "h"]):
        pool = f"""{op} kernel_shape = [{kernel}, {kernel}], strides = [{stride}, {stride}],
                   pads = [{pad}, {pad}, {pad}, {pad}], ceil_mode = 1> (x)"""
        model = as_model(graph(old, f"float[1, 1, {side}, 6] x", "", f"a = {pool} y = Shape (a) z = Neg (a)"))
        model.graph.output.add(name="z")
        inputs = random_inputs(model, x=(1, 1, 5, 6))
        if (result := attempt(model, tmp_path, "--opset", new)[0]) is None:
            refused += 1
            assert pad > 0
        else:
            expect_outputs(result, inputs, compute(model, inputs))
    assert refused <= 6


@pytest.mark.parametrize("opset", [7, 9, 11])
def test_the_nodes_that_simplifying_adds_go_to_any_opset(opset, tmp_path):
    constants = "int64[1] zero = {0}, int64[1] four = {4}, int64[1] flat = {-1}"
    nodes = """a = Slice (x, zero, four) b = Neg (a) c = Abs (b) s = Shape (c) n = Gather (s, zero)
               t = Concat <axis = 0> (n, n) f = Cast <to = 1> (t) y = Neg (f)"""
    text = graph(13, "float[n, 2] x", constants, nodes)
    agreeing(text, tmp_path, "--opset", opset, "--simplify", runs=[{"x": (2, 2)}, {"x": (7, 2)}])


@pytest.mark.parametrize(
    ("old", "new", "nodes", "reason"),
    [
        (13, 10, 'y = Resize <mode = "linear"> (x, "", k)', "maps its coordinates"),
        (13, 9, f'h = Reciprocal (k) y = Resize <mode = "linear", {OLD_MAPPING}> (x, "", h)', "below 1"),
        (8, 13, "y = GivenTensorFill (x)", "no such operator"),
        (
            13,
            10,
            """y = If (c) <then_branch = a () => (p) { p = Flatten (x) }, else_branch = b () => (q) { q = Neg (x) }>""",
            "may differ in shape",
        ),
    ],
)
def test_what_an_opset_cannot_say_is_refused(old, new, nodes, reason, tmp_path):
    assert reason in refusal(graph(old, IMAGE + ", bool c", DOUBLING, nodes), tmp_path, "--opset", new)


def test_weights_that_are_listed_as_inputs_stay_weights(tmp_path):
    text = """g (float[2] x, bool c, float[2] k) => (float[2] y) <float[2] k = {1, 2}> {
        y = If (c) <then_branch = a (float[2] m) => (float[2] p) <float[2] m = {3, 4}> { p = Sum (x, k, m) },
                    else_branch = b () => (float[2] q) { n = Clip <max = 1.5> (k) q = Mul (x, n) }> }"""
    for flags in (["--opset", 7], ["--opset", 13], ["--simplify"], ["--set", "c=1"]):
        model = as_model(with_opset(8, text, ir_version=3))
        result = attempt(model, tmp_path, *flags)[0]
        onnx.checker.check_model(result)
        inputs = random_inputs(model, c=np.array(True))
        expected = compute(model, inputs)
        expect_outputs(result, {"x": inputs["x"]} if "--set" in flags else inputs, expected)
