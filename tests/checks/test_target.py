"""`check --target onnxruntime` reports what the runtime would refuse, and nothing else."""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from support.models import BACKEND, CORPUS
from support.tool import HEADER, ROOT, run

TARGET = ("--target", "onnxruntime")
CASES = sorted((ROOT / "tests/target_cases").glob("*.onnxtxt"))
SHORT_RELU = HEADER + "g (int16[n] x) => (int16[n] y) {\n  y = Relu (x)  # kept\n}\n"


def found(*arguments, **options):
    done = run("check", "--json", *arguments, code=(0, 1), **options)
    return [each for each in json.loads(done.stdout)["diagnostics"] if each["severity"] in ("error", "warning")]


def refused(text, *arguments):
    return [(each["line"], each["code"], each["message"]) for each in found("-", *TARGET, *arguments, stdin=text)]


def session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options)


def loads(model):
    try:
        session(model)
    except Exception:
        return False
    return True


def binary(text):
    return run("convert", "-", "--to", "onnx", stdin=text).stdout


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_each_refused_node_is_an_error_only_with_the_target(case):
    lines = case.read_text().splitlines()
    assert [each["line"] for each in found(case, *TARGET)] == [
        number for number, line in enumerate(lines, 1) if line.endswith("# error")
    ]
    assert found(case) == []
    assert not loads(binary(case.read_text()))


@pytest.mark.optimised
def test_the_backend_models_have_an_error_where_the_runtime_refuses_them():
    models = [*BACKEND, *CORPUS]
    faulty = {each["file"] for each in found(*TARGET, "--", *models) if each["severity"] == "error"}
    unloadable = {str(model) for model in models if not loads(model)}
    assert faulty - unloadable == set()
    assert len(unloadable - faulty) <= 0.03 * len(unloadable)


def test_a_missing_kernel_names_the_dtype_or_the_opset_that_has_one():
    ((_, code, message),) = refused(SHORT_RELU)
    assert code == "target-kernel" and message.endswith("for Relu with INT16 at opset 21; it has one for INT32")
    noise = '<ir_version: 10, opset_import: ["" : 22]>\ng (float[n] x) => (float[n] y) { y = RandomUniformLike (x) }'
    assert refused(noise)[0][2].endswith("it has one at opset 21")
    assert loads(binary(noise.replace("22", "21")))


def test_a_version_that_is_too_new_hides_no_node():
    text = SHORT_RELU.replace("ir_version: 10", "ir_version: 40").replace(": 21", ": 27")
    faults = refused(text, "--ignore", "ir-version")
    assert [code for _, code, _ in faults] == ["target-version", "target-version", "target-kernel"]
    ir_version, opset = (int(re.search(r"up to (\d+)", message)[1]) for _, _, message in faults[:2])
    sound = '<ir_version: {}, opset_import: ["" : {}]> g (float[n] x) => (float[n] y) {{ y = Relu (x) }}'
    assert [loads(binary(sound.format(ir_version + a, opset + b))) for a, b in ((0, 0), (1, 0), (0, 1))] == [1, 0, 0]


def test_a_kernel_s_own_limit_is_quoted_without_the_runtime_s_source():
    ((_, code, message),) = refused((ROOT / "tests/target_cases/pool_pad_as_big_as_kernel.onnxtxt").read_text())
    assert code == "target-limit" and message.endswith("refuses this MaxPool: Pad should be smaller than kernel.")


