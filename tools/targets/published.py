"""Makes the tables of the targets that do not run here, from those that their makers publish.

The operators, opsets and dtypes are read from those. What they say in words is written here as conditions.
"""

import re
from collections import defaultdict
from pathlib import Path

import onnxruntime
from onnx import TensorProto

from targets import tables
from targets.learning import HISTORIES, dtype_name

PLAIN_WINDOW = "dilations == 1"
FLAT = "rank(X) == 4"
TENSORRT_LIMITS = {
    "AveragePool": ["rank(X) in [4, 5]", PLAIN_WINDOW],
    "CumSum": ["constant(axis)"],
    "DequantizeLinear": ["x_zero_point == 0"],
    "Dropout": ["constant(training_mode)", "training_mode == 0"],
    "EyeLike": ["fixed(input)"],
    "GridSample": [FLAT],
    "LayerNormalization": ["not given(Mean)", "not given(InvStdDev)"],
    "LpPool": [PLAIN_WINDOW],
    "LSTM": ["input_forget == 0", "layout == 0"],
    "MaxPool": ["rank(X) in [4, 5]", "not given(Indices)", PLAIN_WINDOW],
    "Pad": ["constant(axes)"],
    "QuantizeLinear": ["y_zero_point == 0"],
    "Resize": [
        'mode != "cubic"',
        'coordinate_transformation_mode != "tf_crop_and_resize"',
        'coordinate_transformation_mode != "half_pixel_symmetric"',
        'keep_aspect_ratio_policy == "stretch"',
        "antialias == 0",
    ],
    "ScatterND": ['reduction == "none"'],
    "TopK": ["sorted == 1", "K < 3840"],
} | {op: ["constant(axes)"] for op in HISTORIES if op.startswith("Reduce") or op in ("Slice", "Squeeze", "Unsqueeze")}
COREML_LIMITS = {
    "Conv": ["rank(X) in [3, 4]", "constant(B)"],
    "ConvTranspose": [
        "constant(W)",
        "constant(B)",
        'auto_pad == "NOTSET" or auto_pad == "VALID"',
        "not given(output_shape)",
        "output_padding == 0",
    ],
    "DepthToSpace": ['mode != "CRD" or fixed(input)'],
    "Gemm": ["constant(B)"],
    "GridSample": [FLAT],
    "Pow": ["dtype(X) == f32", "dtype(Y) == f32"],
    "Slice": [f"constant({each})" for each in ("starts", "ends", "axes", "steps")],
    "Split": ["constant(split)"],
}
NNAPI_LIMITS = {
    "Conv": [FLAT, "constant(W)", "constant(B)"],
    "DepthToSpace": ['mode == "DCR"'],
    "DequantizeLinear": ["constant(x_scale)", "constant(x_zero_point)"],
    "Gather": ["constant(indices) or dtype(indices) == i32"],
    "Gemm": ["constant(B) or transB == 1"],
    "Pad": ['mode == "constant"', "constant(pads)", "constant(constant_value)", "pads >= 0"],
    "QLinearConv": ["rank(x) == 4", "constant(w)", "constant(B)"],
    "QuantizeLinear": ["constant(y_scale)", "constant(y_zero_point)"],
    "Resize": [FLAT],
    "Split": ["constant(split)"],
    "Squeeze": ["constant(axes)"],
    "Unsqueeze": ["constant(axes)"],
}
POOLS = {op: [FLAT] for op in ("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool")}
TENSORRT_DTYPES = {"FP32": "f32, f64", "FP16": "f16", "BF16": "bf16", "INT32": "i32", "INT64": "i64", "INF64": "i64"}
TENSORRT_DTYPES |= {"BOOL": "bool", "UINT8": "u8", "INT8": "i8", "INT4": "i4", "FP8": "f8e4m3fn"}

# For each operator, this has the first opset of each kernel, and the types of each of its type parameters.
Kernels = dict[str, dict[int, dict[str, list[str]]]]


def rows_of(text: str) -> list[list[str]]:
    return [[cell.strip() for cell in line.split("|")[1:]] for line in text.splitlines() if line.startswith("|")]


def kernels_of(text: str, provider: str) -> Kernels:
    """Reads ONNX Runtime's docs/OperatorKernels.md."""
    kernels: Kernels = defaultdict(dict)
    domain = op = ""
    for row in rows_of(text.split(f"implemented by {provider}ExecutionProvider")[1].split("\n## ")[0]):
        if named := re.search(r"Domain:\*\* \*(.*)\*", row[0]):
            domain = "" if named[1] == "ai.onnx" else f"{named[1]}."
        elif len(row) > 3 and (first := re.match(r"\[?(\d+)", row[2])):
            op = domain + row[0] if row[0] else op
            types = re.findall(r"\*\*(\w+)\*\* = ([^<]*)", row[3])
            kernels[op][int(first[1])] = {name: listed.split(", ") for name, listed in types}
    return kernels


