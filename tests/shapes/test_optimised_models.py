"""Models as ONNX Runtime saves them at its highest level of optimisation, against what it then computes."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime import GraphOptimizationLevel as Level
from onnxruntime import quantization
from score_shapes import judge, strip_declared
from support.models import CORPUS, name_of
from support.runtime import compute_all, type_of
from support.runtime_nodes.layouts import NCHWC
from support.tool import ROOT, faults, inspect


def optimised(model, folder, level=Level.ORT_ENABLE_ALL):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return onnx.load(options.optimized_model_filepath)


def runs_of(path):
    """Gives the shapes of a corpus model's inputs, for each of its two recorded runs."""
    inputs = json.loads(path.with_suffix(".truth.json").read_text())["inputs"]
    return [{name: shapes[run] for name, shapes in inputs.items()} for run in (0, 1)]


def expect_every_shape_exact(model, runs):
    """`runs` has the shape of each input, by name, for each run. The model's declared shapes are no help."""
    stripped = onnx.load_from_string(strip_declared(model.SerializeToString()))
    # An exporter's own declarations may deserve a warning, which the optimiser keeps.
    assert [each for each in faults(model) if each["severity"] == "error"] == []
    assert faults(stripped) == []
    values = inspect(stripped)
    declared = {each.name: each.type.tensor_type for each in model.graph.input}
    for shapes in runs:
        inputs = {
            name: np.ones(shape, helper.tensor_dtype_to_np_dtype(declared[name].elem_type))
            for name, shape in shapes.items()
        }
        if "seqlens_k" in inputs:
            inputs["seqlens_k"][:] = shapes["past_key"][2] + shapes["input_ids"][1] - 1
        sizes = {
            dim.dim_param: size
            for name, shape in shapes.items()
            for dim, size in zip(declared[name].shape.dim, shape)
            if dim.dim_param
        }
        inexact = {
            name: (values[name]["type"], array.shape)
            for name, array in compute_all(model, inputs).items()
            if judge(values[name], type_of(array), [sizes]) != "exact"
        }
        assert inexact == {}, sizes


@pytest.mark.optimised
@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_every_shape_of_an_optimised_corpus_model_is_exact(path, tmp_path):
    expect_every_shape_exact(optimised(onnx.load(path), tmp_path), runs_of(path))


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, shapes):
        self.batches = iter([{name: np.ones(shape, np.float32) for name, shape in shapes.items()}])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.optimised
@pytest.mark.parametrize("form", quantization.QuantFormat, ids=str)
@pytest.mark.parametrize("name", ["resnet_script", "unet_script"])
def test_every_shape_of_a_quantised_and_optimised_model_is_exact(name, form, tmp_path):
    path, quantised = ROOT / f"tests/corpus/{name}.onnx", tmp_path / "quantised.onnx"
    runs = runs_of(path)
    unsigned = quantization.QuantType.QUInt8
    # The quantiser needs each weight to be an initializer, which the basic optimisations see to.
    plain = optimised(onnx.load(path), tmp_path, Level.ORT_ENABLE_BASIC)
    quantization.quantize_static(plain, quantised, Calibration(runs[0]), form, activation_type=unsigned)
    model = optimised(onnx.load(quantised), tmp_path)
    assert any(node.domain == "com.microsoft" for node in model.graph.node)
    expect_every_shape_exact(model, runs)


@pytest.mark.parametrize("channels", [8, 20, 24, 32])
def test_channels_that_are_padded_to_this_cpus_blocks_are_exact(channels, tmp_path):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 19]>
        g (float[n,{channels},h,w] x) => (float[?,?,?,?] y, float[?,?,?,?] z) <float[4] by = {{1, 1, 2, 2}}> {{
            pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
            each = Conv <group = {channels}, pads = [1, 1, 1, 1]> (pooled, depthwise)
            mixed = Conv (each, pointwise)
            large = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (mixed, , by)
            y = Relu (large)
            z = GlobalMaxPool (mixed)
        }}""")
    for name, shape in {"depthwise": [channels, 1, 3, 3], "pointwise": [20, channels, 1, 1]}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, np.float32), name))
    expect_every_shape_exact(optimised(model, tmp_path), [{"x": [1, channels, 6, 9]}, {"x": [2, channels, 11, 4]}])


@pytest.mark.parametrize(("channels", "padded"), [(8, 8), (8, 16), (20, 20), (20, 24), (20, 32)])
def test_the_padding_of_another_cpu_is_read_from_the_weights(channels, padded):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21, "{NCHWC}" : 1]>
        g (float[n,{channels},h,w] x) => (y, unread) {{
            blocked = {NCHWC}.ReorderInput (x)
            unread = {NCHWC}.ReorderInput (x)
            pooled = {NCHWC}.GlobalMaxPool (blocked)
            y = {NCHWC}.Conv <group = {padded}> (pooled, weight)
        }}""")
    model.graph.initializer.append(numpy_helper.from_array(np.ones([padded, 1, 1, 1], np.float32), "weight"))
    assert faults(model) == []
    values = inspect(model)
    assert values["blocked"]["shape"] == ["n", padded, "h", "w"]
    assert values["unread"]["shape"] == ["n", None, "h", "w"]
