"""Makes the tables of the targets that run here, from their answers to the probes."""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper

from targets import tables
from targets.learning import HISTORIES, conditions_of
from targets.models import backend_cases
from targets.oracles import VERSIONS, Answer, Oracle
from targets.probes import Probe

HEADERS = {
    "cpu": {"title": "ONNX Runtime's CPU provider"},
    "webgpu": {"title": "ONNX Runtime's WebGPU provider", "otherwise": "cpu"},
    "openvino": {"title": "OpenVINO's CPU plugin"},
    "opencv": {"title": "OpenCV's DNN module"},
}


def version_limits(oracle: Oracle) -> dict[str, str]:
    """A target that takes the newest version which there is has no limit."""

    def takes(opset: int, ir_version: int) -> bool:
        probe = Probe(helper.make_node("Relu", ["x"], ["y"]), opset, {"x": np.ones((2, 2), np.float32)})
        probe.outputs = [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [2, 2])]
        (model := probe.model()).ir_version = ir_version
        return not oracle.ask(model, probe.fed()).refusal

    newest = onnx.defs.onnx_opset_version()
    opset = next(each for each in range(newest, 0, -1) if takes(each, 8))
    ir_version = next(each for each in range(onnx.IR_VERSION, 0, -1) if takes(13, each))
    limits = {"opsets": f"1 to {opset}"} if opset < newest else {}
    return limits | ({"ir_versions": f"1 to {ir_version}"} if ir_version < onnx.IR_VERSION else {})


def taken_with_others(oracle: Oracle) -> set[str]:
    """Names the operators of the tests of sequences that are taken. A target may refuse one as an input or output."""
    cases = (each for each in backend_cases() if any("Sequence" in node.op_type for node in each.model.graph.node))
    taken = (each.model for each in cases if oracle.ask(each.model, each.inputs).outcome == "taken")
    return {node.op_type for model in taken for node in model.graph.node}


def write_table(name: str, probes: list[Probe], answers: list[Answer], limits: dict[str, str], taken: set[str]) -> None:
    newest = int(limits.get("opsets", "1000").split()[-1])
    by_operator = defaultdict(list)
    for probe, answer in zip(probes, answers):
        if probe.node.domain or probe.opset <= newest:
            by_operator[probe.operator].append((probe, answer.outcome == "taken"))
    conditions = {
        op: tables.NEVER if (found := conditions_of(own)) is None else found for op, own in by_operator.items()
    }
    # Nothing is claimed of an operator that was not tried.
    untried = [*HISTORIES, "com.microsoft.*", *(["ai.onnx.ml.*", "com.microsoft.nchwc.*"] if name == "cpu" else [])]
    header = HEADERS[name] | {"version": VERSIONS[name], "source": "measured"} | limits
    doubts = {op: tables.NEVER for op in taken if conditions.get(op) == tables.NEVER}
    plain = dict.fromkeys(untried, list[str]()) | conditions
    tables.write(name, header, {op: each for op, each in plain.items() if op not in doubts}, doubts)


def measure(name: str, probes: list[Probe]) -> None:
    with Oracle(name) as oracle:
        answers = [oracle.ask(each.model(), each.fed()) for each in probes]
        write_table(name, probes, answers, version_limits(oracle), taken_with_others(oracle))
