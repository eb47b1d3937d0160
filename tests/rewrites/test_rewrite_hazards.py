"""Models that a careless rewrite would make compute something else."""

import numpy as np
import pytest
from support.rewriting import as_model, attempt, expect_equal, expect_same, refusal, rewritten
from support.runtime import compute, make_inputs


def at_opset(opset, text):
    return f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "own" : 1]>\n{text}'


@pytest.mark.parametrize(
    ("old", "new", "nodes", "reason"),
    [
        (10, 13, "a, y = Dropout (x)", "this mask"),
        (13, 10, "a, y = Dropout (x)", "this mask"),
        (10, 9, "a, y = Dropout (x)", "this mask"),
        (13, 7, "y = Max (x, z)", "may differ in shape"),
        (23, 21, "y = Attention <softcap = 0.5, is_causal = 1> (q, q, q)", "how 'softcap' meets a mask"),
        (11, 10, "y = Range (zero, limit, step)", "may miscount"),
    ],
)
def test_an_opset_that_computes_otherwise_is_refused(old, new, nodes, reason, tmp_path):
    constants = "int64 zero = {0}, int64 step = {33554432}"
    inputs = "float[2, 3] x, float[3] z, float[1, 1, 2, 4] q, int64 limit"
    text = at_opset(old, f"g ({inputs}) => (y) <{constants}> {{ {nodes} }}")
    assert reason in refusal(text, tmp_path, "--opset", new)


def test_a_range_of_small_steps_is_expanded(tmp_path):
    text = at_opset(11, "g (int64 end) => (y) <int64 start = {-6}, int64 step = {3}> { y = Range (start, end, step) }")
    expect_same(text, rewritten(text, tmp_path, "--opset", 10))


def test_an_attention_in_float16_is_expanded_to_nodes_that_load(tmp_path):
    text = at_opset(23, "g (float16[1, 2, 3, 4] q) => (y) { y = Attention (q, q, q) }")
    expect_same(text, rewritten(text, tmp_path, "--opset", 21), tolerance=1e-2)


def test_an_input_that_is_set_keeps_its_shape_where_weights_are_inputs(tmp_path):
    text = '<ir_version: 3, opset_import: ["" : 8]> g (float[2] x, float[2] k) => (y) { y = Mul (x, k) }'
    result = rewritten(text, tmp_path, "--set", "k=[2,3]")
    assert compute(result, {"x": np.float32([5, 7])})["y"].tolist() == [10, 21]


def test_an_unknown_operator_keeps_the_version_that_its_function_imports(tmp_path):
    text = """<ir_version: 10, opset_import: ["" : 21, "own" : 1, "other" : 2]>
      g (float[2] x) => (float[2] y) { y = own.Wrap (x) }
      <domain: "own", opset_import: ["other" : 1]> Wrap (u) => (v) { v = other.Unknown (u) }"""
    result, report = attempt(text, tmp_path, "--inline-functions")
    assert [each.name for each in result.functions] == ["Wrap"] and "was not inlined" in report["notes"][0]


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (23, "q = Concat <axis = 1> (h, h, h) y = Attention (q, q, q, x)"),
        (9, "y, a, b, c, d = BatchNormalization (x, ones, ones, ones, ones)"),
        (21, 'y = Resize <axes = [1, 0, 2]> (x, "", scales)'),
        (21, 'y = Resize <keep_aspect_ratio_policy = "not_smaller"> (x, "", "", sizes)'),
        (21, "y = PRelu (row, x)"),
    ],
)
def test_a_batch_is_not_freed_where_a_node_reads_it_as_something_else(opset, nodes, tmp_path):
    constants = """float[3] ones = {1, 1, 1}, float[3] scales = {1, 1.5, 1}, int64[3] sizes = {1, 4, 4},
        float[1, 3, 3] row = {1, -2, 3, -4, 5, -6, 7, -8, 9}"""
    text = at_opset(opset, f"g (float[1, 3, 3] x, float[1, 1, 3, 4] h) => (y) <{constants}> {{ {nodes} }}")
    assert compute(as_model(text), make_inputs(as_model(text), {}))
    assert "batch" in refusal(text, tmp_path, "--shape", "x=rows,3,3", "--shape", "h=rows,1,3,4")


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (21, "y = com.microsoft.MultiHeadAttention <num_heads = 1> (x, k, k)"),
        (23, "y = Attention <q_num_heads = 1, kv_num_heads = 1> (x, k, k)"),
        (23, "y = Attention <q_num_heads = 1, kv_num_heads = 1> (x, x, x, mask)"),
        (7, "y = Max (x, k)"),
    ],
)
def test_an_input_that_does_not_broadcast_is_repeated_for_each_row(opset, nodes, tmp_path):
    constants = "float[1, 2, 2] k = {0.1, 0.9, 0.6, 0.2}, float[2, 2] mask = {0, -9, 0, 0}"
    model = as_model(at_opset(opset, f"g (float[1, 2, 2] x) => (y) <{constants}> {{ {nodes} }}"))
    rows = [make_inputs(model, {}, seed) for seed in range(3)]
    result = rewritten(model, tmp_path, "--shape", "x=rows,2,2")
    expected = {"y": np.concatenate([compute(model, row)["y"] for row in rows])}
    expect_equal(compute(result, {"x": np.concatenate([row["x"] for row in rows])}), expected)


def test_a_length_that_is_freed_with_the_batch_is_not_baked_in(tmp_path):
    text = """g (float[1, 4] x) => (y) <int64 one = {1}> {
        s = Shape (x) n = Gather (s, one) f = Cast <to = 1> (n) y = Div (x, f) }"""
    result = rewritten(text, tmp_path, "--shape", "x=batch,length")
    assert compute(result, {"x": np.full([3, 8], 16, np.float32)})["y"].tolist() == [[2] * 8] * 3


def test_a_size_on_two_axes_of_one_input_is_no_batch(tmp_path):
    text = "g (float[4, 4] x) => (y) <int64[3] t = {4, 4, 1}> { y = Reshape (x, t) }"
    result = rewritten(text, tmp_path, "--shape", "x=n,n")
    assert compute(result, {"x": np.zeros([6, 6], np.float32)})["y"].shape == (6, 6, 1)
