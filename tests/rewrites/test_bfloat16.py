"""`rewrite --bfloat16`. ONNX Runtime has few kernels for the result, so ONNX's reference evaluator runs it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from support.agreement import random_inputs, with_opset
from support.models import CORPUS, name_of
from support.rewriting import as_model, attempt, operators, refusal, rewritten
from support.runtime import compute, session
from support.tool import inspect, run

WEIGHT = "float[4, 4] w = {" + ", ".join(f"{0.37 * (at % 5) - 0.71:.3f}" for at in range(16)) + "}"
PRODUCT = f"g (float[3, 4] x) => (float[3, 4] y) <{WEIGHT}> {{ a = MatMul (x, w) y = Relu (a) }}"
CONVOLUTION = """g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) <float[1, 1, 1, 1] w = {0.7}> {
    a = Conv (x, w) y = Elu (a) }"""


def dtypes_of(model):
    return {name: each["dtype"] for name, each in inspect(model).items()}


@pytest.mark.parametrize("path", [each for each in CORPUS if "_int" not in each.stem][::3], ids=name_of)
def test_a_network_keeps_its_interface_and_halves_its_weights(path, tmp_path):
    model = onnx.load(path)
    result, report = attempt(model, tmp_path, "--bfloat16", "--verify")
    onnx.shape_inference.infer_shapes(result, check_type=True)
    assert 1e-4 < report["relative_error"] < 5e-2
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    floats, halves = (
        sum(np.prod(each.dims) for each in result.graph.initializer if each.data_type == dtype)
        for dtype in (TensorProto.FLOAT, TensorProto.BFLOAT16)
    )
    assert halves > 4 * floats


def test_the_verdict_says_what_ran_and_gives_the_error_of_real_bfloat16(tmp_path):
    model = as_model(with_opset(17, PRODUCT))
    inputs = random_inputs(model)
    np.savez(tmp_path / "x.npz", **inputs)
    result, report = attempt(model, tmp_path, "--bfloat16", "--verify", "--inputs", tmp_path / "x.npz")
    assert "each node computed in float32 and rounded to bfloat16" in report["verdict"]
    assert "A default session on a CPU does not load the result, since it has no bfloat16 kernel" in report["verdict"]
    with pytest.raises(Exception, match="Could not find an implementation"):
        session(result, is_optimised=True)
    (found,) = ReferenceEvaluator(result).run(None, inputs)
    assert report["largest_difference"] == pytest.approx(np.abs(found - compute(model, inputs)["y"]).max(), rel=1e-3)


def test_a_result_that_a_cpu_session_loads_is_run_in_one(tmp_path):
    model = as_model(with_opset(17, "g (int64[3] ids) => (float[3, 64] y) { y = Gather (table, ids) }"))
    table = np.random.default_rng(0).standard_normal((16, 64), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    result, report = attempt(model, tmp_path, "--bfloat16", "--verify")
    assert result.graph.initializer[0].data_type == TensorProto.BFLOAT16
    assert "in a default session" in report["verdict"] and "does not load" not in report["verdict"]


def test_rounding_between_two_nodes_is_seen_and_mended(tmp_path):
    # Bfloat16 holds 512, and float32 between the nodes would give no error.
    graph = "g (float[64] x) => (float[64] y) <float k = {512}> { a = Add (x, k) y = Sub (a, k) }"
    result, report = attempt(with_opset(17, graph), tmp_path, "--bfloat16", "--verify")
    assert dtypes_of(result)["a"] == "FLOAT" and "rounded to bfloat16" in report["notes"][0]


def test_the_range_of_float16_is_no_bound(tmp_path):
    graph = f"""g (float[3, 4] x) => (float[3, 4] y) <{WEIGHT}, float large = {{1e6}}, float small = {{1e-8}}> {{
        a = MatMul (x, w) b = Mul (a, large) c = Mul (b, b) y = Mul (c, small) }}"""
    dtypes = dtypes_of(rewritten(with_opset(17, graph), tmp_path, "--bfloat16"))
    assert {dtypes[name] for name in ("a", "b", "c", "large", "small")} == {"BFLOAT16"}


def test_a_mask_of_the_lowest_float_and_a_sum_of_16_stay_float32(tmp_path):
    graph = f"""g (float[16, 4] x, float[16, 4] mask) => (float[1, 4] y) <{WEIGHT}, float lowest = {{-3.4028235e38}}> {{
        a = MatMul (x, w) m = Mul (mask, lowest) b = Add (a, m) p = Softmax (b) c = MatMul (p, w)
        s = ReduceMean <axes = [0]> (c) y = MatMul (s, w) }}"""
    dtypes = dtypes_of(rewritten(with_opset(17, graph), tmp_path, "--bfloat16"))
    assert [dtypes[name] for name in "ambcs"] == ["BFLOAT16", "FLOAT", "FLOAT", "BFLOAT16", "FLOAT"]


@pytest.mark.parametrize(("graph", "opset", "raised"), [(PRODUCT, 11, 13), (PRODUCT, 17, 17), (CONVOLUTION, 17, 22)])
def test_the_opset_is_raised_as_far_as_the_layers_need(graph, opset, raised, tmp_path):
    result, _ = attempt(with_opset(opset, graph), tmp_path, "--bfloat16", "--verify")
    assert result.opset_import[0].version == raised and dtypes_of(result)["a"] == "BFLOAT16"


def test_an_opset_that_is_named_is_kept(tmp_path):
    result, report = attempt(with_opset(17, CONVOLUTION), tmp_path, "--bfloat16", "--opset", 17)
    assert operators(result) == ["Conv", "Elu"]
    assert report["notes"] == [
        "opset 17 has no bfloat16 for Conv, Elu, which leaves 2 nodes in float32; opset 22 has it"
    ]
    assert "opset 12 has no bfloat16" in refusal(with_opset(17, PRODUCT), tmp_path, "--bfloat16", "--opset", 12)


def test_a_bfloat16_model_is_verified_in_other_rewrites_too(tmp_path):
    half = rewritten(with_opset(17, PRODUCT), tmp_path, "--bfloat16")
    _, report = attempt(half, tmp_path, "--opset", 21, "--verify")
    assert report["relative_error"] == 0 and "lacks the original's bfloat16 kernels" in report["verdict"]
    assert "convert the model to float32 first" in attempt(half, tmp_path, "--float16")[1]["notes"][0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--float16 --bfloat16", "excludes"),
        ("--float32 --float16", "excludes"),
        ("--bfloat16 --quantize int8", "excludes"),
        ("--simplify --convert-interface", "only with the model"),
    ],
)
def test_flags_that_do_not_go_together(flags, message, tmp_path):
    onnx.save(as_model(PRODUCT), tmp_path / "m.onnx")
    assert message in run("rewrite", "m.onnx", "-o", "o.onnx", *flags.split(), cwd=tmp_path, code=2).stderr


def test_an_editor_asks_for_one_dtype(client, tmp_path):
    document = client.open(with_opset(17, PRODUCT))
    after = client.request("onnx/rewrite", document.params(bfloat16=True, convertInterface=True))["after"]
    assert "(bfloat16[3, 4] x) => (bfloat16[3, 4] y)" in after
    assert "only one of" in client.request("onnx/checkRewrite", document.params(bfloat16=True, float32=True))
