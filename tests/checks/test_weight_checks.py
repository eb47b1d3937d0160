"""`check --weights` finds the numbers that spoil a model."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.models import CORPUS
from support.tool import HEADER, run


def found(*arguments, **options):
    diagnostics = json.loads(run("check", "--json", "--weights", *arguments, code=(0, 1), **options).stdout)
    return [each for each in diagnostics["diagnostics"] if each["severity"] != "hint"]


def kinds(weight, nodes):
    text = f"{HEADER}g (float[2, 2] x) => (y) <{weight}> {{ {nodes} }}"
    return [(each["code"], each["severity"]) for each in found("-", stdin=text)]


def save(path, weights, **options):
    nodes = [helper.make_node("MatMul", [name, name], [name + "_squared"]) for name in weights]
    outputs = [onnx.ValueInfoProto(name=node.output[0]) for node in nodes]
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [], outputs, tensors)), path, **options)
    return path


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64])
@pytest.mark.parametrize("is_external", [False, True])
def test_the_last_element_of_a_large_weight_is_read(tmp_path, dtype, is_external):
    weight = np.ones((1001, 1001), dtype)
    weight[0, 0], weight[-1, -1] = -np.inf, np.nan
    path = save(tmp_path / "m.onnx", {"w": weight}, save_as_external_data=is_external)
    (fault,) = found(path)
    assert (fault["severity"], fault["message"]) == (
        "error",
        "'w' holds 1 NaN and 1 infinite number among its 1,002,001 elements",
    )
    run("check", path)


@pytest.mark.parametrize(
    ("weight", "nodes", "expected"),
    [
        ("float[2, 2] w = {0, -inf, 0, 0}", "y = Add (x, w)", [("weight-not-finite", "info")]),
        ("float[2, 2] w = {0, inf, 0, 0}", "y = Add (x, w)", [("weight-not-finite", "warning")]),
        ("float[2, 2] w = {0, -inf, 0, 0}", "y = MatMul (x, w)", [("weight-not-finite", "error")]),
        ("float w = {inf}", 'y = Clip (x, "", w)', [("weight-not-finite", "info")]),
        ("float w = {65519}", "y = Mul (x, w)", []),
        ("float w = {-65520}", "y = Mul (x, w)", [("float16-overflow", "warning")]),
        ("float w = {1e-12}", "y = Add (x, w)", [("float16-underflow", "warning")]),
        ("float w = {3.1e-8}", "y = Add (x, w)", []),
        ("float[2] w = {1e-12, 1}", "y = Add (x, w)", []),
        ("", "w = Constant <value_float = 1e-12> () y = Add (x, w)", [("float16-underflow", "warning")]),
        ("float w = {0}", "y = QuantizeLinear (x, w)", [("zero-scale", "error")]),
        ("float[2] w = {0, 1}", "q = Cast <to = 3> (x) y = DequantizeLinear (q, w)", [("zero-scale", "warning")]),
        ("float[2] w = {0, 1}", "y = LayerNormalization (x, w)", []),
    ],
)
def test_a_number_is_as_bad_as_its_use_makes_it(weight, nodes, expected):
    assert kinds(weight, nodes) == expected


def test_the_bounds_are_those_of_float16():
    with np.errstate(over="ignore"):
        assert np.float32([65519, 65520, 3.1e-8]).astype(np.float16).tolist() == [65504, np.inf, 2**-24]


def test_only_a_large_weight_that_is_wholly_equal_is_a_duplicate(tmp_path):
    large = np.random.default_rng(0).random((512, 512), np.float32)
    near = large.copy()
    near[-1, -1] += 1
    small = np.ones((8, 8), np.float32)
    (fault,) = found(save(tmp_path / "m.onnx", {"a": large, "near": near, "b": large, "c": small, "d": small}))
    assert (fault["code"], fault["message"]) == ("duplicate-weight", "'b' holds the same 1,048,576 bytes as 'a'")


def test_the_weights_of_real_exports_have_no_error():
    assert [each for each in found(*CORPUS) if each["severity"] == "error"] == []
