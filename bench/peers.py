"""Does one peer's work on a model, and prints the seconds that it took, imports not counted.

Usage: peers.py check|symbolic|print MODEL
"""

import sys
import time

import onnx


def main(work: str, path: str) -> None:
    if work == "print":
        import onnx_ir
    if work == "symbolic":
        from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference
    start = time.perf_counter()
    model = onnx.load(path)
    if work == "check":
        onnx.checker.check_model(model)
        onnx.shape_inference.infer_shapes(model, data_prop=True)
    elif work == "symbolic":
        # It raises when it gives up on some values, after it has been through all the nodes.
        try:
            SymbolicShapeInference.infer_shapes(model, auto_merge=True)
        except Exception as error:
            print(error, file=sys.stderr)
    else:
        str(onnx_ir.from_proto(onnx.shape_inference.infer_shapes(model)))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
