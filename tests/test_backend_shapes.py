"""Shapes against the outputs recorded in the onnx package's backend tests."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from score_shapes import judge
from support.models import BACKEND, batches, name_of, recorded
from support.tool import inspect

pytestmark = pytest.mark.optimised

TESTS = [path for path in BACKEND if (path.parent / "test_data_set_0").exists()]
# All of them take four minutes.
TESTS = TESTS if "ONNX_LSP_EVERYWHERE" in os.environ else TESTS[::5]

# Their output shapes depend on the contents of a float or string input, or of an encoded image.
DEPEND_ON_DATA = (
    "test_image_decoder_",
    "test_nonmaxsuppression_",
    "test_onehot_",
    "test_range_float",
    "test_range_bfloat",
    "test_string_split_",
    "test_strnorm",
    "test_unique_",
    "test_upsample_",
)


def depends_on_data(path):
    name = name_of(path)
    return name.startswith(DEPEND_ON_DATA) or (name.startswith("test_resize_") and "scales" in name)


def load_stripped(path):
    model = onnx.load(path)
    graph = model.graph
    given = {each.name for each in graph.initializer}
    inputs = recorded(path, "input", [each for each in graph.input if each.name not in given])
    outputs = recorded(path, "output", graph.output)
    del graph.value_info[:]
    for each in graph.output:
        if each.type.HasField("tensor_type"):
            each.type.tensor_type.ClearField("shape")
    return model, inputs, outputs


def make_constant(model, inputs, is_chosen):
    for value in list(model.graph.input):
        if value.name in inputs and is_chosen(inputs[value.name]):
            model.graph.initializer.append(numpy_helper.from_array(inputs[value.name], value.name))
            model.graph.input.remove(value)


def is_integer(array):
    return array.dtype.kind in "iub"


def make_symbolic(model):
    sizes = {}
    for value in model.graph.input:
        if value.type.HasField("tensor_type"):
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_value > 0:
                    sizes[name := f"s{len(sizes)}"] = dim.dim_value
                    dim.dim_param = name
    return sizes


def verdicts(path, model, outputs, sizes=None):
    values = inspect(model)
    for name, array in outputs.items():
        dtype = onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(array.dtype))
        verdict = judge(values[name], [dtype, list(array.shape)], [sizes or {}])
        yield verdict, f"{name_of(path)}: {name} is {values[name]['type']}, and ran as {dtype} {array.shape}"


@pytest.mark.parametrize("paths", batches(TESTS))
def test_shapes_are_never_wrong_and_exact_where_they_can_be(paths):
    misses = []
    for path in paths:
        model, inputs, outputs = load_stripped(path)
        misses += [line for verdict, line in verdicts(path, model, outputs) if verdict == "wrong"]

        make_constant(model, inputs, is_integer)
        allowed = ("exact", "unknown") if depends_on_data(path) else ("exact",)
        misses += [f"constant {line}" for verdict, line in verdicts(path, model, outputs) if verdict not in allowed]

        if depends_on_data(path):
            make_constant(model, inputs, lambda array: array.dtype == np.float32 and array.ndim <= 1)
            misses += [f"floats {line}" for verdict, line in verdicts(path, model, outputs) if verdict == "wrong"]

        sizes = make_symbolic(model)
        misses += [f"symbolic {line}" for verdict, line in verdicts(path, model, outputs, sizes) if verdict == "wrong"]
    assert misses == []
