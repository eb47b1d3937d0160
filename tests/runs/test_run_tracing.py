"""What an editor shows around a run: the list of inputs, the report, the marks in the graph, and staleness."""

import re

import numpy as np
import onnx
import pytest
from support.client import Client
from support.models import POINTCLOUD
from support.networks import unnamed_resnet
from support.tool import ROOT, ran, run, with_header

NORM = (ROOT / "examples/norm.onnxtxt").read_text()
TWO = with_header("g (float16[n, 2] x, int64[n] k, float[m] w) => (y, z) { y = Neg (x) z = Neg (k) }")
INT8, BERT = (ROOT / f"tests/corpus/bert_{kind}.onnx" for kind in ("int8", "script"))


def ask(document, method, **params):
    return document.client.request(method, document.params(**params))


def command(document, **options):
    return {"command": "onnx.run", "arguments": [document.params(**options)]}


def execute(document, **options):
    return document.client.request("workspace/executeCommand", command(document, **options))


def unescaped(markdown):
    return re.sub(r"\\(.)", r"\1", markdown)


def linked_lines(document):
    """The line that each link of the report leads to, from the link's column on, by the link's text."""
    links = re.findall(r"\[((?:\\.|[^]\\])*)\]\(<([^>]*)#L(\d+),(\d+)>\)", ask(document, "onnx/runReport")["markdown"])
    assert {uri for _, uri, _, _ in links} <= {document.uri}
    lines = document.text.splitlines()
    return {unescaped(text): lines[int(line) - 1][int(column) - 1 :] for text, _, line, column in links}


def marks(document, **params):
    boxes = ask(document, "onnx/graph", **params)["boxes"]
    return {box["title"]: [each["kind"] for each in box["findings"]] for box in boxes if box["findings"]}


def test_each_input_is_listed_with_its_source(client, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((3, 2), np.float32))
    document = client.open(TWO, (tmp_path / "m.onnxtxt").as_uri())
    given = {"inputs": [f"x={tmp_path}/x.npy", "k=7"], "shapes": ["w=5"]}
    listing = ask(document, "onnx/inputs", **given)
    assert [list(map(each.get, ("name", "type", "source", "description"))) for each in listing["inputs"]] == [
        ["x", "FLOAT16 [n, 2]", "file", "FLOAT16 [3, 2], the file x.npy, converted from FLOAT"],
        ["k", "INT64 [n]", "literal", "INT64 [3], the literal 7"],
        ["w", "FLOAT [m]", "madeUp", "FLOAT [5], made up"],
    ]
    result = execute(document, **given)
    assert result["given"] == [
        {"name": "x", "file": f"{tmp_path}/x.npy", "dtype": "FLOAT"},
        {"name": "k", "literal": "7", "dtype": "INT64"},
    ]
    report = unescaped(result["markdown"])
    assert "| x | the file x.npy, converted from FLOAT | FLOAT16 [3, 2] |" in report and "| w | made up: " in report
    assert "was given as FLOAT [3, 2], and was rounded to FLOAT16" in report


@pytest.mark.parametrize(
    ("given", "words"),
    [("x=[1, 2", "bracket"), ("x=[1, 2]", "must be FLOAT16 [n, 2]"), ("x={}/all.npz", "the file of all inputs")],
)
def test_a_refusal_comes_with_the_list_and_names_no_flag(client, tmp_path, given, words):
    np.savez(tmp_path / "all.npz", x=np.ones((3, 2)))
    listing = ask(client.open(TWO), "onnx/inputs", inputs=[given.format(tmp_path)])
    assert words in listing["refusal"] and "--" not in listing["refusal"] and len(listing["inputs"]) == 3


def test_a_terminal_is_told_the_flag(tmp_path):
    np.savez(path := tmp_path / "all.npz", x=np.ones((3, 2)))
    assert "all inputs (--inputs)" in run("run", "-", "--input", f"x={path}", stdin=TWO, code=2).stderr


def test_bound_dimensions_size_only_what_is_made_up():
    client = Client().initialize(initializationOptions={"dimensions": {"n": 8, "m": 6}})
    document = client.open(
        with_header("g (float[n, 2] x, float[m] w) => (y) <float[2, 1] a = {1, 2}> { y = MatMul (x, a) }")
    )
    given = ["x=[[1, 2], [3, 4], [5, 6]]"]
    listed = [each["description"].split("],")[0] for each in ask(document, "onnx/inputs", inputs=given)["inputs"]]
    result = execute(document, inputs=given, profile=True)
    client.stop()
    assert listed == ["FLOAT [3, 2", "FLOAT [6"] and result["sizes"] == {"n": 3, "m": 6}
    assert result["notes"] == ["the dimension 'n' is 3, as 'x' has it, and not 8 as it is bound"]
    assert [each["macs"] for each in result["profile"]["operators"]] == [6]


def test_a_bound_dimension_settles_what_a_given_formula_leaves_open():
    text = 'g (float[a] p, float[b] q, float["a + b"] x) => (y) { c = Concat <axis = 0> (p, q) y = Add (c, x) }'
    assert ran(text, "--input", "x=[1, 2, 3, 4, 5]", "--dim", "b=2")["sizes"] == {"a": 3, "b": 2}


