"""Fusing the layers of exported models."""

import onnx
import pytest
from support.agreement import agreeing, expect_outputs, with_opset
from support.rewriting import attempt, operators
from support.runtime import compute, make_inputs
from support.tool import ROOT

MODELS = ["bert_script", "bert_dynamo", "llama_script", "llama_dynamo", "llama_kv_script"]
GELU = """g (%s[n, 4] x) => (y%s) <%s root = {1.4142135}, %s one = {1}, %s half = {0.5}> {
  d = Div (x, root) e = Erf (d) a = Add (e, one) m = Mul (x, a) y = Mul (m, half) }"""


def gelu(opset, outputs=""):
    return with_opset(opset, GELU % ("float", outputs, "float", "float", "float"))


@pytest.mark.parametrize("flags", [["--opset", 23], ["--target", "onnxruntime"]], ids=["standard", "runtime"])
@pytest.mark.parametrize("name", MODELS)
def test_each_layer_of_an_export_becomes_one_node(tmp_path, name, flags):
    model = onnx.load(ROOT / f"tests/corpus/{name}.onnx")
    result, _ = attempt(model, tmp_path, "--fuse", *flags)
    assert not {"Softmax", "Erf", "ReduceMean", "Neg"} & set(operators(result))
    assert sum(each.endswith("Attention") for each in operators(result)) == 2
    if "--opset" in flags:
        onnx.checker.check_model(result, full_check=True)
        assert {each.domain for each in result.graph.node} == {""}
    for sizes in ({"batch": 1, "seq": 1, "past": 0}, {"batch": 3, "seq": 5, "past": 4}):
        inputs = make_inputs(model, sizes)
        expect_outputs(result, inputs, compute(model, inputs))
        if "attention_mask" in inputs:
            inputs["attention_mask"][0, 0] = 0
            expect_outputs(result, inputs, compute(model, inputs))


def test_the_opset_and_the_target_choose_the_operator(tmp_path):
    assert agreeing(gelu(20), tmp_path, "--fuse", "--target", "onnxruntime").graph.node[0].domain == ""
    assert agreeing(gelu(17), tmp_path, "--fuse", "--target", "onnxruntime").graph.node[0].domain == "com.microsoft"
    result, report = attempt(gelu(17), tmp_path, "--fuse")
    assert len(operators(result)) == 5 and "1 gelu" in report["notes"][0]
    assert len(operators(attempt(gelu(20), tmp_path, "--fuse", "--skip", "gelu")[0])) == 5


def test_a_layer_whose_inner_value_is_needed_stays(tmp_path):
    assert "Gelu" not in operators(agreeing(gelu(20, ", e"), tmp_path, "--fuse"))


@pytest.mark.parametrize("name", ["llama_script", "bert_script"])
def test_fusing_goes_with_float16(tmp_path, name):
    model = onnx.load(ROOT / f"tests/corpus/{name}.onnx")
    result, report = attempt(model, tmp_path, "--fuse", "--opset", 23, "--float16", verifies=True)
    assert report["verified"] and operators(result).count("Attention") == 2


@pytest.mark.parametrize("flags", [[], ["--target", "onnxruntime"]])
def test_an_attention_over_tokens_that_the_data_chooses_stays(tmp_path, flags):
    text = """g (float[1, n, 8] x, bool[n] keep) => (y) {
      t = Compress <axis = 1> (x, keep) k = Transpose <perm = [0, 2, 1]> (t)
      s = MatMul (t, k) p = Softmax (s) y = MatMul (p, t) }"""
    agreeing(with_opset(23, text, 11), tmp_path, "--fuse", *flags, runs=[{"keep": [False] * 3}])


def test_a_table_of_angles_may_have_one_row_for_a_whole_batch(tmp_path):
    text = """g (float[4, 2, s, 8] x, float[m, 1, s, 4] c, float[m, 1, s, 4] n) => (y) {
      a, b = Split <axis = -1, num_outputs = 2> (x) ac = Mul (a, c) bn = Mul (b, n) bc = Mul (b, c) an = Mul (a, n)
      p = Sub (ac, bn) q = Add (bc, an) y = Concat <axis = -1> (p, q) }"""
    runs = [dict.fromkeys("cn", (rows, 1, 3, 4)) for rows in (1, 4)]
    assert "RotaryEmbedding" in operators(agreeing(text, tmp_path, "--fuse", "--target", "onnxruntime", runs=runs))
