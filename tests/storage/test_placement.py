"""Which tensors become external data, and that ONNX and ONNX Runtime load the result."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.tool import HEADER, ROOT, run

PARTS = 130
SIZES = f"int64[{PARTS}] sizes = {{{', '.join(['1'] * PARTS)}}}"
CONSTANT = f"Constant <value = {SIZES.replace('sizes =', '')}> ()"
SPLIT = f"y, {', '.join(f'y{at}' for at in range(1, PARTS))} = Split"
WEIGHT = f"float[{PARTS}] w = {{{', '.join(f'{at}.0' for at in range(PARTS))}}}"
OWN = '<ir_version: 10, opset_import: ["" : 21, "own" : 1]>\n'
FUNCTION = '\n<domain: "own", opset_import: ["" : 21]> '


def graph(body, more=""):
    return OWN + f"g (float[{PARTS}] x, bool c) => (float[1] z) <{WEIGHT}{more}> {{ s = Add (x, w) {body} }}"


def branches(body, own=""):
    other = "e () => (float[1] r) { r = ReduceMax (s) }"
    return f"z = If (c) <then_branch = t () => (float[1] y) {own} {{ {body} }}, else_branch = {other}>"


READ_WHILE_LOADING = {
    "initializer": graph(f"{SPLIT} (s, sizes) z = Neg (y)", f", {SIZES}"),
    "constant": graph(f"sizes = {CONSTANT} {SPLIT} (s, sizes) z = Neg (y)"),
    "identity": graph(f"a = Identity (sizes) b = Cast <to = 7> (a) {SPLIT} (s, b) z = Neg (y)", f", {SIZES}"),
    "outer": graph(branches(f"{SPLIT} (s, sizes)"), f", {SIZES}"),
    "inner": graph(branches(f"{SPLIT} (s, sizes)", f"<{SIZES}>")),
    "argument": graph("z = own.F (s, sizes)", f", {SIZES}") + FUNCTION + f"F (u, v) => (y) {{ {SPLIT} (u, v) }}",
    "function": graph("z = own.F (s)") + FUNCTION + f"F (u) => (y) {{ v = {CONSTANT} {SPLIT} (u, v) }}",
    "sequence": graph("q = SplitToSequence (s, sizes) z = SequenceAt (q, at)", f", {SIZES}, int64 at = {{5}}"),
}


def outputs(path, inputs):
    """Has every loader load a model, and gives what the runtime computes with its optimiser off and on."""
    onnx.checker.check_model(path)
    onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False), strict_mode=True)
    assert b"\x08location" not in onnx.load(path).SerializeToString()
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return [onnxruntime.InferenceSession(path, options).run(None, inputs) for options in (plain, None)]


def expect_moved(model, folder, inputs, moved_bytes):
    onnx.save(model, path := folder / "m.onnx")
    run("rewrite", path, "--external-data", "-o", result := folder / "out.onnx")
    np.testing.assert_equal(outputs(result, inputs), outputs(path, inputs))
    assert sum(each.stat().st_size for each in folder.glob("*.data")) == moved_bytes


@pytest.mark.parametrize("name", READ_WHILE_LOADING)
def test_sizes_that_are_read_while_loading_stay_inside(tmp_path, name):
    model = onnx.parser.parse_model(READ_WHILE_LOADING[name])
    inputs = {"x": np.ones(PARTS, np.float32), "c": np.array(True)}
    expect_moved(model, tmp_path, inputs, 4 * PARTS)


CONSTANT_WEIGHT = f"v = Constant <value = {WEIGHT.replace('w =', '')}> ()"
OWN_WEIGHT = f"<{WEIGHT.replace('w =', 'v =')}>"
USE = "a = Mul (s, v) y = ReduceSum (a)"


@pytest.mark.parametrize(
    ("text", "goes_out"),
    [
        (graph(f"{CONSTANT_WEIGHT} {USE} z = Neg (y)"), True),
        (graph(branches(f"{CONSTANT_WEIGHT} {USE}")), True),
        (graph(branches(USE, OWN_WEIGHT)), True),
        (graph("z = own.F (s)") + FUNCTION + f"F (s) => (y) {{ {CONSTANT_WEIGHT} {USE} }}", True),
        (graph("z = own.F (s, c)") + FUNCTION + f"F (s, c) => (z) {{ {branches(USE, OWN_WEIGHT)} }}", False),
    ],
    ids=["constant", "constant in a branch", "branch", "function", "branch in a function"],
)
def test_a_weight_goes_out_wherever_every_loader_finds_it(tmp_path, text, goes_out):
    model = onnx.parser.parse_model(text)
    inputs = {"x": np.ones(PARTS, np.float32), "c": np.array(True)}
    expect_moved(model, tmp_path, inputs, 4 * PARTS + 576 * goes_out)


def test_a_table_in_an_attribute_stays_inside(tmp_path):
    keys = numpy_helper.from_array(np.arange(200))
    default = numpy_helper.from_array(np.array([-1]))
    node = helper.make_node(
        "LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", keys_tensor=keys, values_tensor=keys, default_tensor=default
    )
    ends = [[helper.make_tensor_value_info(name, TensorProto.INT64, [2])] for name in "xy"]
    opsets = [helper.make_opsetid("ai.onnx.ml", 4), helper.make_opsetid("", 21)]
    model = helper.make_model(helper.make_graph([node], "g", *ends), ir_version=10, opset_imports=opsets)
    expect_moved(model, tmp_path, {"x": np.array([3, 500])}, 0)


def test_settings_that_were_external_come_inside(tmp_path):
    model = onnx.load(ROOT / "tests/corpus/llama_dynamo.onnx")
    onnx.save(model, path := tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(Exception, match="external"):
        onnxruntime.InferenceSession(path)
    run("convert", path, "-o", result := tmp_path / "out.onnx")
    onnxruntime.InferenceSession(result)
    run("diff", path, result)


@pytest.mark.parametrize("as_text", [False, True])
def test_weights_go_out_whichever_field_holds_them(tmp_path, as_text):
    """The largest is read in several pieces, whose ends fall inside its numbers."""
    model, random, arrays = onnx.parser.parse_model(HEADER + "g () => () {}"), np.random.default_rng(0), {}
    names = "FLOAT DOUBLE FLOAT16 BFLOAT16 INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 BOOL INT4 FLOAT8E4M3FN"
    for name in names.split():
        dtype = getattr(TensorProto, name)
        numbers = random.integers(0 if name[0] == "U" else -8, 8, 100_001 if name == "INT32" else 2_001)
        arrays[name] = numbers.astype(helper.tensor_dtype_to_np_dtype(dtype))
        model.graph.initializer.append(helper.make_tensor(name, dtype, numbers.shape, arrays[name]))
        model.graph.output.append(helper.make_tensor_value_info(name, dtype, numbers.shape))
    assert not any(each.raw_data for each in model.graph.initializer)
    onnx.save(model, path := tmp_path / "m.onnx")
    if as_text:
        run("convert", path, "--inline-weights", "-o", path := tmp_path / "m.onnxtxt")
    run("rewrite", path, "--external-data", "-o", result := tmp_path / "out.onnx")
    assert result.stat().st_size < 2_000
    for each in onnx.load(result).graph.initializer:
        assert numpy_helper.to_array(each).tobytes() == arrays[each.name].tobytes(), each.name
