"""Compares a rewritten model with its original, with the runtime's optimiser off and in a default session."""

import numpy as np
import onnx
import onnxruntime

from support.rewriting import as_model, expect_equal, rewritten
from support.runtime import compute


def with_opset(opset, text, ir_version=10):
    return f'<ir_version: {ir_version}, opset_import: ["" : {opset}, "com.microsoft" : 1]>\n{text}'


def random_inputs(model, **given):
    """Numbers of both signs. An input that is given a tuple has that shape, and any other symbol is 3."""
    generator = np.random.default_rng(0)
    stored = {each.name for each in model.graph.initializer}
    arrays = {}
    for value in (each for each in model.graph.input if each.name not in stored):
        kind = value.type.tensor_type
        stated = given.get(value.name, tuple(dim.dim_value or 3 for dim in kind.shape.dim))
        elements = 3 * generator.standard_normal(stated) if isinstance(stated, tuple) else stated
        arrays[value.name] = np.asarray(elements).astype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
    return arrays


def expect_outputs(model, inputs, expected, tolerance=1e-4):
    context = onnx.printer.to_text(model)[-3000:]
    expect_equal(compute(model, inputs), expected, tolerance, context)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    found = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    expect_equal(dict(zip(expected, found)), expected, tolerance, context)


def agreeing(source, folder, *flags, runs=({},), tolerance=1e-4):
    """Gives the rewritten model, which must compute what the original does in each of the runs."""
    model = as_model(source)
    result = rewritten(model, folder, *flags)
    for given in runs:
        inputs = random_inputs(model, **given)
        expect_outputs(result, inputs, compute(model, inputs), tolerance)
    return result
