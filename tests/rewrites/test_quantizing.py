"""`rewrite --quantize`, judged by a default session of ONNX Runtime on inputs that it has not seen.

These models run in well under a millisecond, so no choice here depends on a measured time.
"""

import re

import numpy as np
import onnx
import pytest
from support.models import CORPUS, name_of
from support.quantizing import (
    convolutions,
    error_of,
    inputs_for,
    kernels,
    transformer,
    unequal_channels,
    weights,
    with_weights,
    write_samples,
)
from support.rewriting import attempt, operators
from support.runtime import session
from support.tool import _on, run


def quantize(model, folder, kind="int8", *flags, samples=16):
    given = ("--samples", write_samples(folder / "samples", inputs_for(model, samples))) if samples else ()
    result, report = attempt(model, folder, "--quantize", kind, *given, *flags, verifies=True)
    if result is not None:
        onnx.checker.check_model(result, full_check=True)
        assert {each.domain for each in result.graph.node} == {""}
        assert _on(folder / "out.onnx", "check")["diagnostics"] == []
    return result, report


def kept(report):
    return {each["name"]: each["reason"] for each in report["trade_off"]["kept"]}


def test_convolutions_fuse_into_integer_kernels_with_no_float_between(tmp_path):
    result, report = quantize(model := convolutions(), tmp_path, "int8", "--max-error", "0.3")
    found = kernels(result, tmp_path)
    assert (found.count("QLinearConv"), found.count("QLinearAdd"), found.count("QGemm")) == (4, 1, 1)
    assert found.count("QuantizeLinear") <= 2 and not {"Conv", "FusedConv", "Relu"} & set(found)
    assert report["verified"] and error_of(result, model) == pytest.approx(report["relative_error"], rel=0.3)
    assert error_of(result, model) < 0.05 and result.ByteSize() < 0.4 * model.ByteSize()
    assert "on the 4 samples that neither calibration nor the search saw" in report["verdict"]
    assert [(each["name"], each["samples"]) for each in report["outputs"]] == [("logits", 16)]
    assert report["outputs"][0]["top_agreement"] > 0.8 and report["outputs"][0]["cosine"] > 0.998


def test_without_samples_convolutions_compute_in_float_from_small_weights(tmp_path):
    result, report = quantize(model := convolutions(), tmp_path, samples=0)
    assert "needs samples" in kept(report)["a"] and "made-up inputs" in report["verdict"]
    assert not {"Cast", "DequantizeLinear"} & set(kernels(result, tmp_path))
    assert error_of(result, model) < 0.03 and result.ByteSize() < 0.4 * model.ByteSize()


@pytest.mark.parametrize("samples", [0, 16])
def test_a_transformer_multiplies_integers_with_the_range_of_each_run(tmp_path, samples):
    result, report = quantize(model := transformer(), tmp_path, samples=samples)
    found = kernels(result, tmp_path)
    assert found.count("DynamicQuantizeMatMul") + found.count("MatMulIntegerToFloat") == 4 and "MatMul" not in found
    assert error_of(result, model) < 0.03 and kept(report) == {}
    assert session(result, True).run(None, {"ids": np.zeros((3, 200), np.int64)})[0].shape == (3, 200, 100)


def test_one_large_token_does_not_spoil_the_others(tmp_path):
    model = with_weights("g (float[16, 64] x) => (float[16, 64] y) { y = MatMul (x, w) }", w=(64, 64))
    sets = inputs_for(model, 9)
    for each in sets:
        each["x"][0] *= 300
        each["x"][1] = 0
    result, _ = attempt(model, tmp_path, "--quantize", "int8", "--samples", write_samples(tmp_path / "s", sets[1:]))
    found, expected = (session(each, True).run(None, sets[0])[0][1:] for each in (result, model))
    assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)


def test_channels_of_unequal_ranges_are_equalised(tmp_path):
    model = convolutions(**unequal_channels())
    result, report = quantize(model, tmp_path, "int8", "--max-error", "0.5")
    assert any("equalised" in each["change"] for each in report["changes"]) and kept(report) == {}
    assert error_of(result, model) < 0.06


