"""A rewrite runs its result beside the original, mends what fails, and says truly what was compared."""

import json

import numpy as np
import onnx
import pytest
from support.agreement import expect_outputs, random_inputs, with_opset
from support.rewriting import as_model, attempt, operators
from support.runtime import compute
from support.tool import faults, inspect, run

NEGATED = "g (float[n, m] x) => (y) { a = Identity (x) y = Neg (a) }"
CUSTOM = '<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[2] x) => (float[2] y) { y = own.Thing (x) }'
RANDOM = "g (float[2] x) => (y, z) { y = RandomUniformLike (x) z = Neg (x) }"
ENDLESS = """g (float[2] x) => (y) <bool go = {1}> {
  y = Loop ("", go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] o) {
    d = Identity (c) o = Neg (v) }> }"""
# The runtime's optimiser fuses these two nodes, and cannot do so for doubles.
RELU_CLIP = "g (double[3] x) => (y) <double low = {-1}, double high = {1}> { a = Relu (x) %s y = Clip (%s, low, high) }"


def verified(source, folder, *flags):
    return attempt(source, folder, *flags, verifies=True)


def test_the_verdict_says_what_was_run(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(as_model(NEGATED).SerializeToString())
    said = run("rewrite", path, "-o", tmp_path / "out.onnx", "--simplify").stdout.decode()
    assert "Verified: the outputs agree on 5 sets of made-up inputs, at m=32, n=1 and at m=17, n=3." in said
    assert "with the optimiser off, and in a default session" in said
    report = verified(NEGATED, tmp_path, "--simplify", "--input", "x=[[1, 2]]")[1]
    assert report["verified"] and "agree on your inputs." in report["verdict"] and report["relative_error"] == 0


@pytest.mark.parametrize(
    ("text", "flags", "reason"),
    [
        (CUSTOM, [], "does not load the original"),
        (RANDOM, [], "random numbers go into 'y'"),
        (ENDLESS, ["--time-limit", 2], "time limit of 2 seconds"),
        ("g (seq(float[2]) s) => (y) { y = SequenceLength (s) }", [], "the input 's'"),
        ("g (float[2] x) => (y) { z = Sub (x, x) y = Div (z, z) }", [], "nothing steady to compare in 'y'"),
    ],
)
def test_what_cannot_be_verified_is_written_and_says_so(text, flags, reason, tmp_path):
    result, report = verified(text, tmp_path, "--simplify", *flags)
    assert result is not None and not report["verified"]
    assert report["verdict"].startswith("Not verified: ") and reason in report["verdict"]
    assert "outputs agree" not in report["verdict"].replace("other outputs agree", "")
    result, report = verified(text, tmp_path, "--simplify", "--verify", *flags)
    assert result is None and reason in report["refusal"]["message"]


def test_without_verification_no_runtime_is_needed(tmp_path):
    result, report = attempt(NEGATED, tmp_path, "--simplify", "--runtime", tmp_path / "missing.so")
    assert operators(result) == ["Neg"] and not report["verified"] and report["largest_difference"] is None


def test_a_step_that_only_a_default_session_refuses_is_left_out(tmp_path):
    """The runtime keeps a Sum of one input, and so does not meet the pair that it fails on."""
    text = with_opset(14, RELU_CLIP % ("b = Sum (a)", "b"))
    assert operators(attempt(text, tmp_path, "--simplify")[0]) == ["Relu", "Clip"]
    result, report = verified(text, tmp_path, "--simplify")
    assert report["verified"] and "the step no_op was left out" in report["notes"][0]
    inputs = random_inputs(result)
    expect_outputs(result, inputs, compute(as_model(text), inputs))


def test_a_fault_that_the_original_has_too_is_no_refusal(tmp_path):
    report = verified(with_opset(14, RELU_CLIP % ("", "a")), tmp_path, "--write-shapes")[1]
    assert report["verified"] and "as it does with the original" in report["verdict"]
    assert "ran the result with the optimiser off." in report["verdict"]


def test_a_difference_that_cannot_be_mended_is_refused(tmp_path):
    text = "g (float[4, 64] x, float[64] k) => (y) { y = LayerNormalization (x, k) }"
    inputs = tmp_path / "inputs.npz"
    np.savez(inputs, **random_inputs(as_model(text)))
    assert verified(text, tmp_path, "--opset", 13, "--inputs", inputs)[1]["verified"]
    result, report = verified(text, tmp_path, "--opset", 13, "--inputs", inputs, "--max-error", 0)
    assert result is None and not report["verified"]
    assert "the output 'y' has a relative error of" in report["refusal"]["message"]


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Cast <to = 8> (b)",
        "y = SequenceConstruct (x, b)",
        "k = Constant <value_int = 9007199254740992> () i = Cast <to = 7> (b) y = Add (i, k)",
    ],
    ids=["strings", "a sequence", "integers past 2**53"],
)
def test_every_kind_of_output_is_compared(nodes, tmp_path):
    """Rounding in the two MatMul nodes moves the result, and only a run can tell."""
    shift = ", ".join(["3000.5"] * 16)
    eye = ", ".join(str(float(each)) for each in np.eye(16).flat)
    text = f"""g (float[2, 16] x) => (y) <float[16] far = {{{shift}}}, float[16, 16] eye = {{{eye}}}> {{
      a = Gemm (x, eye, far) b = Gemm <beta = -1.0> (a, eye, far) {nodes} }}"""
    assert inspect(attempt(text, tmp_path, "--float16")[0])["a"]["dtype"] == "FLOAT16"
    result, report = verified(text, tmp_path, "--float16")
    assert report["verified"] and inspect(result)["a"]["dtype"] == "FLOAT"


