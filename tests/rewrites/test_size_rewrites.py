"""Fixing sizes, and simplifying where the names of sizes, dead branches or a search's subgraph could mislead."""

import numpy as np
import onnx
import pytest
from support.agreement import agreeing, expect_outputs, with_opset
from support.rewriting import operators, refusal, rewritten
from support.tool import inspect

SWAPPED = """g (float[d, 2, d, d] x) => (float[?, ?, ?, ?] y) <int64[4] order = {0, 1, 3, 2}> {
    sizes = Shape (x) swapped = Gather (sizes, order) y = Reshape (x, swapped) }"""


@pytest.mark.parametrize("flags", [["--simplify"], ["--write-shapes"], ["--shape", "x=1,2,2,3", "--simplify"]])
def test_the_axes_of_one_input_may_share_a_name_and_differ(flags, tmp_path):
    agreeing(SWAPPED, tmp_path, *flags, runs=[{"x": (1, 2, 2, 3)}])


def test_an_axis_that_is_left_alone_keeps_a_name_that_another_loses(tmp_path):
    assert inspect(rewritten(SWAPPED, tmp_path, "--shape", "x=1,2,?,?"))["x"]["shape"] == [1, 2, "d", "d"]


@pytest.mark.parametrize(
    ("first", "second"),
    [("n", "n"), ("n", '"n + 1"'), ("n", '"2*n"'), ('"1"', '"1"'), ('"3"', '"2 + 2"'), ('"?"', '"?"')],
)
def test_no_name_says_what_size_an_axis_has(first, second, tmp_path):
    text = f"""g (float[{first}, 2] a, float[{second}, 2] b) => (y, z) {{
        s = Shape (a) t = Shape (b) y = Sub (s, t) z = ConstantOfShape (t) }}"""
    agreeing(text, tmp_path, "--simplify", runs=[{"a": (2, 2), "b": (5, 2)}])


def test_axes_that_are_only_broadcast_may_differ(tmp_path):
    text = "g (float[n, 2] a, float[n, 2] b) => (y, z) { y = Add (a, b) s = Shape (b) z = Expand (a, s) }"
    agreeing(text, tmp_path, "--simplify", runs=[{"a": (1, 2), "b": (4, 2)}, {"a": (4, 2), "b": (1, 2)}])


def test_axes_that_a_node_needs_equal_are_equal(tmp_path):
    text = """g (float[2, n] a, float[n, 2] b) => (y, z) {
        y = MatMul (a, b) t = Transpose (b) s = Shape (a) z = Reshape (t, s) }"""
    assert operators(agreeing(text, tmp_path, "--simplify")) == ["MatMul", "Transpose"]


@pytest.mark.parametrize("flag", ["--simplify", "--write-shapes"])
def test_results_that_may_differ_are_not_made_to_share_a_buffer(flag, tmp_path):
    text = """g (float[n] a, float[n] b) => (y, z) <int64[1] flat = {-1}> {
        p = Reshape (a, flat) q = Neg (p) r = Abs (q) y = Neg (r) total = ReduceSum (y)
        u = Reshape (b, flat) v = Add (u, total) w = Abs (v) z = Neg (w) }"""
    agreeing(text, tmp_path, flag, runs=[{"a": (2,), "b": (5,)}])


def test_the_items_of_a_sequence_may_differ(tmp_path):
    text = """g (seq(float[n]) x) => (y) <int64 first = {0}, int64 second = {1}> {
        a = SequenceAt (x, first) b = SequenceAt (x, second) s = Shape (a) t = Shape (b) y = Sub (s, t) }"""
    inputs = {"x": [np.zeros(2, np.float32), np.zeros(5, np.float32)]}
    expect_outputs(rewritten(text, tmp_path, "--simplify"), inputs, {"y": np.int64([-3])})


def test_a_list_may_be_empty(tmp_path):
    text = """g (float[n] x) => (y) <int64[1] zero = {0}> { s = Shape (x) y = Greater (s, zero) }"""
    agreeing(text, tmp_path, "--simplify", runs=[{"x": (0,)}, {"x": (2,)}])


SQUEEZE = """s = Shape (x) n = Gather (s, zero) c = Equal (n, one)
    y = If (c) <then_branch = a () => (p) { p = Squeeze (x, zero) }, else_branch = b () => (q) { q = Neg (x) }>"""
