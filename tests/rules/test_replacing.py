"""A user's rules: how a replacement is written, and how a wrong one is refused."""

import re

import onnx
import pytest
from support.agreement import agreeing, with_opset
from support.rewriting import attempt, operators, refusal, rewritten
from support.tool import run, with_header

HARD_SWISH = "Div(Mul(x, Clip(Add(x, 3), min=0, max=6)), 6) => HardSwish(x)"
SPELT = """g (float[n, 8] x) => (y%s) <float three = {3}, float six = {6}, float zero = {0}> {
  a = Add (three, x) c = Clip (a, zero, six) m = Mul (c, x) y = Div (m, six) }"""
RECIPROCAL = "g (float[n, 4] a, float[4] b) => (y) { r = Reciprocal (b) y = Mul (r, a) }"


def verified(source, folder, *flags):
    return attempt(source, folder, *flags, verifies=True)


def test_a_match_is_replaced_and_its_constants_go(tmp_path):
    result, report = verified(SPELT % "", tmp_path, "--replace", HARD_SWISH)
    assert operators(result) == ["HardSwish"] and not result.graph.initializer and report["verified"]


def test_what_others_use_stays(tmp_path):
    assert operators(agreeing(SPELT % ", c", tmp_path, "--replace", HARD_SWISH)) == ["Add", "Clip", "HardSwish"]


def test_an_operator_that_the_opset_lacks_names_the_opset_that_has_it(tmp_path):
    old = with_opset(13, SPELT % "")
    assert "opset 13 has no HardSwish, which came with opset 14" in refusal(old, tmp_path, "--replace", HARD_SWISH)
    assert operators(agreeing(old, tmp_path, "--replace", HARD_SWISH, "--opset", 14)) == ["HardSwish"]
    either = HARD_SWISH + " | Mul(x, HardSigmoid(x, alpha=1 / 6))"
    assert operators(agreeing(old, tmp_path, "--replace", either)) == ["HardSigmoid", "Mul"]


@pytest.mark.parametrize("opset", [9, 11, 13, 18])
@pytest.mark.parametrize(
    "rule",
    [
        "Relu(x) => Clip(x, min=0)",
        "Relu(x) => Squeeze(Unsqueeze(Relu(x), axes=[0]), [0])",
        "Relu(x) => ReduceMax(Unsqueeze(Max(x, 0), [2]), axes=[2], keepdims=0)",
        "Relu(x) => Slice(Pad(Relu(x), pads=[0, 1, 0, 0]), starts=[1], ends=[9], axes=[1])",
        "Relu(x) => Reshape(Relu(Reshape(x, [-1])), shape(x))",
    ],
)
def test_a_replacement_is_spelt_for_the_opset(tmp_path, rule, opset):
    text = with_opset(opset, "g (float[n, 4] x) => (float[n, 4] y) { y = Relu (x) }", 7)
    onnx.checker.check_model(agreeing(text, tmp_path, "--replace", rule), full_check=True)


@pytest.mark.parametrize("dtype", ["float16", "double", "int32", "int64"])
def test_a_number_takes_the_dtype_of_its_place(tmp_path, dtype):
    text = f"g ({dtype}[n] x) => (y) {{ y = Add (x, x) }}"
    assert operators(agreeing(text, tmp_path, "--replace", "Add(x, x) => Mul(x, 2)")) == ["Mul"]