def test_a_comparison_is_reported_repeated_and_tinted_by_added_error(client):
    view = client.view(INT8)
    assert ask(view, "onnx/runReport") is None
    first = execute(view, against=BERT.as_uri(), seed=3)
    assert first["message"].startswith("The outputs differ") and "'bert_script.onnx'" in first["message"]
    assert first["markdown"].startswith("# The outputs differ\n\nA run of `bert_int8.onnx` against `bert_script.onnx`")
    assert ask(view, "onnx/runReport") == {"markdown": first["markdown"], "isStale": False}
    links = linked_lines(view)
    assert len(links) >= 5 and all(re.search(r"\((\w+)\)$", text)[1] in line[:20] for text, line in links.items())

    (again,) = view.request("codeLens")[0]["command"]["arguments"]
    assert execute(view, **again)["added_errors"] == first["added_errors"]
    worst = first["added_errors"][0]
    picture = ask(view, "onnx/graph", search=worst["name"])
    assert picture["tint"] == "added" and picture["boxes"][picture["selected"]]["heat"] == 1
    picture = ask(view, "onnx/graph", search="MatMulInteger")
    assert {box["lines"][-1] for box in picture["boxes"] if box["title"] == "MatMulInteger"} == {"not compared"}
    assert execute(view)["added_errors"] == []
    view.close()


def test_a_report_s_links_follow_an_edit(client):
    document = client.open(NORM)
    execute(document, inputs=["x=[[1, 2, 300, 400]]"])
    start = document.cursor("|square =")
    document.edit((start, start, "extra = Neg (x)\n"))
    report = ask(document, "onnx/runReport")
    assert report["isStale"] and "stale:** the model has changed" in report["markdown"]
    assert linked_lines(document)["node 0 (Mul)"].startswith("Mul")


def test_a_model_s_names_stay_text_in_a_report(client):
    name = "](<command:x>) <img src=x> | *"
    document = client.open(with_header(f'g (float[1] "{name}") => (y) {{ a = Neg ("{name}") ["{name}"] y = Log (a) }}'))
    markdown = execute(document)["markdown"]
    assert unescaped(markdown).count(name) == 2
    assert not re.search(r"command|<img", re.sub(r"\\.\w*", "", markdown))


@pytest.mark.parametrize("changed", ["own.data", "other.data", "other.onnx", "x.npy"])
def test_results_go_stale_when_a_file_of_the_run_changes(client, tmp_path, changed):
    for name in ("own", "other"):
        model = onnx.parser.parse_model(with_header("g (float[2] x) => (float[2] y) { a = Add (x, w) y = Log (a) }"))
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([-5, 1]), "w"))
        onnx.save(
            model, tmp_path / f"{name}.onnx", save_as_external_data=True, size_threshold=0, location=f"{name}.data"
        )
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    view = client.view(tmp_path / "own.onnx")
    execute(view, inputs=[f"x={tmp_path}/x.npy"], against=(tmp_path / "other.onnx").as_uri())
    assert not ask(view, "onnx/runReport")["isStale"]
    with (tmp_path / changed).open("ab") as file:
        file.write(bytes(4))
    client.wait_for(
        lambda each: (
            each.get("method") == "textDocument/publishDiagnostics"
            and each["params"]["uri"] == view.uri
            and any(found["message"].startswith("stale") for found in each["params"]["diagnostics"])
        )
    )
    assert "a file that the run read has changed" in ask(view, "onnx/runReport")["markdown"]
    view.close()


def test_the_graph_marks_the_first_nan_and_a_failing_node_that_it_would_hide(client):
    document = client.open(
        with_header("""g (float[n] x) => (y) <int64[1] k = {2}> {
          a = Neg (x) b = Sqrt (a) t = Tile (b, k) i = NonZero (t) s = Shape (i) c = Constant <value_ints = [1]> ()
          at = Gather (s, c) size = Gather (s, at) y = Expand (b, size) }""")
    )
    assert "Gather" not in [box["title"] for box in ask(document, "onnx/graph")["boxes"]]
    execute(document)
    assert marks(document) == marks(document, tint="none") == {"Sqrt": ["non-finite"], "Gather": ["run-failed"]}
    lines = [line for box in ask(document, "onnx/graph")["boxes"] for line in box["lines"]]
    assert "first NaN" in lines and "the run failed here" in lines


def test_a_closed_box_has_the_marks_of_what_it_holds(client):
    document = client.open(
        with_header("""g (float[2] x) => (y) <bool go = {1}> {
          y = If (go) <then_branch = t () => (float[2] p) { q = Neg (x) p = Log (q) },
                       else_branch = e () => (float[2] r) { r = Abs (x) }> }""")
    )
    execute(document)
    assert marks(document) == {"If": ["non-finite"]}
    assert marks(document, open={"node y": True}) == {"If": ["non-finite"], "Log": ["non-finite"]}


def test_the_limit_on_time_names_the_editor_s_setting():
    client = Client().initialize(initializationOptions={"runtime": {"timeLimit": 0.001}})
    document = client.open(
        with_header("""g (float x) => (y) <bool go = {1}> { y = Loop ("", go, x)
          <body = b (int64 i, bool c, float v) => (bool d, float w) { d = Identity (c) w = Neg (v) }> }""")
    )
    result = execute(document)
    client.stop()
    assert "onnx.runtime.timeLimit" in result["message"] and "--" not in result["message"]
    assert result["markdown"].startswith("# The run was stopped")


def test_a_profile_says_whether_it_is_noisy():
    profile = ran(POINTCLOUD, "--profile")["profile"]
    assert profile["noisy"] == (profile["noise"] > 0.25)
    page = run("run", POINTCLOUD, "--profile").stdout.decode()
    assert "the median of" in page and "Slowest modules" in page


def test_a_model_without_modules_is_profiled_by_its_blocks():
    model = unnamed_resnet()
    blocks = ran(model, "--profile")["profile"]["modules"]
    compact = run("convert", "-", "--to", "compact", stdin=model.SerializeToString()).stdout.decode()
    assert blocks and f"{blocks[0]['name']}:" in compact and sum(each["macs"] for each in blocks) > 0
    assert "Slowest blocks" in run("run", "-", "--profile", stdin=model.SerializeToString()).stdout.decode()
