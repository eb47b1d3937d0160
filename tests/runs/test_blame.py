"""`run --against` on models that ONNX Runtime's own tools have quantised."""

import logging

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from support.quantizing import convolutions, error_of, inputs_for, unequal_channels, with_weights, write_samples
from support.tool import ran, run

logging.disable(logging.WARNING)
LAYERS = ["first", "second", "third", "fourth"]


def network(faulty):
    """One layer has a weight so large that its scale leaves little of the others. Its channel is never read."""
    nodes = "".join(
        f"[{name}] p{at} = MatMul (a{at}, w{at})  s{at} = Mul (p{at}, mask)  a{at + 1} = Tanh (s{at})\n"
        for at, name in enumerate(LAYERS)
    )
    text = f"""<ir_version: 8, opset_import: ["" : 13]> g (float[4, 32] a0) => (float[4, 32] y) <float two = {{2}}> {{
      {nodes} [square] q = Pow (a4, two)  [softmax] y = Softmax (q) }}"""
    random = np.random.default_rng(0)
    weights = {f"w{at}": random.standard_normal((32, 32), np.float32) / 4 for at in range(4)}
    weights[f"w{LAYERS.index(faulty)}"][1, 0] = 15
    return with_weights(text, **weights, mask=(np.arange(32) > 0).astype(np.float32))


class Reader(quantization.CalibrationDataReader):
    def __init__(self, sets):
        self.sets = iter(sets)

    def get_next(self):
        return next(self.sets, None)


def quantized(folder, form, excluded=()):
    paths, options = (
        (folder / "float.onnx", folder / "int8.onnx"),
        {"nodes_to_exclude": list(excluded), "op_types_to_quantize": ["MatMul"]},
    )
    if form == "dynamic":
        quantization.quantize_dynamic(*paths, **options)
    else:
        reader = Reader(inputs_for(onnx.load(paths[0]), 16))
        quantization.quantize_static(*paths, reader, quant_format=quantization.QuantFormat[form], **options)
    return paths[1]


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
@pytest.mark.parametrize("faulty", ["second", "fourth"])
def test_the_blamed_node_is_the_one_whose_restoring_gains_what_is_said(tmp_path, form, faulty):
    onnx.save(model := network(faulty), tmp_path / "float.onnx")
    samples = write_samples(tmp_path / "s", sets := inputs_for(model, 8))
    found = ran(path := quantized(tmp_path, form), "--against", tmp_path / "float.onnx", "--samples", samples)
    blame, nodes = found["blame"], onnx.load(path).graph.node
    assert nodes[blame["nodes"][0]["node"]].name.startswith(faulty)
    assert all("MatMul" in each["op"] for each in blame["nodes"] + found["added_errors"])
    assert blame["error"] == pytest.approx(error_of(path, model, sets), rel=0.1)
    restored = error_of(quantized(tmp_path, form, [faulty]), model, sets)
    assert blame["nodes"][0]["error_left"] == pytest.approx(restored, rel=0.25) and restored < blame["error"] / 2


def test_the_report_names_the_node_and_the_gain(tmp_path):
    onnx.save(network("third"), tmp_path / "float.onnx")
    said = run("run", quantized(tmp_path, "QDQ"), "--against", tmp_path / "float.onnx", code=1).stdout.decode()
    assert "'third' (MatMul): Of 4 quantised nodes, this brings the most error" in said and "Pow" not in said


def test_two_layers_whose_channels_are_equalised_are_tried_together(tmp_path):
    onnx.save(model := convolutions(**unequal_channels()), tmp_path / "float.onnx")
    samples = ("--samples", write_samples(tmp_path / "s", inputs_for(model, 8)))
    run("rewrite", tmp_path / "float.onnx", "-o", tmp_path / "int8.onnx", "--quantize", "int8", "--no-verify", *samples)
    blame = ran(tmp_path / "int8.onnx", "--against", tmp_path / "float.onnx", *samples)["blame"]
    assert blame["nodes"][0]["error_alone"] < blame["error"] < 0.06


def test_two_float_models_have_no_blame(tmp_path):
    onnx.save(network("third"), tmp_path / "float.onnx")
    found = ran(network("first"), "--against", tmp_path / "float.onnx")
    assert found["blame"] is None and found["first_difference"]["name"] == "p0"
