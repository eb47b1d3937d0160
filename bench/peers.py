"""Does one peer's work on a model, and prints the seconds that it took, imports not counted.

Usage: peers.py check|parse|print|run|expose|optimize|session|slim|halve|replace MODEL
"""

import os
import sys
import time
from pathlib import Path

import onnx
from onnx import numpy_helper


def run(model: onnx.ModelProto, exposes_values: bool) -> None:
    """Runs a model of one input. It may expose every value as an output, and then reduce each in NumPy."""
    import numpy as np
    import onnxruntime

    if exposes_values:
        model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in model.graph.node[:-1])
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    inputs = {model.graph.input[0].name: np.random.default_rng(0).random(shape, np.float32)}
    for array in onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs):
        if exposes_values:
            print(array.min(), array.max(), array.mean(), np.isnan(array).sum(), np.isinf(array).sum(), file=sys.stderr)


def halve(model: onnx.ModelProto, path: str) -> None:
    """Converts each weight with NumPy, and saves the model."""
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("float16"), tensor.name))
    onnx.save(model, path + ".half")


def replace(model: onnx.ModelProto, path: str) -> None:
    """Applies the rule `Pow(x, 2) => Mul(x, x)` with onnxscript, and saves the model."""
    from onnxscript import rewriter

    rule = rewriter.RewriteRule(lambda op, x: op.Pow(x, 2.0), lambda op, x: op.Mul(x, x))
    result = rewriter.rewrite(model, [rule])
    assert all(node.op_type != "Pow" for node in result.graph.node)
    onnx.save(result, path + ".optimized")


def main(work: str, path: str) -> None:
    if work == "print":
        import onnx_ir
    if work in ("run", "expose", "optimize", "session"):
        import onnxruntime
    if work == "slim":
        import onnxslim
    if work == "replace":
        import onnxscript.rewriter  # noqa: F401
    start = time.perf_counter()
    if work == "parse":
        # The checker looks for the file that a weight refers to from the current folder.
        os.chdir(Path(path).parent)
        model, work = onnx.parser.parse_model(Path(path).read_text()), "check"
    elif work != "session":
        model = onnx.load(path)
    if work == "session":
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        onnxruntime.InferenceSession(path, options)
    elif work == "check":
        onnx.checker.check_model(model)
        onnx.shape_inference.infer_shapes(model, data_prop=True)
    elif work in ("run", "expose"):
        run(model, work == "expose")
    elif work == "optimize":
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = path + ".optimized"
        options.log_severity_level = 3
        onnxruntime.InferenceSession(model.SerializeToString(), options)
    elif work == "halve":
        halve(model, path)
    elif work == "replace":
        replace(model, path)
    elif work == "slim":
        onnx.save(onnxslim.slim(model), path + ".optimized")
    else:
        str(onnx_ir.from_proto(onnx.shape_inference.infer_shapes(model)))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
