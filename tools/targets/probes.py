"""Makes the models of one node that a target is asked about: those of the tests, and variations of them."""

import contextlib
import copy
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from targets.models import EXECUTABLE, Case, backend_cases, corpus_cases, dtype_of, fed_inputs
from targets.oracles import Arrays

DTYPES = "FLOAT FLOAT16 DOUBLE BFLOAT16 INT64 INT32 INT16 INT8 UINT8 UINT16 UINT32 UINT64 BOOL STRING"
OLDEST_OPSET = 7
# The nodes that no test has alone: some standard ones, and those that ONNX Runtime's optimiser and fusing write most.
OTHER_NODES = """
RandomNormalLike (x)
RandomUniformLike (x)
GlobalLpPool (image)
com.microsoft.Gelu (x)
com.microsoft.FastGelu (x, b)
com.microsoft.BiasGelu (x, b)
com.microsoft.QuickGelu <alpha = 1.0> (x)
com.microsoft.FusedMatMul <alpha = 0.5, transB = 1> (x, w)
com.microsoft.FusedGemm <activation = "Relu"> (w, w, b)
com.microsoft.FusedConv <activation = "Relu"> (image, image)
com.microsoft.SkipLayerNormalization (x, x, b, b)
com.microsoft.SkipSimplifiedLayerNormalization (x, x, b)
com.microsoft.MultiHeadAttention <num_heads = 2> (x, x, x)
SimplifiedLayerNormalization (x, b)
"""


@dataclass
class Probe:
    node: Any
    opset: int
    # The tensors that the node reads, of which some are constants. Any other input has only a declaration.
    arrays: Arrays
    constants: frozenset[str] = frozenset()
    declared: list[Any] = field(default_factory=list)
    is_dynamic: bool = False
    outputs: list[Any] = field(default_factory=list)

    @property
    def operator(self) -> str:
        return f"{self.node.domain}.{self.node.op_type}".removeprefix(".")

    @property
    def schema(self) -> Any:
        """Is None outside the standard's own domain."""
        is_standard = not self.node.domain and onnx.defs.has(self.node.op_type, self.opset, "")
        return onnx.defs.get_schema(self.node.op_type, self.opset, "") if is_standard else None

    def fed(self) -> Arrays:
        return {name: array for name, array in self.arrays.items() if name not in self.constants}

    def model(self) -> Any:
        inputs = []
        for at, (name, array) in enumerate(self.fed().items()):
            shape = ["n", *array.shape[1:]] if self.is_dynamic and at == 0 else array.shape
            inputs.append(helper.make_tensor_value_info(name, dtype_of(array), shape))
        stored = [numpy_helper.from_array(self.arrays[name], name) for name in sorted(self.constants)]
        outputs = self.outputs or [helper.make_empty_tensor_value_info(name) for name in self.node.output if name]
        graph = helper.make_graph([self.node], "probe", inputs + self.declared, outputs, stored)
        opsets = {"": 21} | {self.node.domain: self.opset}
        imports = [helper.make_opsetid(*each) for each in opsets.items()]
        version = max(8, helper.find_min_ir_version_for(imports, ignore_unknown=True))
        return helper.make_model(graph, opset_imports=imports, ir_version=version)


def varied(probe: Probe, **changes: Any) -> list[Probe]:
    """Gives the changed probe with the types of its results, or nothing if it is not valid."""
    made = replace(probe, **changes, outputs=[])
    try:
        made.outputs = list(onnx.shape_inference.infer_shapes(made.model(), True, True).graph.output)
    except onnx.shape_inference.InferenceError:
        return []
    # A result whose shape is not inferred has the one that it had.
    for own, old in zip(made.outputs, probe.outputs):
        if own.type.HasField("tensor_type") and not own.type.tensor_type.HasField("shape") and not made.is_dynamic:
            own.type.tensor_type.shape.CopyFrom(old.type.tensor_type.shape)
    return [made] if all(each.type.WhichOneof("value") for each in made.outputs) else []


def only_node(model: Any, inputs: Arrays) -> list[Probe]:
    graph = model.graph
    stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            stored[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        else:
            nodes.append(node)
    if len(nodes) != 1 or model.functions or (set(nodes[0].output) - {""}) != {each.name for each in graph.output}:
        return []
    (opset,) = (each.version for each in model.opset_import if each.domain == nodes[0].domain)
    declared = [each for each in fed_inputs(model) if each.name not in inputs]
    return [Probe(nodes[0], opset, inputs | stored, frozenset(stored), declared, outputs=list(graph.output))]


def nodes_of(case: Case) -> Iterator[Probe]:
    """Cuts out each node of a model, with the inputs that it gets in a run."""
    graph = case.model.graph
    names = [name for node in graph.node for name in node.output if name]
    del graph.output[:]
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    found = onnxruntime.InferenceSession(case.model.SerializeToString(), options).run(names, case.inputs)
    stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    arrays = stored | case.inputs | dict(zip(names, found))
    constants = set(stored)
    opsets = {each.domain: each.version for each in case.model.opset_import}
    for node in graph.node:
        read = {name: arrays[name] for name in node.input if name}
        if constants.issuperset(read):
            constants |= set(node.output)
        elif not any(each.HasField("g") for each in node.attribute):
            results = [(name, dtype_of(arrays[name]), arrays[name].shape) for name in node.output if name]
            outputs = [helper.make_tensor_value_info(*each) for each in results]
            yield Probe(node, opsets[node.domain], read, frozenset(constants & set(read)), outputs=outputs)


def other_nodes() -> Iterator[Probe]:
    shapes = {"x": (1, 8, 8), "b": (8,), "w": (8, 8), "image": (1, 1, 3, 3)}
    for line in OTHER_NODES.strip().splitlines():
        node = onnx.parser.parse_node(f"y = {line}")
        node.input[1:] = [f"{name}_{at}" for at, name in enumerate(node.input[1:])]
        arrays = {name: np.ones(shapes[name.split("_")[0]], np.float32) for name in node.input}
        constants = frozenset(name for name in node.input[1:] if not name.startswith("x"))
        shape = [None] * arrays[node.input[0]].ndim
        outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, shape)]
        yield Probe(node, 1 if node.domain else 17, arrays, constants, outputs=outputs)


