"""`reduce` ends at a few nodes that have the fault, with the inputs that show it."""

import json
import random
import shlex
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.models import CORPUS, POINTCLOUD, name_of
from support.rewriting import as_model, operators
from support.runtime import compute
from support.tool import EXECUTABLE, HEADER, inspect, ran, run

HAS_OPERATORS = (
    "import sys; data = open(sys.argv[1], 'rb').read(); sys.exit(all(each.encode() in data for each in sys.argv[2:]))"
)


def reduce(folder, model, *flags):
    """Gives the result as its text is read back, and the report."""
    onnx.save(as_model(model), folder / "in.onnx")
    report = json.loads(run("reduce", folder / "in.onnx", "-o", folder / "bug.onnxtxt", "--json", *flags).stdout)
    (folder / "in.onnx").unlink()
    run("convert", folder / "bug.onnxtxt", "-o", folder / "bug.onnx")
    return onnx.load(folder / "bug.onnx"), report


def having(*operators):
    return "--while", shlex.join([sys.executable, "-S", "-c", HAS_OPERATORS, "{}", *operators])


def planted(path, fault):
    """Puts a fault after a random node that gives floats from the inputs."""
    model, values = onnx.load(path), inspect(path)
    graph, data = model.graph, {each.name for each in model.graph.input}
    for node in graph.node:
        data |= set(node.output) if data & set(node.input) and node.op_type != "Shape" else set()
    places = [
        at
        for at, node in enumerate(graph.node)
        if node.output[0] in data and values[node.output[0]]["dtype"] == "FLOAT" and values[node.output[0]]["shape"]
    ]
    at = random.Random(f"{path.stem} {fault}").choice(places)
    result, graph.node[at].output[0] = graph.node[at].output[0], "before"
    nodes = {
        "nan": [("Abs", ["before"], "size"), ("Sub", ["minus", "size"], "negative"), ("Sqrt", ["negative"], result)],
        "failure": [
            ("ReduceMax", ["before"], "top"),
            ("Cast", ["top"], "whole"),
            ("Abs", ["whole"], "size"),
            ("Add", ["size", "far"], "index"),
            ("GatherElements", ["before", "index"], "picked"),
            ("Add", ["before", "picked"], result),
        ],
        "command": [("Atanh", ["before"], result)],
    }[fault]
    for op, inputs, output in reversed(nodes):
        graph.node.insert(
            at + 1, helper.make_node(op, inputs, [output], **({"to": TensorProto.INT64} if op == "Cast" else {}))
        )
    graph.initializer.extend(
        [numpy_helper.from_array(np.float32(-1), "minus"), numpy_helper.from_array(np.int64(9999), "far")]
    )
    return model


@pytest.mark.parametrize(("fault", "op"), [("nan", "Sqrt"), ("failure", "GatherElements"), ("command", "Atanh")])
@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_a_planted_fault_ends_in_a_short_text(tmp_path, path, fault, op):
    result, report = reduce(tmp_path, planted(path, fault), *(having(op) if fault == "command" else ()))
    assert [node.op_type for node in result.graph.node] == [op]
    assert report["runs"] <= 40 and (tmp_path / "bug.onnxtxt").stat().st_size < 1000
    if fault != "command":
        run("run", tmp_path / "bug.onnxtxt", code=1)


def test_the_real_values_are_kept_down_to_the_one_element_that_matters(tmp_path):
    x = np.ones((40, 50))
    x[31, 17] = 3
    np.save(tmp_path / "x.npy", x)
    source = "g (float[a, b] x) => (y) <float two = {2}> { d = Sub (two, x)  r = Sqrt (d)  y = Relu (r) }"
    result, report = reduce(tmp_path, source, "--input", f"x={tmp_path / 'x.npy'}")
    assert [numpy_helper.to_array(each).tolist() for each in result.graph.initializer] == [[[-1]]]
    assert np.isnan(compute(result, {})["r"]).all() and "Sqrt" in report["fault"]


def test_an_index_out_of_range_is_found_by_halving(tmp_path):
    source = "g (int64[n] ids) => (y) <float[3] table = {1, 2, 3}> { a = Abs (ids)  y = Gather (table, a) }"
    result, _ = reduce(tmp_path, source, "--input", f"ids={[0] * 21 + [-7] + [1] * 10}")
    assert numpy_helper.to_array(next(each for each in result.graph.initializer if each.name == "a")).tolist() == [7]


def test_a_fault_that_needs_distant_nodes_keeps_just_those(tmp_path):
    ops = ["Relu"] * 10 + ["Cosh"] + ["Relu"] * 30 + ["Atan"] + ["Relu"] * 10
    nodes = " ".join(f"v{at + 1} = {op} (v{at})" for at, op in enumerate(ops))
    result, report = reduce(
        tmp_path, f"g (float[n] v0) => (float[n] v{len(ops)}) {{ {nodes} }}", *having("Cosh", "Atan")
    )
    assert operators(result) == ["Cosh", "Atan"] and report["runs"] <= 40