@pytest.mark.parametrize(
    ("text", "rule", "words"),
    [
        ("g (int32[n] x) => (y) { y = Neg (x) }", "Neg(x) => Mul(x, 0.5)", "INT32 cannot hold 0.5"),
        ("g (float[n] x) => (y) { y = Neg (x) }", "Neg(x) => Cast(x, to=f16)", "the replacement is FLOAT16"),
        ("g (float[n] x) => (y) { y = Neg (x) }", "Neg(x) => Unsqueeze(x, [0])", "the replacement is FLOAT [1, n]"),
        ("g (float[n] x) => (y) { y = Neg (x) }", "Neg(x) => x * -1", "signs such as * work on constants"),
        ("g (float[n] x) => (y) { y = Neg (x) }", "Neg(x) => Not(x)", "would not be valid"),
        ("g (float[n] x) => (y) { y = Neg (x) }", "Abs(x) => x", "no Abs node"),
        (
            "g (float[1] x) => (y) <float[3] k = {1, 1, 1}> { y = Mul (x, k) }",
            "Mul(x, 1) => x",
            "the result is FLOAT [3]",
        ),
        ("g (float[n] x) => (y) <float[3] k = {1, 1, 1}> { y = Mul (x, k) }", "Mul(x, 1) => x", "replaces nothing"),
    ],
)
def test_a_replacement_that_cannot_stand_is_refused_with_its_cause(tmp_path, text, rule, words):
    assert words in refusal(text, tmp_path, "--replace", rule)


def test_a_replacement_is_not_searched_again(tmp_path):
    text = "g (float[n] x) => (y) { a = Neg (x) b = Neg (a) y = Neg (b) }"
    assert len(operators(agreeing(text, tmp_path, "--replace", "Neg(x) => Neg(Neg(Neg(x)))"))) == 9
    assert operators(agreeing(text, tmp_path, "--replace", "Neg(Neg(x)) => x")) == ["Neg"]


def test_an_output_keeps_its_name_when_its_input_takes_its_place(tmp_path):
    text = "g (float[n] x) => (y, z) { a = Neg (x) y = Neg (a) r = Relu (x) b = Neg (r) z = Neg (b) }"
    assert operators(agreeing(text, tmp_path, "--replace", "Neg(Neg(x)) => x")) == ["Identity", "Relu"]


def test_a_result_may_become_a_number(tmp_path):
    text = "g (int32[n, 2] x) => (y) { y = Sub (x, x) }"
    assert "Sub" not in operators(agreeing(text, tmp_path, "--replace", "Sub(x, x) => 0", runs=[{}, {"x": (5, 2)}]))


def test_the_other_arguments_are_carried_over(tmp_path):
    text = (
        "g (float[1, 1, 9] x, float[2, 1, 2] w) => (y) { a = Neg (x) y = Conv <strides = [2], pads = [1, 0]> (a, w) }"
    )
    result = agreeing(text, tmp_path, "--replace", "Conv(Neg(x), w, ...rest) => Conv(x, Neg(w), ...rest)")
    assert result.graph.node[0].input == ["w"]


