"""The diagnostic for quantised layers that are not fused, beside what ONNX Runtime's optimiser leaves."""

import itertools

import numpy as np
import pytest
from support.quantizing import kernels, with_weights
from support.tool import _on

PAIR = "{0}_q = QuantizeLinear ({0}, s, z)  {0}_d = DequantizeLinear ({0}_q, s, z)\n"
ENDINGS = {
    "pair": PAIR.format("r") + "y = Tanh (r_d)",
    "relu and pair": "c = Relu (r)\n" + PAIR.format("c") + "y = Tanh (c_d)",
    "transpose and pair": "c = Transpose (r)\n" + PAIR.format("c") + "y = Tanh (c_d)",
    "float": "y = Tanh (r)",
    "relu": "c = Relu (r)  y = Tanh (c)",
    "both": PAIR.format("r") + "y = Sub (r_d, r)",
}


def unfused(model):
    return [each for each in _on(model, "check")["diagnostics"] if each["code"] == "unfused-quantization"]


@pytest.mark.parametrize(
    ("op", "has_pair", "ending", "dtype"),
    list(itertools.product(["Conv", "ConvTranspose", "MatMul", "Gemm"], [True, False], ENDINGS, ["uint8", "uint16"])),
)
def test_a_layer_is_marked_if_the_runtime_computes_it_in_float(tmp_path, op, has_pair, ending, dtype):
    shape = (8, 8, 1, 1) if "Conv" in op else (8, 8)
    text = f"""g (float{list(shape)} x) => (y) <float s = {{0.1}}, {dtype} z = {{0}}, int8 wz = {{0}}> {{
      a = Exp (x)  {PAIR.format("a") if has_pair else "a_d = Neg (a)"}
      w_d = DequantizeLinear (w, s, wz)
      r = {op} (a_d, w_d)  {ENDINGS[ending]} }}"""
    model = with_weights(text, w=np.ones(shape, np.int8))
    is_marked = any(f"this {op} in float" in each["message"] for each in unfused(model))
    is_float = bool({op, f"Fused{op}"} & set(kernels(model, tmp_path)))
    # A product of floats with a quantised weight is so on purpose, and a pair may be moved across a Transpose.
    is_left_open = ending == "transpose and pair" or (not has_pair and "Conv" not in op)
    assert is_marked == is_float or (is_left_open and not is_marked)


@pytest.mark.parametrize(
    "op", ["Tanh", "Exp", "Erf", "HardSwish", "Sqrt", "Sigmoid", "LeakyRelu", "Softmax", "Abs", "Relu"]
)
def test_a_pair_is_marked_if_it_leads_to_no_integer_kernel(tmp_path, op):
    text = f"""g (float[4, 4] x) => (y) <float s = {{0.1}}, uint8 z = {{0}}> {{
      a = Sin (x)  {PAIR.format("a")}  b = {op} (a_d)  {PAIR.format("b")}  y = Cos (b_d) }}"""
    found, is_float = unfused(model := with_weights(text)), kernels(model, tmp_path).count("DequantizeLinear") == 2
    assert ["the model has 2 nodes like it" in each["message"] for each in found] == [True] * is_float
