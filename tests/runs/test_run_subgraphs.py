"""Models that ONNX Runtime runs, and that the nodes which look at values could keep it from running."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.runtime import compute
from support.tool import ran, run, with_header

SEARCH = """<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
g (int32[B, S] prompt) => ({result} tokens)
  <int32[1] longest = {{5}}, int32[1] shortest = {{1}}, int32[1] beams = {{2}}, int32[1] kept = {{1}},
   float[1] even = {{1}}> {{
  tokens = com.microsoft.{op} <eos_token_id = 3, pad_token_id = 0, model_type = 0, {more} decoder = step (
    int32[B, S] input_ids, int32[B, S] position_ids, int32[B, T] attention_mask, float[2, B, 1, P, 2] past_0
  ) => (float[B, S, 4] logits, float[2, B, 1, T, 2] present_0) <
    float[4, 4] table = {{0.1, 0.9, 0.2, 0.0, 0.3, 0.1, 0.8, 0.0, 0.2, 0.7, 0.1, 0.3, 0.5, 0.1, 0.2, 0.4}}
  > {{ inner = Gather (table, input_ids) logits = Tanh (inner) present_0 = Identity (past_0) }}> ({inputs})
}}"""
TRIPS = "<int64 n = {3}, bool go = {1}>"

# Each model has a value called `inner` in a subgraph.
MODELS = {
    "a greedy search": SEARCH.format(op="GreedySearch", result="int32[B, ?]", inputs="prompt, longest", more=""),
    "sampling": SEARCH.format(op="Sampling", result="int32[B, ?]", inputs="prompt, longest", more="top_p = 0.01,"),
    "a beam search": SEARCH.format(
        op="BeamSearch", result="int32[B, ?, ?]", inputs="prompt, longest, shortest, beams, kept, even, even", more=""
    ),
    "an input that hides a value": f"""g (float[2] h) => (float[2] y) {TRIPS} {{
      y = Loop (n, go, h) <body = b (int64 i, bool c, float[2] h) => (bool d, float[2] inner) {{
        d = Identity (c) inner = Add (h, h) }}> }}""",
    "inputs that hide each other": f"""g (float[2] x) => (float[2] y) {TRIPS} {{ h = Neg (x)
      y = Loop (n, go, h) <body = b (int64 i, bool go, float[2] h) => (bool d, float[2] w) {{ d = Identity (go)
        v = Loop (n, go, h) <body = b (int64 i, bool go, float[2] h) => (bool e, float[2] inner) {{
          e = Identity (go) inner = Add (h, h) }}>
        w = Sub (v, h) }}> }}""",
    "an initializer that hides a value": f"""g (float[2] x) => (float[2] y) {TRIPS} {{ k = Neg (x)
      y = Loop (n, go, k) <body = b (int64 i, bool c, float[2] x) => (bool d, float[2] inner) <float[2] n = {{5, 7}}> {{
        d = Identity (c) inner = Add (x, n) }}> }}""",
    "a body that returns its input": f"""g (float[2] h) => (float[2] y, all) {TRIPS} {{
      y, all = Loop (n, go, h) <body = b (int64 i, bool c, float[2] h) => (bool c, float[2] h, inner) {{
        inner = Neg (h) }}> }}""",
    "a branch's result that is named as its If's": """g (float[2] x, bool c) => (inner) {
      inner = If (c) <then_branch = t () => (inner) { inner = Neg (x) },
                      else_branch = e () => (inner) { inner = Abs (x) }> }""",
    "a Scan without shapes": """g (float[2] s, float[3, 2] x) => (y, all) {
      y, all = Scan <num_scan_inputs = 1, body = b (float[2] a, float[2] e) => (float[] inner, float[] p) {
        inner = Add (a, e) p = Neg (inner) }> (s, x) }""",
    "a Scan without types, of scalars": """g (float s, float[n] x) => (y, all) { z = Neg (x)
      y, all = Scan <num_scan_inputs = 1, body = b (a, e) => (inner, p) {
        inner = Add (a, e) p = Neg (inner) }> (s, z) }""",
    "a Scan whose shapes follow from Constants": """g (float[3, 4] x) => (all) { to = Constant <value_ints = [2, 2]> ()
      all = Scan <num_scan_inputs = 1, body = b (e) => (p) { axes = Constant <value_ints = [0]> ()
        inner = Reshape (e, to) p = Unsqueeze (inner, axes) }> (x) }""",
    "a Loop without iterations": """g (float[2, 3] x) => (all) <int64 n = {0}, bool go = {1}> {
      all = Loop (n, go) <body = b (int64 i, bool c) => (d, p) { d = Identity (c) p = Neg (x) }>
      z = If (go) <then_branch = t () => (inner) { inner = Neg (x) }, else_branch = e () => (q) { q = Abs (x) }> }""",
    "a Loop whose value outgrows its declaration": f"""g (float[2] x) => (y) {TRIPS} {{
      y = Loop (n, go, x) <body = b (int64 i, bool c, v) => (d, w) {{
        d = Identity (c) a = Neg (v) inner = Concat <axis = 0> (a, v) w = Abs (inner) }}> }}""",
    "a SequenceMap": """g (float[3, 2] x) => (y) { s = SplitToSequence (x)
      t = SequenceMap <body = b (float[] e) => (float[] p) { inner = Neg (e) p = Exp (inner) }> (s)
      y = ConcatFromSequence <axis = 0> (t) }""",
}


@pytest.mark.parametrize("name", MODELS)
def test_it_runs_and_its_subgraph_is_seen(name, tmp_path):
    model = onnx.parser.parse_model(with_header(MODELS[name]))
    given = ["--input", "prompt=[[1, 2]]"] if "prompt" in MODELS[name] else []
    found = ran(model, *given, "--save", tmp_path)
    assert found["failure"] is None and found["notes"] == found["wrong_shapes"] == []
    assert any(each.endswith(":inner") for each in found["values"])
    inputs = {each.name: np.load(tmp_path / f"{each.name}.npy") for each in model.graph.input}
    for output, expected in compute(model, inputs).items():
        np.testing.assert_allclose(np.load(tmp_path / f"{output}.npy"), expected, rtol=1e-6, strict=True)


def test_a_model_that_cannot_be_looked_into_still_gives_its_outputs():
    found = ran("""<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[2] x) => (y) {
        s = SequenceConstruct (x) t = own.Same (s) a = ConcatFromSequence <axis = 0> (t) b = own.Same (a) y = Neg (b) }
      <domain: "own", opset_import: ["" : 21]> Same (u) => (v) { v = Identity (u) }""")
    assert found["failure"] is None and found["values"]["y"]["max"] == -found["values"]["x"]["min"]


def test_shapes_that_the_runtime_refuses_fail_at_their_node_with_what_went_in():
    found = ran("g (float[2, 3] x) => (y) { a = Neg (x) y = MatMul (a, a) }")
    assert found["failure"]["op"] == "MatMul" and "In went 'a' FLOAT [2, 3]" in found["failure"]["message"]


def test_a_model_that_the_runtime_refuses_does_not_run():
    text = with_header("""g (float[2, 3] x) => (y) <bool c = {1}> { a = Neg (x)
      y = If (c) <then_branch = t () => (p) { p = Abs (a) }, else_branch = e () => (q) { q = MatMul (a, a) }> }""")
    with pytest.raises(Exception, match="Incompatible dimensions"):
        compute(onnx.parser.parse_model(text), {})
    assert b"Incompatible dimensions" in run("run", "-", stdin=text, code=1).stdout


def test_large_weights_reach_the_runtime(tmp_path):
    model = onnx.parser.parse_model(with_header("g (int64 at) => (y) { y = Gather (w, at) }"))
    model.graph.initializer.append(numpy_helper.from_array(np.arange(5_000_000, dtype=np.float32), "w"))
    onnx.save(model, path := tmp_path / "large.onnx")
    found = ran(path, "--input", "at=4999999", "--profile", "--against", path)
    assert found["values"]["y"]["max"] == 4_999_999 and found["first_difference"] is None


def test_a_long_chain_of_branches_runs_in_order():
    branches = "<then_branch = t () => (a) {{ a = Sub (v{0}, one) }}, else_branch = e () => (b) {{ b = Abs (v{0}) }}>"
    nodes = " ".join(f"v{at + 1} = If (c) {branches.format(at)}" for at in range(1600))
    found = ran(
        f"g (float[n] v0, bool c) => (y) <float one = {{1}}> {{ {nodes} y = Log (v1600) }}", "--input", "v0=1599"
    )
    assert found["values"]["v1600"]["max"] == -1 and found["first_non_finite"]["name"] == "y"