def test_rules_reach_into_subgraphs_and_functions(tmp_path):
    text = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
      g (float[n] x, bool c) => (y) { a = local.F (x)
        y = If (c) <then_branch = t () => (float[n] p) { p = Add (a, a) },
                    else_branch = e () => (float[n] q) { q = Neg (a) }> }
      <domain: "local", opset_import: ["" : 21]> F (u) => (v) { w = Neg (u) m = Neg (w) v = Relu (m) }"""
    result = agreeing(text, tmp_path, "--replace", "Add(x, x) => Mul(x, 2)", "--replace", "Neg(Neg(x)) => x")
    assert [each.op_type for each in result.functions[0].node] == ["Relu"]
    assert "Add" not in onnx.printer.to_text(result)


def test_a_wrong_rule_is_refused_with_inputs_that_show_it(tmp_path):
    text = "g (float[n, 4] p, float[n, 4] q) => (y) { s = Add (p, q) y = Relu (s) }"
    result, report = verified(text, tmp_path, "--replace", "Relu(Add(a, b)) => Add(Relu(a), Relu(b))")
    shown = r"is wrong: for a = (\S+) and b = (\S+), the pattern gives (\S+), and the replacement (\S+)"
    a, b, pattern, replacement = map(float, re.search(shown, report["refusal"]["message"]).groups())
    assert result is None and report["refusal"]["op"] == "Relu"
    assert (pattern, replacement) == pytest.approx((max(a + b, 0), max(a, 0) + max(b, 0)), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("nodes", "rule"),
    [
        ("s = Sigmoid (x) y = Abs (s)", "Abs(x) => x"),
        ("a = Abs (x) y = Mul (a, zero)", "Abs(x) => Neg(x)"),
        ("y = Clip (x, zero, far)", "Clip(x, 0, high) => Relu(x)"),
        ("y = Round (x)", "Round(x) => Floor(Add(x, 0.5))"),
        ("y = GreaterOrEqual (x, far)", "GreaterOrEqual(x, bound) => Greater(x, bound)"),
        ("n = IsNaN (x) y = Where (n, zero, x)", "Where(IsNaN(x), 0, x) => x"),
        ("y = Softmax <axis = 0> (x)", "Softmax(x, axis=_) => Softmax(x)"),
    ],
    ids=[
        "never negative here",
        "hidden by a zero",
        "a far bound",
        "a half",
        "the bound itself",
        "a NaN",
        "another axis",
    ],
)
def test_a_rule_is_verified_at_its_own_nodes(tmp_path, nodes, rule):
    text = f"g (float[n, 4] x) => (y) <float zero = {{0}}, float far = {{5000}}> {{ {nodes} }}"
    assert "is wrong" in verified(text, tmp_path, "--replace", rule)[1]["refusal"]["message"]


def test_a_rule_that_overflows_says_where(tmp_path):
    text, rule = "g (float[n] x) => (y) { y = Softplus (x) }", "Softplus(x) => Log(Add(Exp(x), 1))"
    (note,) = verified(text, tmp_path, "--replace", rule)[1]["notes"]
    assert note.endswith("for x = 100, the pattern gives 100, and the replacement inf")
    assert verified(text, tmp_path, "--replace", rule, "--verify")[0] is None


def test_a_rule_that_is_steadier_than_its_pattern_is_verified(tmp_path):
    text = "g (float[n, 9] x) => (y) { s = Softmax (x) y = Log (s) }"
    report = verified(text, tmp_path, "--replace", "Log(Softmax(x)) => LogSoftmax(x)", "--verify")[1]
    assert report["verified"] and not report["notes"]


SPLIT = "g (float[n, 4] x) => (p, q) { a = Neg (x) [cut] p, q = Split <axis = 1, num_outputs = 2> (a) }"
HALVES = ["Split(x, ...)[0] => Slice(x, [0], [2], [1])", "Split(x, ...)[1] => Slice(x, [2], [4], [1])"]


@pytest.mark.parametrize(
    ("rules", "left"),
    [
        (HALVES, "Neg Slice Slice"),
        (HALVES[1:], "Neg Slice Split"),
        (["Split(x, ...) => Split(x, [2, 2], axis=-1)"], "Neg Split"),
        (["Split(Neg(x), ...)[1] => Neg(Split(x, [2, 2], axis=1)[1])"], "Neg Split Neg Split"),
    ],
)
def test_a_node_of_several_results(tmp_path, rules, left):
    flags = [f"--replace={each}" for each in rules]
    assert operators(agreeing(SPLIT, tmp_path, *flags)) == left.split()
    assert verified(SPLIT, tmp_path, *flags)[1]["verified"]


def test_lists_are_computed_for_a_replacement(tmp_path):
    text = "g (float[2, 3, 4] x) => (y) { a = Transpose <perm = [1, 2, 0]> (x) y = Transpose <perm = [1, 0, 2]> (a) }"
    rule = "Transpose(Transpose(x, perm=p), perm=q) => Transpose(x, perm=p[q])"
    assert operators(agreeing(text, tmp_path, "--replace", rule)) == ["Transpose"]


def test_a_function_whose_calls_differ_is_inlined(tmp_path):
    text = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
      g (float[n] a, double[2] b) => (p, q) { p = local.F (a) q = local.F (b) }
      <domain: "local", opset_import: ["" : 21]> F (u) => (v) { v = Neg (u) }"""
    assert operators(agreeing(text, tmp_path, "--replace", "Neg(x) => Mul(x, -1)")) == ["Mul", "Mul"]


