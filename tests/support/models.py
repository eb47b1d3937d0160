"""The models that the tests share."""

from pathlib import Path

import onnx
from onnx import numpy_helper

from support.tool import IS_SANITIZED, ROOT

BACKEND_DATA = Path(onnx.__file__).parent / "backend/test/data"
BACKEND = sorted(BACKEND_DATA.rglob("*.onnx"))[:: 16 if IS_SANITIZED else 1]
CORPUS = sorted((ROOT / "tests/corpus").glob("*.onnx"))[:: 8 if IS_SANITIZED else 1]
SAMPLES = sorted((ROOT / "tests/samples").iterdir()) + [ROOT / "examples/control_flow.onnxtxt"]
POINTCLOUD = ROOT / "examples/pointcloud.onnx"


def name_of(path):
    return path.parent.name if path.name == "model.onnx" else path.stem


def batches(items, count=8):
    """For tests of thousands of models: few enough to report, and enough to share among workers."""
    return [items[start::count] for start in range(count)]


def recorded(path, kind, values):
    """A backend test's recorded inputs or outputs, by name, where they are tensors."""
    arrays = {}
    for position, value in enumerate(values):
        file = path.parent / f"test_data_set_0/{kind}_{position}.pb"
        if value.type.HasField("tensor_type") and file.exists():
            arrays[value.name] = numpy_helper.to_array(onnx.load_tensor(file))
    return arrays


def structure(graph):
    """What every form of a graph must agree on."""

    def nodes(body):
        return [
            (
                node.domain,
                node.op_type,
                without_gaps_at_end(node.input),
                without_gaps_at_end(node.output),
                {each.name: nodes(each.g) for each in node.attribute},
            )
            for node in body.node
        ]

    return nodes(graph), [each.name for each in graph.input], [each.name for each in graph.output]


def without_gaps_at_end(names):
    names = list(names)
    while names and not names[-1]:
        names.pop()
    return names