def test_a_node_in_a_branch_is_found_and_one_in_a_function_is_its_call_s():
    text = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (double[n] d, float[n] f, bool c) => (double[n] a, float[n] b, double[n] e) {
      a = local.Smooth (d)
      b = local.Smooth (f)
      e = If (c) <then_branch = t () => (double[n] p) {
        p = Erf (d)
      }, else_branch = u () => (double[n] q) { q = Neg (d) }>
    }
    <domain: "local", opset_import: ["" : 21]>
    Smooth (x) => (y) { y = Erf (x) }
    <domain: "local", opset_import: ["" : 21]>
    Unused (x) => (y) { d = Cast <to = 11> (x) y = Erf (d) }
    """
    assert [(line, message.startswith("in 'local.Smooth'")) for line, _, message in refused(text)] == [(3, 1), (6, 0)]


def test_a_node_whose_type_is_unknown_is_not_guessed_at():
    text = """<ir_version: 10, opset_import: ["" : 21, "mine" : 1]>
    g (float[n] x) => (y) {
      bits = mine.Hash (x)
      y = BitwiseNot (bits)
    }"""
    assert [(line, code) for line, code, _ in refused(text)] == [(3, "target-operator")]


def test_no_weight_is_read(tmp_path):
    weight = 'double[64, 64, 3, 3] w = ["location": "gone.data"]'
    (path := tmp_path / "m.onnxtxt").write_text(
        f"{HEADER}g (double[1, 64, 8, 8] x) => (y) <{weight}> {{ y = Conv (x, w) }}"
    )
    assert [each["code"] for each in found(path, *TARGET)] == ["external-data", "target-kernel"]


def test_a_library_or_a_provider_that_is_not_there_stops_the_check(tmp_path):
    for flag, words in (("--runtime", "cannot load ONNX Runtime"), ("--provider", "has no provider")):
        assert words in run("check", "-", *TARGET, flag, tmp_path / "none", stdin=SHORT_RELU, code=2).stderr
    assert "add --target" in run("check", "-", "--provider", "CUDA", stdin=SHORT_RELU, code=2).stderr
    assert refused(SHORT_RELU, "--provider", "CPU") == refused(SHORT_RELU)


def test_the_lossless_cast_is_a_safe_fix_and_the_lossy_one_is_not(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(SHORT_RELU)
    assert "fixed: Compute this Relu in INT32" in run("check", path, *TARGET, "--fix").stderr
    assert "# kept" in path.read_text()
    (y,) = session(binary(path.read_text())).run(None, {"x": np.array([-32768, 32767], np.int16)})
    assert (y.tolist(), y.dtype) == ([0, 32767], np.int16)

    path.write_text(lossy := (ROOT / "tests/target_cases/conv_in_double.onnxtxt").read_text())
    run("check", path, *TARGET, "--fix", code=1)
    assert path.read_text() == lossy


def late_faults(document):
    """Those of the target follow the others."""
    return document.client.wait_for(
        lambda message: (
            message.get("method") == "textDocument/publishDiagnostics"
            and (message["params"]["uri"], message["params"].get("version")) == (document.uri, document.version)
            and any(each["code"].startswith(("target", "project")) for each in message["params"]["diagnostics"])
        )
    )["params"]["diagnostics"]


@pytest.mark.parametrize("dialect", ["text", "display"])
def test_the_editor_reports_a_missing_kernel_and_casts_around_it(fresh, dialect):
    fresh.initialize(initializationOptions={"target": "onnxruntime"})
    model = onnx.parser.parse_model((ROOT / "tests/target_cases/conv_in_double.onnxtxt").read_text().split("\n", 1)[1])
    document = fresh.open(run("convert", "-", "--to", dialect, stdin=model.SerializeToString()).stdout.decode())
    (fault,) = late_faults(document)
    (fix,) = document.request(
        "codeAction", range=fault["range"], context={"diagnostics": [fault], "only": ["quickfix"]}
    )
    assert fix["title"] == "Compute this Conv in FLOAT, which rounds"
    document.apply(fix["edit"]["changes"][document.uri])
    assert refused(document.text) == []
    assert loads(binary(document.text))


def test_the_editor_offers_the_opset_that_has_a_kernel(fresh):
    fresh.initialize(initializationOptions={"target": "onnxruntime"})
    document = fresh.open(HEADER.replace("21", "22") + "g (float[n] x) => (float[n] y) { y = RandomUniformLike (x) }")
    (fault,) = late_faults(document)
    (fix,) = document.request("codeAction", range=fault["range"], context={"diagnostics": [], "only": ["quickfix"]})
    fresh.request("workspace/executeCommand", fix)
    edit = fresh.wait_for(lambda message: message.get("method") == "workspace/applyEdit")["params"]["edit"]
    document.apply(edit["changes"][document.uri])
    assert loads(binary(document.text))


def test_the_editor_says_when_the_runtime_cannot_be_asked(fresh, tmp_path):
    fresh.initialize(initializationOptions={"target": "onnxruntime", "runtime": {"path": str(tmp_path / "none.so")}})
    (fault,) = late_faults(fresh.open(SHORT_RELU))
    assert "not checked against its target: cannot load ONNX Runtime" in fault["message"]