LISTS = "int64[1] zero = {0}, int64[1] one = {1}"


@pytest.mark.parametrize("flags", [["--dim", "n=3"], ["--shape", "x=3,2"]])
def test_a_branch_that_fixed_sizes_rule_out_is_dropped(flags, tmp_path):
    assert operators(agreeing(f"g (float[n, 2] x) => (y) <{LISTS}> {{ {SQUEEZE} }}", tmp_path, *flags)) == ["Neg"]
    called = f"""<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[n, 2] x) => (y) <{LISTS}> {{
        y = own.Drop (x, zero, one) }}
        <domain: "own", opset_import: ["" : 21]> Drop (x, zero, one) => (y) {{ {SQUEEZE} }}"""
    agreeing(called, tmp_path, *flags)


def test_a_branch_that_a_constant_input_rules_out_is_dropped(tmp_path):
    text = f"g (float[n, 2] x) => (y) <{LISTS}> {{ {SQUEEZE} }}"
    result = rewritten(text, tmp_path, "--set", "x=[[1,2],[3,4]]")
    expect_outputs(result, {}, {"y": -np.float32([[1, 2], [3, 4]])})


@pytest.mark.parametrize("flags", [["--dim", "n=3"], ["--shape", "x=3"], ["--shape", "k=3"]])
def test_a_size_must_fit_an_inputs_default(flags, tmp_path):
    text = "g (float[n] x, float[n] k) => (float[n] y) <float[1] k = {2}> { y = Add (x, k) }"
    assert "has a default of the shape [1]" in refusal(text, tmp_path, *flags)


def test_a_count_that_becomes_known_stays_a_list(tmp_path):
    text = """g (float[2, n] x) => (y, at) <int64[1] last = {-1}> {
        s = Shape (x) k = Gather (s, last) y, at = TopK (x, k) }"""
    agreeing(text, tmp_path, "--dim", "n=3")


def test_a_pool_of_a_fixed_size_is_inferred_as_it_is_computed(tmp_path):
    text = """g (float[1, 1, n] x, float[1, 1, m] z) => (y) {
        a = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x) y = Add (a, z) }"""
    agreeing(with_opset(17, text), tmp_path, "--dim", "n=5", "--dim", "m=3", runs=[{"x": (1, 1, 5)}])


@pytest.mark.parametrize(
    ("dtype", "moves"),
    [
        (22, "a = Transpose <perm = [0, 2, 1]> (q) b = Transpose <perm = [1, 0, 2]> (a)"),
        (21, "a = Transpose <perm = [0, 2, 1]> (q) b = Transpose <perm = [0, 2, 1]> (a)"),
        (17, "a = Reshape (q, flat) b = Reshape (a, wide)"),
    ],
)
def test_a_narrow_dtype_gets_no_operator_that_lacks_its_kernel(dtype, moves, tmp_path):
    text = f"""g (float[1, 1, 4] x) => (y) <float s = {{1}}, int64[1] flat = {{4}}, int64[4] wide = {{1, 1, 1, 4}}> {{
        q = QuantizeLinear <output_dtype = {dtype}> (x, s{", zero" * (dtype == 17)})
        {moves} y = DequantizeLinear (b, s) }}"""
    model = onnx.parser.parse_model(with_opset(21, text))
    if dtype == 17:
        model.graph.initializer.append(onnx.helper.make_tensor("zero", dtype, [], [0]))
    agreeing(model, tmp_path, "--simplify")


DECODER = """decoder = step (
    int32[B, S] input_ids, int32[B, S] position_ids, int32[B, T] attention_mask, float[2, B, 1, P, 2] past_0
  ) => (float[B, S, 4] logits, float[2, B, 1, T, 2] present_0) <
    float[4, 4] table = {0.1, 0.9, 0.2, 0.0, 0.3, 0.1, 0.8, 0.0, 0.2, 0.7, 0.1, 0.3, 0.5, 0.1, 0.2, 0.4},
    float[4] gain = {1, 4, 9, 16}
  > {
    e = Gather (table, input_ids) root = Sqrt (gain) mean = ReduceMean <axes = [2]> (e) centred = Sub (e, mean)
    normal = LayerNormalization <axis = 2> (centred, root) logits = Identity (normal) present_0 = Identity (past_0)
  }"""