def test_only_the_guilty_nodes_stay_in_float32(tmp_path):
    text = """g (float[8, 2] x) => (y) <float k = {2000}, float[2, 2] w = {1, 2, 3, 4}> {
      m = MatMul (x, w) a = Add (m, k) b = Sub (a, k) y = MatMul (b, w) }"""
    result, report = verified(text, tmp_path, "--float16")
    dtypes = {name: each["dtype"] for name, each in inspect(result).items()}
    assert [dtypes[name] for name in ("m", "a", "b", "y_float16")] == ["FLOAT16", "FLOAT", "FLOAT", "FLOAT16"]
    assert report["verified"] and report["notes"][0].startswith("2 more nodes stay in float32")
    assert verified(text, tmp_path, "--float16", "--max-error", 1000)[1]["notes"] == []


def test_an_overflow_that_the_cpu_hides_is_found_on_large_inputs(tmp_path):
    text = "g (float[64] x) => (y) <float k = {900}> { a = Mul (x, k) b = Neg (a) y = Div (b, k) }"
    result, report = verified(text, tmp_path, "--float16")
    assert inspect(result)["a"]["dtype"] == "FLOAT" and "inputs that are large" in report["notes"][0]


def test_a_mask_is_padded_on_the_left(tmp_path):
    """The first position attends to itself alone, so a row is masked whole only if the padding is on the left."""
    text = """g (float[n, 8, 8] x, bool[n, 8] mask) => (y)
      <int64[1] one = {1}, float open = {0}, float shut = {-9000}> {
      row = Unsqueeze (mask, one) size = Shape (x) all = Expand (row, size) seen = Trilu <upper = 0> (all)
      bias = Where (seen, open, shut) scores = Add (x, bias) y = Softmax (scores) }"""
    assert inspect(attempt(text, tmp_path, "--float16")[0])["scores"]["dtype"] == "FLOAT16"
    assert inspect(verified(text, tmp_path, "--float16")[0])["scores"]["dtype"] == "FLOAT"


def test_a_freed_size_is_run_at_a_new_one(tmp_path):
    text = "g (float[1, 6] x) => (y) <int64[3] t = {1, 2, 3}> { y = Reshape (x, t) }"
    report = verified(text, tmp_path, "--shape", "x=batch,6")[1]
    assert report["verified"] and "also ran at batch=3" in report["verdict"]
    report = verified(text, tmp_path, "--shape", "x=4,6")[1]
    assert report["verified"] and "axis" not in json.dumps(report)


def test_a_size_that_only_a_run_shows_to_be_fixed_is_not_freed(tmp_path):
    text = """g (float[1, 8] x) => (y) <float[8] w = {1, 2, 3, 4, 5, 6, 7, 8}> {
      n = IsNaN (x) k = Not (n) f = Squeeze (k) c = Compress (x, f) y = Mul (c, w) }"""
    for flags in (["x=1,n"], ["x=1,4"], ["x=1,n", "--input", "x=[[1, 2, 3, 4]]"]):
        assert verified(text, tmp_path, "--shape", *flags)[0] is None


def test_a_set_of_inputs_that_gives_only_nan_is_not_counted(tmp_path):
    report = verified("g (float[64] x) => (y) { r = Sqrt (x) y = ReduceSum (r) }", tmp_path)[1]
    assert "agree on 2 sets" in report["verdict"]
    text = "g (float[2] x) => (y) { z = Sub (x, x) n = Div (z, z) y = SequenceConstruct (n) }"
    assert not verified(text, tmp_path)[1]["verified"]


def test_a_dropout_in_a_branch_is_not_random(tmp_path):
    text = """g (float[2] x, bool c) => (y) {
      y = If (c) <then_branch = t () => (a) { a = Dropout (x) }, else_branch = e () => (b) { b = Neg (x) }> }"""
    assert verified(text, tmp_path)[1]["verified"]


def test_a_misspelt_domain_is_not_imported(tmp_path):
    assert verified("g (float[2] x) => (float[2] y) { y = com.microsft.Gelu (x) }", tmp_path)[0] is None


MENDED = {
    "an import": "g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu (x) }",
    "order": "g (float[2] x) => (float[2] y) { y = Relu (a) a = Neg (x) }",
    "names": "g (float[2] x) => (float[2] y) { [n] a = Neg (x) [n] y = Relu (a) }",
    "axes": "g (float[2] x) => (float[1, 2] y) { y = Unsqueeze <axes = [0]> (x) }",
    "a declaration": "g (float[2] x) => (float[2] y) <int64[2] a> { a = Neg (x) y = Relu (a) }",
    "IR version 3": """<ir_version: 3, opset_import: ["" : 9]>
        g (float[2] x) => (float[2] y) <float[2] k = {1, 2}> { y = Mul (x, k) }""",
}


@pytest.mark.parametrize("case", MENDED)
def test_an_error_that_needs_no_guess_is_mended(case, tmp_path):
    model = as_model(MENDED[case])
    model.graph.node[0].metadata_props.add(key="kept", value="yes")
    assert faults(model)
    result, report = verified(model, tmp_path)
    assert report["verified"] and report["changes"] and faults(result) == []
    assert [each.key for node in result.graph.node for each in node.metadata_props] == ["kept"]
    onnx.checker.check_model(result)