def test_a_fault_in_a_function_is_taken_out_of_it(tmp_path):
    source = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]> g (float[4] x) => (y) { y = local.F (x) }
      <domain: "local", opset_import: ["" : 21]> F (a) => (b) { e = Exp (a)  n = Neg (e)  b = Log (n) }"""
    assert operators(reduce(tmp_path, source)[0]) == ["Log"]


def test_a_fault_of_the_optimiser_keeps_the_nodes_that_it_fuses(tmp_path):
    source = """<ir_version: 8, opset_import: ["" : 13]> g (float[1, 1, 6, 6] x) => (y)
      <int64[8] pads = {0,0,1,1,0,0,1,1}> {
      e = Exp (x)  n = Neg (e)  p = Pad (n, pads)  m = MaxPool <kernel_shape = [3, 3]> (p)  y = Tanh (m) }"""
    result, report = reduce(tmp_path, source)
    assert operators(result) == ["Pad", "MaxPool"] and "optimiser" in report["fault"]
    assert ran(tmp_path / "bug.onnxtxt", "--optimization", "all")["optimized"]["differs"]


@pytest.mark.parametrize(("target", "op"), [("opencv", "LpPool <kernel_shape = [2]>"), ("onnxruntime", "Erf")])
def test_a_node_that_a_target_refuses_is_cut_out_without_a_run(tmp_path, target, op):
    source = f"g (double[n, 64, 90] x) => (y) {{ a = Neg (x)  b = {op} (a)  y = Neg (b) }}"
    result, _ = reduce(tmp_path, source, "--target", target)
    assert operators(result) == [op.split()[0]] and not result.graph.initializer
    assert max(inspect(tmp_path / "bug.onnxtxt")["a"]["shape"]) <= 2
    run("check", tmp_path / "bug.onnxtxt", "--target", target, code=1)


def test_a_model_without_the_fault_writes_nothing(tmp_path):
    for flags in ((), having("Atanh"), ("--target", "openvino")):
        assert "nothing was written" in run("reduce", POINTCLOUD, "-o", tmp_path / "bug.onnx", *flags, code=1).stderr
    assert (
        "cannot start" in run("reduce", POINTCLOUD, "-o", tmp_path / "bug.onnx", "--while", "no-such {}", code=2).stderr
    )
    assert not list(tmp_path.iterdir())


def test_the_model_is_never_replaced_and_no_shell_sees_the_command(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(HEADER + "g (float[2] x) => (y) { y = Neg (x) }")
    assert "would be lost" in run("reduce", path, "-o", path, *having("Neg"), code=2).stderr
    printed = run("reduce", path, "-o", "bug.onnx", "--while", "false {} ; touch made", cwd=tmp_path).stderr
    assert "fails on a model of one Identity node too" in printed and not (tmp_path / "made").exists()


def test_ctrl_c_keeps_the_best_so_far(tmp_path, scratch):
    waits = "import os, sys, time; time.sleep(5 * os.path.exists('bug.onnx')); sys.exit(1)"
    command = [EXECUTABLE, "reduce", POINTCLOUD, "-o", "bug.onnx", "--while", shlex.join([sys.executable, "-c", waits])]
    with subprocess.Popen(command, cwd=tmp_path, env=scratch, stderr=subprocess.PIPE) as process:
        assert b"After 2 runs" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert 0 < len(onnx.load(tmp_path / "bug.onnx").graph.node) < len(onnx.load(POINTCLOUD).graph.node)


def test_anonymising_keeps_the_fault(tmp_path):
    source = "g (float[4] secret_x) => (y) { secret_a = Exp (secret_x)  secret_b = Neg (secret_a)  y = Log (secret_b) }"
    _, report = reduce(tmp_path, source, "--anonymize")
    assert report["kept"] == [] and "secret" not in (tmp_path / "bug.onnxtxt").read_text() + report["fault"]
    run("run", tmp_path / "bug.onnxtxt", code=1)


def test_anonymising_names_the_tensors_that_it_had_to_keep(tmp_path):
    weight, bias = np.random.default_rng(0).random((2, 16), np.float32)
    model = as_model("g (float[16] x) => (y) { y = Sum (x, weight, bias) }")
    model.graph.initializer.extend([numpy_helper.from_array(weight, "weight"), numpy_helper.from_array(bias, "bias")])
    needs = f"import sys; sys.exit({weight.tobytes().hex()!r} in open(sys.argv[1], 'rb').read().hex())"
    _, report = reduce(tmp_path, model, "--anonymize", "--while", shlex.join([sys.executable, "-S", "-c", needs]))
    data = (tmp_path / "bug.onnx").read_bytes()
    assert weight.tobytes() in data and bias.tobytes()[:8] not in data
    assert len(report["kept"]) == 1 and "the real elements of 'weight'" in report["notes"][0]


def test_a_fault_that_is_in_a_name_is_refused_before_the_output_is_touched(tmp_path):
    (out := tmp_path / "bug.onnx").write_text("mine")
    assert "nothing was written" in run("reduce", POINTCLOUD, "-o", out, "--anonymize", *having("enc.0"), code=1).stderr
    assert out.read_text() == "mine"