TOKENS = "eos_token_id = 3, pad_token_id = 0, model_type = 0"
SEARCHES = {
    "GreedySearch": f"com.microsoft.GreedySearch <{TOKENS}, {DECODER}> (input_ids, longest)",
    "Sampling": f"com.microsoft.Sampling <{TOKENS}, top_p = 0.01, {DECODER}> (input_ids, longest)",
    "BeamSearch": f"com.microsoft.BeamSearch <{TOKENS}, {DECODER}> (input_ids, longest, one, two, one, penalty)",
}
COUNTS = "int32[1] longest = {5}, int32[1] two = {2}, int32[1] one = {1}, float[1] penalty = {1}"


@pytest.mark.parametrize("search", SEARCHES)
def test_a_search_keeps_its_subgraph_whole(search, tmp_path):
    text = with_opset(17, f"g (int32[B, S] input_ids) => (tokens) <{COUNTS}> {{ tokens = {SEARCHES[search]} }}")
    for flags in ("--simplify", "--opset 18", "--opset 13 --simplify", "--dim B=1 --dim S=2", "--write-shapes"):
        agreeing(text, tmp_path, *flags.split(), runs=[{"input_ids": [[1, 2]]}])


def test_a_search_may_share_a_weight_with_the_graph_around_it(tmp_path):
    search = SEARCHES["BeamSearch"].replace("Sqrt (gain)", "Mul (e, shared)").replace("centred, root", "root, gain")
    weights = "float[4] twin = {4, 1, 9, 1}, float[4] shared = {4, 1, 9, 1}"
    text = f"""g (int32[B, S] input_ids, float[4] x) => (tokens, y) <{COUNTS}, {weights}> {{
        y = Add (x, twin) tokens = {search} }}"""
    model = onnx.parser.parse_model(with_opset(17, text))
    decoder = onnx.helper.get_node_attr_value(model.graph.node[1], "decoder")
    decoder.value_info.append(onnx.helper.make_tensor_value_info("shared", onnx.TensorProto.FLOAT, [4]))
    for flags in ("--simplify", "--opset 13", "--dim B=1"):
        agreeing(model, tmp_path, *flags.split(), runs=[{"input_ids": [[1, 2]]}])


def test_a_search_keeps_its_names_when_it_is_taken_out_of_a_branch(tmp_path):
    text = f"""g (int32[B, S] input_ids) => (tokens) <{COUNTS}, bool c = {{1}}> {{ tokens = If (c) <
        then_branch = a () => (int32[?, ?] p) {{ p = {SEARCHES["GreedySearch"]} }},
        else_branch = b () => (int32[?, ?] q) {{ q = Identity (input_ids) }}> }}"""
    result = agreeing(with_opset(17, text), tmp_path, "--simplify", runs=[{"input_ids": [[1, 2]]}])
    assert operators(result) == ["GreedySearch"]


@pytest.mark.parametrize(
    "nodes",
    [
        "k = Constant <value_ints = [2147483647]> () b = Slice (x, back, k, zero, back) s = Shape (b) y = Tile (x, s)",
        "s = Shape <end = 1> (x) none = Sub (s, s) e = Expand (x, none) y = Neg (e)",
    ],
    ids=["a Slice back to the largest integer", "an Expand to nothing"],
)
def test_what_the_optimiser_misjudges_at_known_sizes_is_written_otherwise(nodes, tmp_path):
    text = f"g (float[n, 1] x) => (y) <int64[1] zero = {{0}}, int64[1] back = {{-1}}> {{ {nodes} }}"
    agreeing(text, tmp_path, "--dim", "n=3", "--simplify")


def test_a_resize_keeps_scales_that_give_no_whole_size(tmp_path):
    text = "g (float[1, 7, 5] x) => (y) <float[3] k = {1, 0.6, 2}> { a = Transpose <perm = [0, 2, 1]> (x)"
    text += ' r = Resize (x, "", k) y = Concat <axis = 1> (r, r) }'
    agreeing(text, tmp_path, "--shape", "x=1,h,5")