@pytest.mark.parametrize("model", [convolutions(), transformer()], ids=["convolutions", "transformer"])
def test_no_two_neighbouring_products_can_saturate_without_vnni(tmp_path, model):
    result, _ = quantize(model, tmp_path, "int8", "--max-error", "0.5")
    checked = 0
    for name, array in weights(result).items():
        if array.dtype != np.int8 or array.ndim < 2 or name.startswith("table") or array.shape[1] == 1:
            continue
        # A kernel goes through a window place by place, and at each through the channels.
        columns = (
            array.astype(int) if array.ndim == 2 else array.astype(int).transpose(2, 3, 1, 0).reshape(-1, len(array))
        )
        assert 100 < np.abs(columns[0::2] + columns[1::2]).max() <= 128, name
        checked += 1
    assert checked == 4


@pytest.mark.parametrize("samples", [0, 16])
def test_int4_has_less_error_than_plain_rounding_in_the_same_blocks(tmp_path, samples):
    def rounded(array):
        blocks = np.split(array, range(32, len(array), 32))
        for block in blocks:
            low, high = np.minimum(block.min(0), 0), np.maximum(block.max(0), 0)
            zero = np.round(-low / (step := (high - low) / 15))
            block[:] = (np.clip(np.round(block / step) + zero, 0, 15) - zero) * step
        return np.concatenate(blocks)

    result, report = quantize(model := transformer(), tmp_path, "int4", "--max-error", "1", samples=samples)
    plain = {
        name: rounded(each.T.copy()).T if name == "table" else rounded(each.copy())
        for name, each in weights(model).items()
    }
    assert kernels(result, tmp_path).count("MatMulNBits") == 4 and report["verified"]
    assert error_of(result, model) < 0.98 * error_of(transformer(**plain), model)
    assert result.ByteSize() < 0.19 * model.ByteSize()


def sensitive():
    """The layer `b` takes small differences of large numbers, which no rounding of its input leaves."""
    text = """g (float[8, 64] x) => (float[8, 64] y) {
      p = MatMul (x, w1)  a = Tanh (p)  far = Add (a, offset)
      b = MatMul (far, w2)  c = Tanh (b)  y = MatMul (c, w3)
    }"""
    centred = np.random.default_rng(0).standard_normal((64, 64), np.float32) / 8
    return with_weights(text, w1=(64, 64), w2=centred - centred.mean(0), w3=(64, 64), offset=np.float32(100))


def test_only_the_node_that_breaks_the_budget_stays_float(tmp_path):
    result, report = quantize(model := sensitive(), tmp_path, "int8", "--skip", "affine")
    assert list(kept(report)) == ["b"] and kept(report)["b"].startswith("it would ")
    assert operators(result).count("MatMulInteger") == 2 and error_of(result, model) < 0.1
    points = report["trade_off"]["points"]
    assert points[0]["error"] > 0.1 and [each["float_nodes"] for each in points if each["is_chosen"]] == [1]


def test_a_smaller_budget_leaves_more_in_float_and_holds_on_new_inputs(tmp_path):
    counts = []
    for budget in (0.2, 0.02, 0.008):
        result, report = quantize(model := convolutions(), tmp_path, "int8", "--max-error", budget, samples=32)
        assert error_of(result, model) < budget
        counts.append(len(kept(report)))
    assert counts == sorted(counts) and counts[0] < counts[-1]


def test_a_budget_that_cannot_be_met_is_refused_with_the_best_error(tmp_path):
    result, report = quantize(transformer(), tmp_path, "int8", "--max-error", "1e-6")
    best = re.search(r"within an error of 1e-06; the least that was reached is (\S+)", report["refusal"]["message"])
    assert result is None and 1e-6 < float(best[1]) < 0.01


@pytest.mark.parametrize(
    ("pin", "names"),
    [
        ("/head/MatMul", ["head"]),
        ("mlp", ["gate", "up", "down"]),
        ("mlp.up", ["up"]),
        ("d", ["down"]),
        ("gather", ["table"]),
    ],
)
def test_a_node_a_module_a_result_or_an_operator_is_kept_in_float(tmp_path, pin, names):
    result, report = quantize(model := transformer(), tmp_path, "int8", "--keep-float", pin, samples=0)
    assert {name for name in weights(model) if name in weights(result)} == set(names)
    assert list(kept(report).values()) == ["you keep it in float"] * len(names)


