"""`--target` with a table: its names, its format, what it reports, and what that costs."""

import json

import pytest
from support.models import CORPUS, POINTCLOUD
from support.tool import HEADER, ROOT, ran, run

TABLES = sorted((ROOT / "src/deploy/targets").glob("*.onnxtarget"))
CLIPS = """<ir_version: 8, opset_import: ["" : 10]>
g (float[n, 4] x) => (float[n, 4] y) <float[4, 4] w = {1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,0,1}> {
  a = MatMul (x, w)
  b = Clip <min = 0.0, max = 6.0> (a)
  c = MatMul (b, w)
  y = Clip <min = 0.0, max = 6.0> (c)
}"""
CHIP = """title: Our chip
opsets: 11 to 21
Relu, Shape   # with no limits
Conv where rank(X) == 4, group == 1,
  dilations == 1, constant(B)
? Sigmoid where dtype(X) == f32
"""


def found(text, *targets):
    flags = [word for each in targets for word in ("--target", each)]
    done = run("check", "-", "--json", *flags, stdin=text, code=(0, 1))
    return [
        (each["line"], each["severity"], each["code"], each["message"])
        for each in json.loads(done.stdout)["diagnostics"]
        if each["severity"] != "hint"
    ]


def written(folder, table):
    (path := folder / "chip.onnxtarget").write_bytes(table.encode())
    return path


def conv(attributes="", bias=""):
    inputs = "float[1, 2, 8, 8] x, float[2, 2, 3, 3] w, float[2] b"
    return f"{HEADER}g ({inputs}) => (float[1, 2, ?, ?] y) {{ y = Conv {attributes} (x, w{bias}) }}"


def test_targets_lists_each_with_its_version_and_source():
    listed = {each["name"]: each for each in json.loads(run("targets", "--json").stdout)["targets"]}
    assert set(listed) == {"onnxruntime", *(each.stem for each in TABLES)} - {"cpu"}
    assert {name for name, each in listed.items() if each["source"] == "measured"} == {"webgpu", "openvino", "opencv"}
    assert all(each["version"] for name, each in listed.items() if name != "onnxruntime")


@pytest.mark.parametrize("table", TABLES, ids=lambda each: each.stem)
def test_each_table_of_ours_is_sound_as_a_users_must_be(table):
    run("check", POINTCLOUD, "--target", table, code=(0, 1))


def test_a_fallback_is_one_warning_with_its_count_and_in_json_one_for_each_node():
    printed = run("check", "-", "--target", "WebGPU", stdin=CLIPS).stderr
    assert printed.count("[cpu-fallback]") == 1 and "the model has 2 nodes like it" in printed
    assert [each[:3] for each in found(CLIPS, "webgpu")] == [(line, "warning", "cpu-fallback") for line in (4, 6)]


def test_targets_combine_and_a_misspelt_one_is_named():
    assert found(CLIPS, "webgpu,nnapi") == found(CLIPS, "webgpu", "NNAPI", "webgpu") != found(CLIPS, "webgpu")
    assert "did you mean 'openvino'?" in run("check", "-", "--target", "openvio", stdin=CLIPS, code=2).stderr


def test_a_published_table_says_so_and_is_an_error_only_where_it_is_plain():
    graph = '<ir_version: 10, opset_import: ["" : 19]> g (float[2, 2] x) => (y) {{ y = {} (x) }}'
    ((_, severity, code, message),) = found(graph.format("Det"), "tensorrt")
    assert (severity, code) == ("error", "target-operator") and "by the published table" in message
    doubtful = graph.format("Neg").replace("float", "int16")
    assert [each[1] for each in found(doubtful, "tensorrt")] == ["warning"]


@pytest.mark.optimised
def test_no_published_table_finds_an_error_in_a_convolutional_network_or_a_bert():
    models = [each for each in CORPUS if each.stem in ("resnet_script", "unet_script", "bert_script")]
    run("check", *models, "--target", "cuda,directml,tensorrt,coreml,nnapi")


def test_shape_arithmetic_on_the_cpu_is_no_finding():
    graph = """g (float[n, 4] x) => (y) <int64[2] two = {2, 1}, int64[2] half = {1, 2}> {
      shape = Shape (x)  more = Mul (shape, two)  target = Div (more, half)  y = Reshape (x, target) }"""
    assert found(HEADER + graph, "webgpu") == []
    assert len(found(HEADER + "g (int64[n] x) => (y) { y = Mul (x, x) }", "webgpu")) == 1