def kernel_conditions(op: str, versions: dict[int, dict[str, list[str]]]) -> list[str]:
    history = sorted(HISTORIES.get(op, []), key=lambda each: each.since_version)
    if not history:
        return []
    starts = sorted(versions)
    clauses = [f"opset >= {starts[0]}"] * (starts[0] > history[0].since_version)
    # This has the spans of opsets in which each condition on a dtype holds, each from its first up to its end.
    spans: dict[str, list[list[int]]] = defaultdict(list)
    for start, end in zip(starts, [*starts[1:], 0]):
        schema = ([each for each in history if each.since_version <= start] or history)[-1]
        for parameter, types in versions[start].items():
            role = next((each.name for each in [*schema.inputs, *schema.outputs] if each.type_str == parameter), None)
            allowed: list[str] = next(
                (each.allowed_type_strs for each in schema.type_constraints if each.type_param_str == parameter), []
            )
            if role is None or {each for each in allowed if each.startswith("tensor")} <= set(types):
                continue
            dtypes = sorted(
                TensorProto.DataType.Value(each[7:-1].upper()) for each in types if each.startswith("tensor")
            )
            own = spans[f"dtype({role}) in [{', '.join(map(dtype_name, dtypes))}]"]
            own[-1:] = [[own[-1][0], end]] if own and own[-1][1] == start else [*own[-1:], [start, end]]
    for condition, own in spans.items():
        for start, end in own:
            outside = [f"opset < {start}"] * (start > starts[0]) + [f"opset >= {end}"] * (end > 0)
            clauses.append(" or ".join([condition, *outside]))
    return clauses


def write_provider(name: str, file: Path, version: str) -> None:
    provider, title = {"cuda": ("CUDA", "CUDA"), "directml": ("Dml", "DirectML")}[name]
    text = file.read_text()
    kernels, of_cpu = kernels_of(text, provider), kernels_of(text, "CPU")
    # The table also has operators that only the runtime's own optimiser writes.
    listed = [op for op in kernels if not op.startswith("com.ms.") and op != "GroupNorm"]
    conditions = {op: kernel_conditions(op, kernels[op]) for op in listed}
    # The runtime expands an operator for which no provider has a kernel.
    defined = [
        op
        for op, own in HISTORIES.items()
        if any(each.has_function or each.has_context_dependent_function for each in own)
    ]
    header = {
        "title": f"ONNX Runtime's {title} provider",
        "otherwise": "cpu",
        "version": version,
        "source": "published",
    }
    tables.write(name, header, {op: [] for op in defined if op not in of_cpu} | conditions)


def write_tensorrt(file: Path, version: str) -> None:
    """Reads onnx-tensorrt's docs/operators.md. Its lists of dtypes leave out some that work, so they are doubts."""
    text = file.read_text()
    conditions, doubts = {}, {}
    for op, is_taken, *rest in rows_of(text):
        if is_taken in ("Y", "N"):
            conditions[op] = TENSORRT_LIMITS.get(op, []) if is_taken == "Y" else tables.NEVER
        dtypes = [TENSORRT_DTYPES[each] for each in re.findall(r"\w+", rest[0])] if is_taken == "Y" else []
        if dtypes and op in HISTORIES and op not in ("Constant", "ConstantOfShape", "If", "Loop", "Scan"):
            inputs = max(HISTORIES[op], key=lambda each: each.since_version).inputs
            role = {"OneHot": "values", "Where": "X"}.get(op, inputs[0].name if inputs else "result")
            doubts[op] = [f"dtype({role}) in [{', '.join(dtypes)}]"]
    opsets = re.search(r"opset (\d+) to opset (\d+)", text)
    assert opsets
    header = {"title": "TensorRT's ONNX parser", "version": version, "source": "published"}
    tables.write("tensorrt", header | {"opsets": f"{opsets[1]} to {opsets[2]}"}, conditions, doubts)


def write_mobile(name: str) -> None:
    """Reads the lists that come with ONNX Runtime's Python package."""
    file, title, limits = {
        "coreml": ("coreml_supported_mlprogram_ops.md", "Core ML provider", COREML_LIMITS),
        "nnapi": ("nnapi_supported_ops.md", "NNAPI provider", NNAPI_LIMITS),
    }[name]
    text = (Path(onnxruntime.__file__).parent / "tools/mobile_helpers" / file).read_text()
    spellings = {op.lower(): op for op in HISTORIES}
    listed = [row[0].removeprefix("ai.onnx:").replace(":", ".") for row in rows_of(text) if ":" in row[0]]
    conditions = {op: (POOLS | limits).get(op, []) for op in (spellings.get(each.lower(), each) for each in listed)}
    header = {"title": f"ONNX Runtime's {title}", "otherwise": "cpu", "version": onnxruntime.__version__}
    tables.write(name, header | {"source": "published"} | ({"sizes": "fixed"} if name == "nnapi" else {}), conditions)
