"""Small networks with random weights, samples for them, and what ONNX Runtime makes of a quantised model."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from support.rewriting import as_model
from support.runtime import session


def with_weights(text, seed=0, **weights):
    """A weight is an array, or the shape of a random one that keeps its layer's results near 1."""
    model, random = as_model(text), np.random.default_rng(seed)
    for name, given in weights.items():
        if isinstance(given, tuple):
            fan_in = 100 if len(given) == 1 else given[0] if len(given) == 2 else np.prod(given[1:])
            given = (random.standard_normal(given) / np.sqrt(fan_in)).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(given, name))
    return model


def convolutions(**changed):
    text = """g (float[n, 16, 8, 8] x) => (float[n, 32] logits) {
      a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)  b = Relu (a)
      c = Conv <pads = [1, 1, 1, 1], group = 32> (b, w2)  d = Relu (c)
      e = Conv (d, w3, b3)  f = Add (e, b)
      h = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (f)
      i = Conv (h, w4)  j = Flatten (i)
      logits = Gemm (j, w5, b5)
    }"""
    shapes = {"w1": (32, 16, 3, 3), "w2": (32, 1, 3, 3), "w3": (32, 32, 1, 1), "w4": (16, 32, 1, 1), "w5": (256, 32)}
    return with_weights(text, **shapes | {"b1": (32,), "b3": (32,), "b5": (32,)} | changed)


def weights(model):
    return {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}


def unequal_channels():
    """Weights for `convolutions` that compute the same, with channels between two layers a hundred times apart."""
    plain, factors = weights(convolutions()), np.geomspace(0.03, 3, 32, dtype=np.float32).reshape(32, 1, 1, 1)
    return {"w2": plain["w2"] * factors, "w3": plain["w3"] / factors.reshape(1, 32, 1, 1)}


def transformer(**changed):
    text = """g (int64[n, seq] ids) => (float[n, seq, 100] logits) {
      e = Gather (table, ids)  x = Neg (e)
      ["/mlp/gate/MatMul"] g = MatMul (x, gate)  s = Sigmoid (g)  a = Mul (g, s)
      ["/mlp/up/MatMul"] u = MatMul (x, up)  m = Mul (a, u)
      ["/mlp/down/MatMul"] d = MatMul (m, down)  r = Add (d, x)
      ["/head/MatMul"] logits = MatMul (r, head)
    }"""
    table = np.random.default_rng(1).standard_normal((100, 256), np.float32)
    return with_weights(
        text, **{"table": table, "gate": (256, 72), "up": (256, 72), "down": (72, 256), "head": (256, 100)} | changed
    )


def inputs_for(model, count, seed=0):
    random = np.random.default_rng(seed)
    if (name := model.graph.input[0].name) == "ids":
        return [{name: random.integers(0, 100, (1, 5 + at % 20))} for at in range(count)]
    shape = [dim.dim_value or 1 for dim in model.graph.input[0].type.tensor_type.shape.dim]
    return [{name: random.standard_normal(shape, np.float32)} for _ in range(count)]


def write_samples(folder, sets):
    folder.mkdir(exist_ok=True)
    for at, inputs in enumerate(sets):
        np.savez(folder / f"{at}.npz", **inputs)
    return folder


def error_of(result, original, sets=None):
    """The relative error of a default session, on inputs that are in no sample."""
    ours, theirs = session(result, is_optimised=True), session(original)
    pairs = [(ours.run(None, each)[0], theirs.run(None, each)[0]) for each in sets or inputs_for(original, 16, seed=9)]
    return np.sqrt(
        np.mean([np.sum(np.square(a - b, dtype=float)) / np.sum(np.square(b, dtype=float)) for a, b in pairs])
    )


def kernels(model, folder):
    """The operators that are left when the runtime has fused what it can."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimized.onnx"), 4
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return [node.op_type for node in onnx.load(folder / "optimized.onnx").graph.node]
