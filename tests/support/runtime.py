"""ONNX Runtime as the oracle."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper
from score_shapes import judge

from support.tool import faults, inspect

SIZES = [{"b": 1, "s": 1, "p": 1}, {"b": 2, "s": 5, "p": 3}, {"b": 3, "s": 8, "p": 4}]


def session(model, is_optimised=False):
    """`model` is a ModelProto or a path."""
    options = onnxruntime.SessionOptions()
    if not is_optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if hasattr(model, "graph") else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def make_inputs(model, sizes, seed=0):
    """Random floats, and ones for other types. A dimension may be a formula of `sizes`."""
    generator = np.random.default_rng(seed)
    given = {each.name for each in model.graph.initializer}
    arrays = {}
    for value in model.graph.input:
        if value.name in given:
            continue
        declared = value.type.tensor_type
        shape = [eval(dim.dim_param, {}, dict(sizes)) if dim.dim_param else dim.dim_value for dim in declared.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        arrays[value.name] = np.asarray(generator.random(shape) if dtype.kind == "f" else np.ones(shape), dtype)
    return arrays


def compute(model, inputs):
    running = session(model)
    return dict(zip([each.name for each in running.get_outputs()], running.run(None, inputs)))


def compute_all(model, inputs):
    """Gives every result of the main graph."""
    exposed = type(model)()
    exposed.CopyFrom(model)
    known = {each.name for each in model.graph.output} | {""}
    names = [name for node in model.graph.node for name in node.output if name not in known]
    exposed.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return compute(exposed, inputs)


def type_of(array):
    """Gives an array's dtype and shape, as `judge` takes them."""
    return [TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(array.dtype)), array.shape]


def expect_exact(model):
    """Asserts that a model has no fault, and that the types of its outputs are those of a run at each of `SIZES`."""
    runs = [compute(model, make_inputs(model, sizes)) for sizes in SIZES]
    assert faults(model) == []
    values = inspect(model)
    for sizes, outputs in zip(SIZES, runs):
        for name, array in outputs.items():
            truth = type_of(array)
            assert judge(values[name], truth, [sizes]) == "exact", (name, values[name]["type"], truth, sizes)
