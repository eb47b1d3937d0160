"""What each pass of `rewrite` does, and what it refuses."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.models import CORPUS, POINTCLOUD, name_of
from support.networks import unnamed_resnet
from support.rewriting import as_model, attempt, expect_equal, expect_same, operators, refusal, rewritten
from support.runtime import compute, make_inputs
from support.tool import ROOT, inspect, run

BERT = ROOT / "tests/corpus/bert_script.onnx"
SIZES = [{"n": 1, "m": 1}, {"n": 2, "m": 5}]
LISTS = "int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] four = {4}"
OWN = '<ir_version: 10, opset_import: ["" : 21, "own" : 1]>\n'


def at_opset(opset, text):
    return f'<ir_version: 8, opset_import: ["" : {opset}]>\n{text}'


SIMPLIFIED = {
    "a shape": ("s = Shape <end = 2> (x) t = Concat <axis = 0> (s, two, two) y = Reshape (x, t)", ["Reshape"]),
    "nothing": (
        "a = Identity (x) b = Cast <to = 1> (a) c = Slice (b, zero, four, two) d = Neg (c) y = Identity (d)",
        ["Neg"],
    ),
    "duplicates": ("a = Neg (x) b = Neg (x) dead = Abs (x) y = Add (a, b)", ["Neg", "Add"]),
    "random numbers": (
        "a = RandomUniformLike (x) b = RandomUniformLike (x) y = Equal (a, b)",
        ["RandomUniformLike"] * 2 + ["Equal"],
    ),
    "transposes": ("a = Transpose <perm = [1, 2, 0]> (x) y = Transpose <perm = [1, 0, 2]> (a)", ["Transpose"]),
    "unsqueezes": ("a = Unsqueeze (x, zero) y = Unsqueeze (a, two)", ["Unsqueeze"]),
    "halves": ("b = Slice (x, two, four, two) a = Slice (x, zero, two, two) y = Sub (a, b)", ["Split", "Sub"]),
    "constants": ("k = Cast <to = 1> (four) r = Sqrt (k) y = Mul (x, r)", ["Mul"]),
    "a large constant": (
        "k = Constant <value_ints = [9000, 1, 1, 1]> () r = ConstantOfShape (k) y = Max (x, r)",
        ["ConstantOfShape", "Max"],
    ),
    "a known branch": (
        """s = Shape <start = 2> (x) c = Equal (s, four)
           y = If (c) <then_branch = t () => (float[n, m, 4] a) { a = Neg (x) },
                       else_branch = e () => (float[n, m, 4] b) { b = Abs (x) }>""",
        ["Neg"],
    ),
    "a quantised weight": (
        """q = Constant <value = int8[1] {3}> () k = Constant <value = float {0.5}> ()
           w = DequantizeLinear (q, k) y = Mul (x, w)""",
        ["DequantizeLinear", "Mul"],
    ),
}


@pytest.mark.parametrize("case", SIMPLIFIED)
def test_what_is_simplified(case, tmp_path):
    nodes, expected = SIMPLIFIED[case]
    text = f"g (float[n, m, 4] x) => (y) <{LISTS}> {{ {nodes} }}"
    assert operators(result := rewritten(text, tmp_path, "--simplify")) == expected
    if case != "random numbers":
        expect_same(text, result, *SIZES)


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_the_corpus_is_simplified_once_and_keeps_its_interface(path, tmp_path):
    model = onnx.load(path)
    result, report = attempt(model, tmp_path, "--simplify", "--verify")
    assert report["largest_difference"] < 1e-4 and report["nodes_after"] <= report["nodes_before"]
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    metadata = {node.name: node.metadata_props for node in model.graph.node}
    assert all(
        node.metadata_props == metadata[node.name] for node in result.graph.node if node.name and node.name in metadata
    )
    assert attempt(result, tmp_path, "--simplify")[1]["changes"] == []


def test_an_empty_cache_a_default_and_a_stale_declaration_mislead_nothing(tmp_path):
    model = onnx.load(ROOT / "tests/corpus/llama_kv_script.onnx")
    expect_same(model, rewritten(model, tmp_path, "--simplify"), {"batch": 2, "seq": 3, "past": 0})
    text = "g (float[2] x, float k) => (y) <float k = {1}> { y = Mul (x, k) }"
    assert (
        compute(rewritten(text, tmp_path, "--simplify"), {"x": np.float32([1, 2]), "k": np.array(3, np.float32)})["y"][
            1
        ]
        == 6
    )
    text = "g (float[n] x) => (y) <int64[1, 3] at> { at = NonZero (x) y = Shape (at) }"
    expect_same(text, rewritten(text, tmp_path, "--simplify"), {"n": 5})


def test_a_name_that_a_subgraph_hides_is_not_confused(tmp_path):
    text = """g (float[2] x) => (y) <int64 n = {3}> { a = Identity (x)
      y = Loop (n, "", x) <body = b (int64 i, bool c, float[2] x) => (bool d, float[2] o) {
        d = Identity (c) o = Add (x, a) }> }"""
    expect_same(text, rewritten(text, tmp_path, "--simplify"))


def test_batch_normalization_is_folded_into_conv(tmp_path):
    model = unnamed_resnet(2, 2)
    assert "BatchNormalization" not in operators(result := rewritten(model, tmp_path, "--simplify"))
    expect_same(model, result, {"batch": 2, "height": 8, "width": 9})


def sizes_of(value):
    return [each.dim_param or each.dim_value for each in value.type.tensor_type.shape.dim]


def test_sizes_are_fixed_renamed_and_written(tmp_path):
    text = "g (float[n, m] x, float[n, 1] k) => (float[n, m] y) { a = Add (x, k) y = Neg (a) }"
    graph = rewritten(text, tmp_path, "--shape", "x=2,width", "--write-shapes").graph
    assert [sizes_of(each) for each in (*graph.input, *graph.output, *graph.value_info)] == [
        [2, "width"],
        [2, 1],
        [2, "width"],
        [2, "width"],
    ]
    assert "Conv" in refusal(onnx.load(POINTCLOUD), tmp_path, "--dim", "num_points=2")


def test_an_input_becomes_a_constant(tmp_path):
    text = "g (float[n] x, int64[1] count) => (y) { y = Tile (x, count) }"
    assert [each.name for each in rewritten(text, tmp_path, "--set", "count=3").graph.input] == ["x"]
    assert inspect(text, "--set", "count=3")["y"]["shape"] == ["3*n"]


FREED = {
    "a flattened head": "t = Constant <value_ints = [1, -1]> () a = Reshape (x, t) y = Softmax (a)",
    "a class token": "c = Constant <value = float[1, 1, 4] {1, 2, 3, 4}> () y = Concat <axis = 1> (c, x)",
    "a squeeze": "a = Squeeze (x) b = Softmax (a) k = Constant <value_ints = [0]> () y = Unsqueeze (b, k)",
    "heads in the batch": """a = Transpose <perm = [1, 0, 2]> (x) t = Constant <value_ints = [6, 2, 2]> ()
        b = Reshape (a, t)
        q = Transpose <perm = [1, 0, 2]> (b) k = Transpose <perm = [1, 2, 0]> (b) s = MatMul (q, k)
        u = Constant <value_ints = [1, 2, 6, 6]> () y = Reshape (s, u)""",
    "a computed shape": "s = Shape (x) a = Neg (x) b = Flatten <axis = 2> (a) y = Reshape (b, s)",
}


@pytest.mark.parametrize("case", FREED)
def test_a_batch_is_freed(case, tmp_path):
    model = as_model(f"g (float[1, 6, 4] x) => (y) {{ {FREED[case]} }}")
    rows = [make_inputs(model, {}, seed) for seed in range(3)]
    expected = {"y": np.concatenate([compute(model, row)["y"] for row in rows])}
    for size in ("batch", "3"):
        result = rewritten(model, tmp_path, "--shape", f"x={size},6,4")
        expect_equal(compute(result, {"x": np.concatenate([row["x"] for row in rows])}), expected)


def test_a_batch_is_not_freed_where_rows_would_mix(tmp_path):
    text = "g (float[1, 4] x) => (y) { [whole] m = ReduceMean (x) y = Sub (x, m) }"
    assert (
        refusal(text, tmp_path, "--shape", "x=batch,4")
        == "node 0 'whole' (ReduceMean): it would mix the rows of a batch"
    )


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("t = Transpose <perm = [1, 0, 2]> (x) y = Flatten <axis = 0> (t)", "interleaved"),
        ("s = Shape (x) y = ConstantOfShape (s)", "not from its rows"),
        ("r = RandomNormal <shape = [1, 2, 3]> () y = Add (x, r)", "the same random numbers"),
        ('k = Constant <value_floats = [1.5, 1.0, 1.0]> () y = Resize (x, "", k)', "mix the rows"),
    ],
)
def test_a_batch_is_not_freed_where_a_row_would_change(nodes, reason, tmp_path):
    assert reason in refusal(f"g (float[1, 2, 3] x) => (y) {{ {nodes} }}", tmp_path, "--shape", "x=batch,2,3")


def test_a_batch_is_one_whichever_input_comes_first(tmp_path):
    text = f"g (float[2] t, float[2, 4] x) => (y, u) <{LISTS}> {{ u = Neg (t) y = Slice (x, zero, two, zero) }}"
    assert inspect(rewritten(text, tmp_path, "--shape", "t=n", "--shape", "x=n,4"))["y"]["shape"] == ["n", 4]


def test_the_side_of_an_image_is_freed_unless_a_weight_pins_it(tmp_path):
    text = "g (float[1, 2, 4, 4] x) => (float[1, 2, 16] y) <int64[3] t = {1, 2, 16}> { y = Reshape (x, t) }"
    result = rewritten(text, tmp_path, "--shape", "x=1,2,h,w", "--verify")
    assert sizes_of(result.graph.output[0]) == [1, 2, "h*w"]
    text = "g (float[1, 3] x) => (y) <float[3, 1] w = {1, 2, 3}> { y = MatMul (x, w) }"
    assert "(MatMul): it runs only where that size is 3" in refusal(text, tmp_path, "--shape", "x=1,n")


@pytest.mark.parametrize(
    ("old", "new", "nodes"),
    [
        (11, 13, "y = Softmax (x)"),
        (13, 11, "y = Softmax <axis = 1> (x)"),
        (
            9,
            21,
            "a = Slice <starts = [1], ends = [3], axes = [2]> (x) b = Clip <max = 0.5> (a)"
            " y = Pad <pads = [0, 0, 1, 0, 0, 1]> (b)",
        ),
        (9, 19, "k = Constant <value = float[3] {1, 1, 1.5}> () y = Upsample (x, k)"),
        (20, 13, "k = Constant <value_floats = [1.0, 2.0, 3.0, 4.0]> () a = LayerNormalization (x, k) y = Gelu (a)"),
        (18, 9, "k = Constant <value_ints = [-1]> () a = ReduceMax (x, k) y = Squeeze (a, k)"),
    ],
)
def test_an_opset_changes_and_the_meaning_stays(old, new, nodes, tmp_path):
    text = at_opset(old, f"g (float[n, m, 4] x) => (y) {{ {nodes} }}")
    result = rewritten(text, tmp_path, "--opset", new)
    assert result.opset_import[0].version == new and (new > old or result.ir_version < 8)
    expect_same(text, result, *SIZES)


def test_an_opset_that_cannot_say_it_is_refused(tmp_path):
    pool = "g (float[1, 1, 4] x) => (y) {"
    pool += " y = AveragePool <kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1,"
    pool += " count_include_pad = 1> (x) }"
    assert "last window" in refusal(pool, tmp_path, "--opset", 18)
    assert "(BitwiseNot): opset 13 has no such operator" in refusal(
        "g (int32[2] x) => (y) { y = BitwiseNot (x) }", tmp_path, "--opset", 13
    )
    assert "no fixed number" in refusal(
        "g (float[2] x, int64[1] k) => (y) { y = Unsqueeze (x, k) }", tmp_path, "--opset", 11
    )


def test_functions_are_inlined_with_their_defaults(tmp_path):
    text = (
        OWN
        + """g (float[n] x) => (y, z) { a = own.Leak (x) y, z = own.Twice <slope = 0.5> (a) }
      <domain: "own", opset_import: ["" : 21]> Leak <slope: float = 0.25> (u) => (v) {
        n = Neg (u) v = LeakyRelu <alpha: float = @slope> (n) }
      <domain: "own", opset_import: ["" : 21, "own" : 1]> Twice <slope> (u) => (v, w) {
        v = own.Leak <slope: float = @slope> (u) w = Abs (v) }"""
    )
    result = rewritten(text, tmp_path, "--inline-functions")
    assert not result.functions and [node.attribute[0].f for node in result.graph.node if node.attribute] == [0.25, 0.5]
    expect_same(text, result, {"n": 3})


def test_weights_go_out_come_back_and_are_replaced(tmp_path):
    run("rewrite", BERT, "-o", outside := tmp_path / "outside.onnx", "--external-data")
    assert outside.stat().st_size < BERT.stat().st_size / 2 and (tmp_path / "outside.onnx.data").exists()
    run("rewrite", outside, "-o", inside := tmp_path / "inside.onnx", "--embed-data")
    run("diff", BERT, inside)
    name = onnx.load(BERT).graph.initializer[0].name
    run("inspect", outside, name, "--save", tmp_path / "weights")
    (file,) = (tmp_path / "weights").iterdir()
    np.save(file, doubled := 2 * np.load(file).astype(np.float64))
    run("rewrite", outside, "-o", inside, "--weight", f"{name}={file}")
    assert np.array_equal(numpy_helper.to_array(onnx.load(inside).graph.initializer[0]), doubled) and doubled.any()
    np.save(file, doubled[1:])
    assert "must be FLOAT" in run("rewrite", BERT, "-o", inside, "--weight", f"{name}={file}", code=2).stderr


def test_a_model_is_rewritten_over_itself_and_from_a_text(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(BERT.read_bytes())
    run("convert", path, "-o", text := tmp_path / "m.onnxtxt")
    run("rewrite", text, "-o", tmp_path / "from_text.onnx", "--simplify")
    assert json.loads(run("rewrite", path, "-o", path, "--simplify", "--json").stdout)["nodes_after"] < 100
    run("diff", path, tmp_path / "from_text.onnx")


def test_a_model_with_an_error_is_refused(tmp_path):
    assert "an error to mend first" in refusal("g (float[2] x) => (y) { y = Add (x, missing) }", tmp_path, "--simplify")