def test_a_pin_follows_its_node_into_a_fused_one(tmp_path):
    text = "g (float[4, 32] x) => (float[4, 32] y) { p = MatMul (x, w)  q = Add (p, b)  r = Relu (q)  y = Gemm (r, v) }"
    result, _ = quantize(
        with_weights(text, w=(32, 32), b=(32,), v=(32, 32)), tmp_path, "int8", "--keep-float", "MatMul"
    )
    assert "w" in weights(result) and "v" not in weights(result)


@pytest.mark.parametrize("pin", ["a", "c", "e", "i"])
def test_the_runtime_does_not_quantise_a_convolution_that_is_kept_between_two_pairs(tmp_path, pin):
    result, _ = quantize(convolutions(), tmp_path, "int8", "--keep-float", pin, "--max-error", "0.5")
    assert kernels(result, tmp_path).count("QLinearConv") == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--quantize", "int8", "--keep-float", "MatMull"], "has that name; did you mean 'MatMul'?"),
        (["--quantize", "int4", "--opset", "20"], "needs opset 21 or later"),
        (["--simplify", "--keep-float", "d"], "only where the model is quantised"),
    ],
)
def test_a_request_that_makes_no_sense_is_an_error(tmp_path, flags, message):
    onnx.save(transformer(), tmp_path / "in.onnx")
    assert message in run("rewrite", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *flags, code=2).stderr


def test_a_model_with_nothing_to_quantise_is_refused(tmp_path):
    _, report = attempt("g (float[4] x) => (y) { y = Relu (x) }", tmp_path, "--quantize", "int8")
    assert "nothing is left to quantise" in report["refusal"]["message"]


def test_a_weight_that_is_not_finite_stays_as_it_is(tmp_path):
    table = weights(transformer())["table"].copy()
    table[99] = np.inf
    for kind in ("int8", "int4"):
        result, report = attempt(transformer(table=table), tmp_path, "--quantize", kind)
        assert kept(report)["e"] == "its weight is not finite" and np.isinf(weights(result)["table"]).any()


@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_each_exporter_s_model_is_quantised_within_the_budget_or_refused(tmp_path, path, kind):
    done = run("rewrite", path, "-o", tmp_path / "out.onnx", "--quantize", kind, code=(0, 1))
    if done.returncode == 1:
        assert "nothing is left to quantise" in done.stderr
        return
    assert b"Verified: " in done.stdout
    session(tmp_path / "out.onnx", is_optimised=True)


def test_float16_keeps_pinned_nodes_and_searches_by_the_same_gains(tmp_path):
    flags = ("--float16", "--samples", write_samples(tmp_path / "s", inputs_for(sensitive(), 8)))
    _, report = attempt(sensitive(), tmp_path, *flags, verifies=True)
    assert set(kept(report)) == {"far", "b"} and report["relative_error"] < 0.01
    result, _ = attempt(transformer(), tmp_path, "--float16", "--keep-float", "mlp")
    assert {name for name, each in weights(result).items() if each.dtype == np.float16} == {"table", "head"}


def test_an_editor_s_review_has_the_trade_off(client, tmp_path):
    onnx.save(sensitive(), tmp_path / "model.onnx")
    document = client.view(tmp_path / "model.onnx")
    samples = write_samples(tmp_path / "s", inputs_for(sensitive(), 8)).as_uri()
    answer = client.request(
        "onnx/rewrite", document.params(review=True, quantize="int8", samples=samples, skip=["affine"])
    )
    found = answer["review"]["tradeOff"]
    assert answer["verified"] and found["budget"] == 0.1 and [each["name"] for each in found["kept"]] == ["b"]
    assert sum(each["isChosen"] for each in found["points"]) == 1
    assert "no file or folder" in client.request(
        "onnx/checkRewrite", document.params(quantize="int8", samples=samples + "x")
    )