def without_attributes(probe: Probe) -> Iterator[Probe]:
    """The tests may always give an attribute that exporters leave out."""
    for at, each in enumerate(probe.node.attribute):
        if not probe.schema.attributes[each.name].required and each.type == each.TENSOR and probe.node.input:
            node = copy.deepcopy(probe.node)
            del node.attribute[at]
            yield from varied(probe, node=node)


def with_constants(probe: Probe) -> list[Probe]:
    """Exporters store all but a node's first input, where the tests feed them."""
    constants = frozenset(probe.arrays) - {probe.node.input[0]} if probe.node.input else frozenset()
    return varied(probe, constants=constants) if constants > probe.constants else []


def at_opset(probe: Probe, opset: int, folder: Path) -> list[Probe]:
    (path := folder / "probe.onnx").write_bytes(probe.model().SerializeToString())
    done = subprocess.run(
        [EXECUTABLE, "rewrite", path, "-o", path, "--opset", str(opset), "--no-verify"], capture_output=True
    )
    found = only_node(onnx.load(path), probe.fed()) if done.returncode == 0 else []
    return [each for each in found if each.operator == probe.operator]


def in_other_dtypes(probe: Probe) -> Iterator[Probe]:
    formal = probe.schema.inputs
    constraints = {name: formal[min(at, len(formal) - 1)].type_str for at, name in enumerate(probe.node.input) if name}
    for constraint in probe.schema.type_constraints:
        names = [name for name in probe.arrays if constraints.get(name) == constraint.type_param_str]
        for dtype in DTYPES.split() if names else []:
            if f"tensor({dtype.lower()})" not in constraint.allowed_type_strs:
                continue
            wanted = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(dtype))
            with contextlib.suppress(ValueError, TypeError), np.errstate(all="ignore"):
                arrays = {name: as_dtype(probe.arrays[name], wanted) for name in names}
                yield from varied(probe, arrays=probe.arrays | arrays)


def in_other_floats(probe: Probe) -> Iterator[Probe]:
    """A converted model has one float throughout, where the schema lets each input have its own."""
    floats = {name: array for name, array in probe.arrays.items() if array.dtype == np.float32}
    for dtype in (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE) if len(floats) > 1 else ():
        wanted = helper.tensor_dtype_to_np_dtype(dtype)
        with np.errstate(all="ignore"):
            yield from varied(probe, arrays=probe.arrays | {name: each.astype(wanted) for name, each in floats.items()})


def as_dtype(array: Any, dtype: Any) -> Any:
    """No float becomes an integer of 0, by which a node may divide."""
    if dtype.kind in "iu" and array.dtype.kind == "f":
        array = np.ceil(np.abs(array)).clip(1, 9)
    return np.asarray(array.astype(str).astype(object) if dtype.kind == "O" else array.astype(dtype))


def casts() -> Iterator[Probe]:
    for dtype in DTYPES.split():
        node = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.DataType.Value(dtype))
        for opset in (9, 13, 21):
            for probe in varied(Probe(node, opset, {"x": np.ones((2, 3), np.float32)})):
                yield from in_other_dtypes(probe)


def variations(seeds: list[Probe], folder: Path) -> Iterator[Probe]:
    """The first seeds of an operator are tried at each of its versions, and there in each dtype."""
    op = seeds[0].node.op_type
    history = [each for each in onnx.defs.get_all_schemas_with_history() if (each.domain, each.name) == ("", op)]
    opsets = sorted({max(each.since_version, OLDEST_OPSET) for each in history})
    plainest = sorted(seeds, key=lambda each: (each.opset < OLDEST_OPSET, not each.constants, len(each.node.attribute)))
    for seed in plainest[:2]:
        yield from without_attributes(seed)
        yield from varied(seed, is_dynamic=True) if any(each.ndim for each in list(seed.fed().values())[:1]) else []
    # The oldest tests also have ranks and attributes of their own, which must not get the blame for their opset.
    yield from (each for seed in seeds if seed.opset < OLDEST_OPSET for each in at_opset(seed, 13, folder))
    for opset in opsets:
        found = (each for seed in plainest[:4] for each in at_opset(seed, opset, folder))
        for probe in [each] if (each := next(found, None)) else []:
            yield probe
            yield from [*in_other_dtypes(probe), *in_other_floats(probe)] if probe.schema else []


def all_probes() -> list[Probe]:
    seeds = [each for case in backend_cases() for each in only_node(case.model, case.inputs)]
    seeds += [each for seed in seeds for each in with_constants(seed) if seed.schema]
    by_operator = defaultdict(list)
    for each in seeds:
        if each.schema and not each.declared and not any(one.HasField("g") for one in each.node.attribute):
            by_operator[each.operator].append(each)
    with tempfile.TemporaryDirectory() as folder:
        more = [each for own in by_operator.values() for each in variations(own, Path(folder))]
    return [
        *seeds,
        *more,
        *casts(),
        *other_nodes(),
        *(each for case in corpus_cases() for each in nodes_of(case)),
    ]