@pytest.mark.parametrize(("mark", "end", "space"), [("", "\n", " "), ("\ufeff", "\r\n", " "), ("", "\r", "\xa0")])
def test_a_users_table_has_conditions_in_the_language_of_rules(tmp_path, mark, end, space):
    chip = written(tmp_path, mark + CHIP.replace("\n", end).replace(" ", space))
    # A limit on an attribute or an input that the node leaves out does not concern it.
    assert found(conv(), chip) == []
    ((_, severity, code, message),) = found(conv("<dilations = [1, 2]>"), chip)
    assert (severity, code) == ("error", "target-limit")
    assert message == "chip refuses this Conv, since it needs `dilations == 1`, and here dilations is [1, 2]"
    assert "needs `constant(B)`" in found(conv(bias=", b"), chip)[0][3]
    half = HEADER.replace("21", "22") + "g (float16[2] x) => (y) { a = Sigmoid (x)  y = Tanh (a) }"
    assert sorted(each[1:3] for each in found(half, chip)) == [
        ("error", "target-operator"),
        ("error", "target-version"),
        ("warning", "target-kernel"),
    ]


def test_a_list_of_operators_is_a_table(tmp_path):
    assert [each[0] for each in found(CLIPS, written(tmp_path, "MatMul\nRelu\n"))] == [4, 6]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("Relu\nConvv", ":2: there is no operator 'Convv'; did you mean 'Conv'?"),
        ("Conv where grop == 1", ":1: 'grop'"),
        ("opsets: 17\nRelu", "'opsets' is as in 11 to 17"),
        ("# nothing", "names no operator"),
    ],
)
def test_a_fault_in_a_table_has_its_line(tmp_path, table, words):
    assert words in run("check", "-", "--target", written(tmp_path, table), stdin=CLIPS, code=2).stderr


def test_the_summary_counts_partitions_and_the_bytes_that_cross(tmp_path):
    chip = written(tmp_path, "otherwise: cpu\nClip")
    flags = ("--json", "--dim", "n=3", "--target", "webgpu", "--target", chip)
    webgpu, own = json.loads(run("summary", "-", *flags, stdin=CLIPS).stdout)["targets"]
    figures = ("on_cpu", "partitions", "macs_share", "crossing_bytes")
    assert [webgpu[key] for key in figures] == [2, 2, 1, 3 * 48]
    assert [own[key] for key in figures] == [2, 2, 0, 3 * 48]


def test_a_project_names_targets_and_its_own_table(tmp_path):
    written(tmp_path, "Clip")
    (tmp_path / "onnx-lsp.json").write_text('{"target": ["webgpu", "chip.onnxtarget"]}')
    (tmp_path / "m.onnxtxt").write_text(CLIPS)
    printed = run("check", tmp_path, code=1).stderr
    assert "chip has no MatMul" in printed and "webgpu leaves this Clip" in printed


def test_the_editor_marks_tints_and_repairs(fresh):
    fresh.initialize(initializationOptions={"target": ["webgpu"]})
    document = fresh.open(CLIPS)
    (fault,) = fresh.wait_for(lambda message: message.get("params", {}).get("diagnostics"))["params"]["diagnostics"]
    assert fresh.request("onnx/graph", document.params())["tint"] == "webgpu"
    fixes = document.request("codeAction", range=fault["range"], context={"diagnostics": [], "only": ["quickfix"]})
    assert [each["title"] for each in fixes] == [
        "Repair the Clip nodes for webgpu",
        "Repair the whole model for webgpu",
    ]
    fresh.request("workspace/executeCommand", fixes[0])
    edit = fresh.wait_for(lambda message: message.get("method") == "workspace/applyEdit")["params"]["edit"]
    document.apply(edit["changes"][document.uri])
    assert found(document.text, "webgpu") == []


def test_two_models_are_timed_in_turn():
    times = ran(POINTCLOUD, "--against", POINTCLOUD, "--profile", "--threads", 1)["times"]
    assert times["runs"] >= 8
    assert all(0 < each["low"] <= each["median"] <= each["high"] for each in (times["own"], times["other"]))
