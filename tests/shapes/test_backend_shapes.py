"""Shapes against the outputs recorded in the onnx package's backend tests."""

from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import compose, numpy_helper
from score_shapes import judge
from support.models import BACKEND, batches, name_of, recorded
from support.runtime import type_of
from support.tool import inspect

pytestmark = pytest.mark.optimised

TESTS = [path for path in BACKEND if (path.parent / "test_data_set_0").exists()]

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


class Example:
    """A backend test's model without its declared results, and the arrays that it took and gave.

    Its values and symbols have a prefix of their own, so that it can share a graph with other examples.
    """

    def __init__(self, path, prefix):
        self.path, self.prefix, self.sizes = path, prefix, {}
        self.model = compose.add_prefix(onnx.load(path), prefix, rename_functions=False, inplace=True)
        graph = self.model.graph
        given = {each.name for each in graph.initializer}
        self.inputs = recorded(path, "input", [each for each in graph.input if each.name not in given])
        self.outputs = recorded(path, "output", graph.output)
        del graph.value_info[:]
        for each in graph.output:
            if each.type.HasField("tensor_type"):
                each.type.tensor_type.ClearField("shape")
        for dim in self.input_dims():
            if dim.dim_param:
                dim.dim_param = prefix + dim.dim_param

    def input_dims(self):
        return [dim for value in self.model.graph.input for dim in value.type.tensor_type.shape.dim]

    def make_constant(self, is_chosen):
        graph = self.model.graph
        for value in list(graph.input):
            if value.name in self.inputs and is_chosen(self.inputs[value.name]):
                graph.initializer.append(numpy_helper.from_array(self.inputs[value.name], value.name))
                graph.input.remove(value)

    def make_symbolic(self):
        for dim in self.input_dims():
            if dim.dim_value > 0:
                self.sizes[name := f"{self.prefix}s{len(self.sizes)}"] = dim.dim_value
                dim.dim_param = name


def inspect_together(examples):
    """Starting the executable costs far more than analysing an example, so those with one header share a run."""
    joined = defaultdict(onnx.ModelProto)
    for example in examples:
        model = example.model
        header = onnx.ModelProto(
            ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions
        )
        joined[header.SerializeToString()].graph.MergeFrom(model.graph)
    values = {}
    for header, model in joined.items():
        model.MergeFromString(header)
        values |= inspect(model)
    return values


def misses(stage, examples, allowed):
    """Describes each output whose verdict is not among those allowed."""
    values = inspect_together(examples)
    return [
        f"{stage} {name_of(example.path)}: {name} is {values[name]['type']}, and ran as {type_of(array)}"
        for example in examples
        for name, array in example.outputs.items()
        if judge(values[name], type_of(array), [example.sizes]) not in allowed
    ]


@pytest.mark.parametrize("paths", batches(TESTS, 2))
def test_shapes_are_never_wrong_and_exact_where_they_can_be(paths):
    examples = [Example(path, f"m{number}_") for number, path in enumerate(paths)]
    dependent = [each for each in examples if depends_on_data(each.path)]
    not_wrong = ("exact", "unknown")
    found = misses("declared", examples, not_wrong)

    for example in examples:
        example.make_constant(lambda array: array.dtype.kind in "iub")
    found += misses("constant", [each for each in examples if each not in dependent], ("exact",))
    found += misses("constant", dependent, not_wrong)

    for example in dependent:
        example.make_constant(lambda array: array.dtype == np.float32 and array.ndim <= 1)
    found += misses("floats", dependent, not_wrong)

    for example in examples:
        example.make_symbolic()
    found += misses("symbolic", examples, not_wrong)
    assert found == []