def test_a_condition_on_the_producer_makes_a_rule_right(tmp_path):
    text = "g (float[n, 4] x) => (y) { s = Sigmoid (x) y = Abs (s) }"
    assert operators(verified(text, tmp_path, "--replace", "Abs(x) => x where x = Sigmoid(_)")[0]) == ["Sigmoid"]


def test_an_approximation_needs_the_user_s_leave(tmp_path):
    text = "g (float[n, 4] x) => (y) { y = Erf (x) }"
    rule = "Erf(x) => Tanh(Mul(x, Add(1.1283792, Mul(0.1009, Mul(x, x)))))"
    assert verified(text, tmp_path, "--replace", rule)[0] is None
    assert verified(text, tmp_path, "--replace", rule, "--max-error", 0.01)[1]["verified"]


def test_a_custom_operator_is_imported_and_not_verified(tmp_path):
    result, report = verified(
        RECIPROCAL, tmp_path, "--replace", "Mul(x, Reciprocal(y)) => com.example.Over(x, y, fast=1)"
    )
    assert "com.example" in [each.domain for each in result.opset_import]
    assert not report["verified"] and "com.example.Over" in report["verdict"]


RULES = """# A product with a reciprocal.
over: Mul(x, Reciprocal(y))
  => Div(x, y)  # this is quicker

twice: Neg(Neg(x)) => x
only_found: Relu(x)
"""


@pytest.mark.parametrize(
    "data",
    [
        RULES.encode(),
        RULES.replace("\n", "\r\n").encode(),
        RULES.encode("utf-8-sig"),
        RULES.replace(" ", "\t").encode(),
    ],
    ids=["plain", "CRLF", "BOM", "tabs"],
)
def test_a_file_of_rules(tmp_path, data):
    (path := tmp_path / "my.onnxrules").write_bytes(data)
    result, report = attempt(RECIPROCAL, tmp_path, "--rules", path)
    assert operators(result) == ["Div"] and report["changes"] == [{"change": "over: replacements made", "count": 1}]
    assert operators(rewritten(RECIPROCAL, tmp_path, "--rules", path, "--skip", "over")) == ["Reciprocal", "Mul"]


@pytest.mark.parametrize(
    ("data", "flags", "words"),
    [
        (RULES.replace("Div", "Dvi").encode(), [], "my.onnxrules:3:6: there is no operator"),
        (RULES.encode("utf-16"), [], "UTF-16"),
        (b"# nothing yet\n", [], "has no rule with a replacement"),
        (b"#" * (2 << 20), [], "the file is over 1 MB"),
        (RULES.encode(), ["--skip", "ovre"], "did you mean 'over'"),
        (RULES.encode(), ["--replace", "Relu(x)"], "has no replacement"),
        (None, [], "cannot read the rules"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_rules_that_cannot_be_used_write_nothing(tmp_path, data, flags, words):
    if data is not None:
        (tmp_path / "my.onnxrules").write_bytes(data)
    arguments = ["rewrite", "-", "-o", "out.onnx", "--rules", "my.onnxrules", *flags]
    assert words in run(*arguments, stdin=with_header(RECIPROCAL), cwd=tmp_path, code=2).stderr
    assert not (tmp_path / "out.onnx").exists()


def test_a_step_of_simplifying_is_skipped_by_the_name_that_the_report_shows(tmp_path):
    (change,) = attempt(RECIPROCAL, tmp_path, "--simplify")[1]["changes"]
    name = change["change"].split(":")[0]
    assert operators(rewritten(RECIPROCAL, tmp_path, "--simplify", "--skip", name)) == ["Reciprocal", "Mul"]
