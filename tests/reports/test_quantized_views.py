"""How a quantised layer reads in the compact view, and what hover says of its weight."""

import re

import numpy as np
import onnx
import pytest
from support.quantizing import convolutions, inputs_for, transformer, with_weights, write_samples
from support.rewriting import attempt
from support.tool import ROOT, run


def calls(path):
    """Gives the operator of each line, after `quantized` if the line has that."""
    text = run("convert", path, "--to", "compact").stdout.decode()
    return re.findall(r"(?m)^ *\S+ = ((?:quantized )?\w+)\(", text)


@pytest.mark.parametrize("has_samples", [True, False])
def test_a_quantised_convolution_is_one_line(tmp_path, has_samples):
    samples = ("--samples", write_samples(tmp_path / "s", inputs_for(convolutions(), 4))) * has_samples
    attempt(convolutions(), tmp_path, "--quantize", "int8", *samples)
    found = [each for each in calls(tmp_path / "out.onnx") if each.startswith("quantized")]
    assert len(found) == (8 if has_samples else 5) and "DequantizeLinear" not in calls(tmp_path / "out.onnx")


@pytest.mark.parametrize(("kind", "product"), [("int8", "MatMulInteger"), ("int4", "MatMul")])
def test_a_quantised_product_or_embedding_is_one_line(tmp_path, kind, product):
    attempt(transformer(), tmp_path, "--quantize", kind, "--keep-float", "down")
    found = calls(tmp_path / "out.onnx")
    assert found[:3] == ["quantized Gather", "Neg", f"quantized {product}"] and "Cast" not in found


def test_another_quantiser_s_conversions_are_folded():
    found = calls(ROOT / "tests/corpus/bert_int8.onnx")
    assert "quantized MatMulInteger" in found and "DynamicQuantizeLinear" not in found


@pytest.mark.parametrize("nodes", ["f = DequantizeLinear <axis = 1> (w, s)", "c = Cast <to = 1> (w)  f = Mul (c, s)"])
def test_hover_has_a_weight_s_histogram_and_scales(client, tmp_path, nodes):
    integers = np.tile(np.array([[-128, 0], [127, 0], [0, 0], [0, 10]], np.int8), (100, 1))
    text = f"g (float[1, 400] x) => (y) {{ {nodes}  y = MatMul (x, f) }}"
    onnx.save(with_weights(text, w=integers, s=np.array([0.5, 10], np.float32)), tmp_path / "m.onnx")
    said = client.view(tmp_path / "m.onnx").hover('"|w"')
    assert "INT8 quantised by channel along axis 1" in said and "2 scales of 0.5 to 10" in said
    assert "stands for -64 to 100" in said and re.search(r"-128 ▂ +█▂ +▂ 127", said)
