"""A weight gets its new dtype as it is written, with the numbers that NumPy gives."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.saving import EditorText, weights
from support.tool import HEADER, run

SIDE = 300


def make(path, storage):
    """Its weight has ties and subnormal numbers, and is read in more than one piece."""
    array = np.random.default_rng(0).normal(0, 0.05, (SIDE, SIDE)).astype(np.float32)
    array[0, :6] = [1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 3 * 2**-25, -(2**-24), -0.0]
    model = onnx.parser.parse_model(HEADER + f"g (float[2, {SIDE}] x) => (float[2, {SIDE}] y) {{ y = MatMul (x, w) }}")
    typed = helper.make_tensor("w", onnx.TensorProto.FLOAT, array.shape, array)
    model.graph.initializer.append(typed if storage == "typed" else numpy_helper.from_array(array, "w"))
    onnx.save(model, path, save_as_external_data=storage == "external")
    return array.astype(np.float16)


@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
@pytest.mark.parametrize(
    "output", ["o.onnx", "o.onnx --embed-data", "o.onnx --external-data", "o.onnxtxt", "o.json", "o.textproto"]
)
def test_every_format_gets_the_rounded_numbers(tmp_path, storage, output):
    expected = make(path := tmp_path / "m.onnx", storage)
    run("rewrite", path, "--float16", "-o", *output.split(), cwd=tmp_path)
    result = tmp_path / output.split()[0]
    assert b"recast" not in result.read_bytes()
    is_external = "--external-data" in output or (storage == "external" and output == "o.onnx")
    assert (tmp_path / "o.onnx.data").exists() == is_external
    binary = run("convert", result, "--inline-weights", "--to", "onnx").stdout
    (weight,) = onnx.load_from_string(binary).graph.initializer
    assert numpy_helper.to_array(weight).tobytes() == expected.tobytes()


def test_the_editor_spells_the_weights_of_a_text_and_names_those_of_a_view(client, tmp_path):
    expected = make(path := tmp_path / "m.onnx", "raw")
    assert "recast" not in client.request("onnx/rewrite", client.view(path).params(float16=True))["after"]
    opened = EditorText(client, path)
    opened.save(client.request("onnx/rewrite", client.open(opened.text, opened.uri).params(float16=True))["after"])
    assert weights(path) == {"w": expected.tobytes()}


@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
@pytest.mark.parametrize("dtype", [onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16])
def test_every_number_of_16_bits_is_widened_exactly(tmp_path, dtype, storage):
    array = np.arange(2**16, dtype=np.uint16).view(helper.tensor_dtype_to_np_dtype(dtype))
    stored = numpy_helper.from_array(array, "w")
    if storage == "typed":
        stored.ClearField("raw_data")
        stored.int32_data.extend(range(2**16))
    model = onnx.parser.parse_model(
        HEADER + "g (int64[1] i) => (float[1] y) { a = Gather (w, i) y = Cast <to = 1> (a) }"
    )
    model.graph.initializer.append(stored)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=storage == "external")
    run("rewrite", "m.onnx", "--float32", "-o", "o.onnx", cwd=tmp_path)
    (weight,) = onnx.load(tmp_path / "o.onnx").graph.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(weight), array.astype(np.float32), strict=True)


def test_a_weight_is_rounded_to_the_nearest_bfloat16(tmp_path):
    make(tmp_path / "m.onnx", "raw")
    run("rewrite", "m.onnx", "--bfloat16", "-o", "o.onnx", cwd=tmp_path)
    before, after = (
        numpy_helper.to_array(onnx.load(tmp_path / each).graph.initializer[0]) for each in ("m.onnx", "o.onnx")
    )
    assert after.dtype.name == "bfloat16" and after.tobytes() == before.astype(after.dtype).tobytes()
