"""What an editor shows of a rewrite: its questions, its review and its refusal, and the actions of a view."""

import re

import numpy as np
import onnx
import pytest
from support.models import CORPUS, POINTCLOUD, name_of
from support.tool import HEADER, ROOT, run

COMMENTED = """<ir_version: 10, opset_import: [
  "" : 21,  # the default domain
  "ai.onnx.ml" : 3  # for the labels
]>
g (float[1, 2] x) => (float[1, 2] y) <
  float[2, 2] w = {
    0.1, 0.2,  # the first row
    -1.5, 300.0  # the second row
  }
> {
  same = Identity (  # does nothing
    x)
  y = MatMul (
    same,  # the data
    w  # the weight
  )
}
"""


def review(client, document, **options):
    return client.request("onnx/rewrite", document.params(review=True, verify=False, **options))["review"]


def lines_of(found, title, kind):
    (section,) = (each for each in found["sections"] if each["title"] == title)
    return ["".join(line["pieces"]) for run in section["runs"] for line in run["lines"] if line["kind"] == kind]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("options", [{"opset": 17}, {"simplify": True}, {"float16": True, "simplify": True}])
def test_an_edit_keeps_each_comment_beside_what_it_describes(client, options, end):
    document = client.open(COMMENTED.replace("\n", end))
    document.apply(client.request("onnx/rewrite", document.params(**options))["edits"])
    assert document.diagnostics() == [] and document.text.count("\n") == document.text.count(end)
    assert sorted(re.findall("#[^\r\n]*", document.text)) == sorted(re.findall("#.*", COMMENTED))
    for piece in (",  # the default", "0.1, 0.2,  # the first", "-1.5, 300.0  # the second", ",  # the data"):
        assert piece in document.text
    assert ("float16[2, 2] w" in document.text) == ("float16" in options)


def test_a_comment_that_names_the_ir_version_is_not_taken_for_it(client):
    header = '<\n  # ir_version 7 is old\n  ir_version: 7,\n  opset_import: ["" : 13]\n>\n'
    document = client.open(header + "g (float[2] x) => (float[2] y) { y = Relu (x) }")
    after = client.request("onnx/rewrite", document.params(opset=21, verify=False))["after"]
    assert "# ir_version 7 is old\n  ir_version: 10," in after


def test_every_float16_is_spelt_as_a_number_that_reads_back(client, tmp_path):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[~np.isnan(halves)]
    np.save(tmp_path / "w.npy", halves)
    zeros = ", ".join(["0"] * halves.size)
    document = client.open(HEADER + f"g () => (y) <float16[{halves.size}] w = {{{zeros}}}> {{ y = Identity (w) }}")
    edited = client.request("onnx/rewrite", document.params(weights=[f"w={tmp_path / 'w.npy'}"], verify=False))["after"]
    assert " 0.1," in edited and "65504.0" in edited and "15360," not in edited
    run("convert", "-", "-o", out := tmp_path / "m.onnx", stdin=edited)
    assert onnx.numpy_helper.to_array(onnx.load(out).graph.initializer[0]).tobytes() == halves.tobytes()


@pytest.mark.parametrize("path", CORPUS[::2], ids=name_of)
def test_a_review_has_no_weight_s_elements_and_folds_what_is_far_from_a_change(client, tmp_path, path):
    view = client.view(path)
    found = review(client, view, simplify=True, float16=True)
    view.close()
    assert found["changes"] and found["sections"]
    for section in found["sections"]:
        for each in section["runs"]:
            kinds = "".join(line["kind"][0] for line in each["lines"])
            assert set(kinds) == {"s"} if each["isFolded"] else "s" * 6 not in kinds
            for line in each["lines"]:
                text = "".join(line["pieces"])
                assert "location" not in text and all(data.count(",") < 8 for data in re.findall(r"\{.*?\}", text))


def test_a_review_counts_both_models_at_the_same_sizes(client):
    numbers = ", ".join(["0.5"] * 32)
    nodes = "same = Identity (x) y = MatMul (same, w)"
    document = client.open(HEADER + f"g (float[n, 4] x) => (float[n, 8] y) <float[4, 8] w = {{{numbers}}}> {{{nodes}}}")
    found = review(client, document, simplify=True, dimensions={"n": 5})
    rows = {each["name"]: (each["before"], each["after"], each["change"]) for each in found["measures"]}
    assert rows["Nodes, without Constant"] == ("2", "1", "-50%") and found["sizes"] == "n=5"
    assert rows["Multiply-accumulates"] == ("160", "160", "") and rows["Weights"] == ("128 bytes", "128 bytes", "")
    assert lines_of(found, "Nodes", "removed") == ["same = Identity (x)", "y = MatMul (same, w)"]
    assert found["sections"][1]["runs"][0]["lines"][-1]["pieces"] == ["y = MatMul (", "x", ", w)"]


def test_a_review_says_which_weight_has_other_values(client, tmp_path):
    view = client.view(POINTCLOUD)
    weight = max(onnx.load(POINTCLOUD).graph.initializer, key=lambda each: len(each.raw_data))
    np.save(tmp_path / "w.npy", np.zeros(weight.dims))
    found = review(client, view, weights=[f"{weight.name}={tmp_path / 'w.npy'}"])
    view.close()
    (line,) = lines_of(found, "Weights and constants", "added")
    assert weight.name in line and line.endswith("{… other values}") and not found["sections"][0]["isDetail"]


def test_a_refusal_has_the_place_of_its_node(client):
    document = client.open(HEADER + "g (float[1, 4] x) => (y) { a = Relu (x)\n y = ReduceMean (a) }")
    error = client.error("onnx/rewrite", document.params(shapes=["x=batch,4"]))
    start = error["data"]["range"]["start"]
    assert error["code"] == -32803 and error["data"]["cause"] == "refused"
    assert document.text.splitlines()[start["line"]][start["character"] :].startswith("ReduceMean")


def test_the_choices_are_what_the_model_has_and_each_answer_is_checked(client, tmp_path):
    text = "g (float[n, 2] x, int64 rate) => (y, z) <float[2] w = {1, 2}> { y = Mul (x, w) z = Neg (rate) }"
    document = client.open(HEADER + text)
    choices = client.request("onnx/rewriteChoices", document.params())
    assert [(each["name"], each["shape"]) for each in choices["inputs"]] == [("x", "n, 2"), ("rate", "")]
    assert choices["weights"] == [{"name": "w", "type": "FLOAT [2]"}]
    assert choices["oldestOpset"] < choices["opset"] <= choices["newestOpset"]
    np.save(tmp_path / "fits.npy", np.zeros(2))
    np.save(tmp_path / "long.npy", np.zeros(3))
    for options, fault in [
        ({"shapes": ["x=n, 2"]}, None),
        ({"shapes": ["x=1"]}, "cannot have the shape"),
        ({"shapes": ["x=1,2.5"]}, "a size is a number"),
        ({"set": ["rate=16000"]}, None),
        ({"set": ["rate=fast"]}, "cannot set 'rate'"),
        ({"weights": [f"w={tmp_path / 'fits.npy'}"]}, None),
        ({"weights": [f"w={tmp_path / 'long.npy'}"]}, "must be FLOAT [2]"),
    ]:
        found = client.request("onnx/checkRewrite", document.params(**options))
        assert found is None if fault is None else fault in found


def test_no_message_that_an_editor_can_get_names_a_flag():
    folders = ["src", "include", "server/lsp", "server/runner", "server/project", "server/requests"]
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.*")]
    assert len(sources) > 100
    for path in sources:
        for literal in re.findall(r'"(?:[^"\\\n]|\\.)*"', re.sub(r"(?m)^\s*//.*", "", path.read_text())):
            assert " " not in literal or not re.search(r'[ `"(]--[a-z]', literal), (path.name, literal)


FAULTY = """g (float[1, 4] x, float unused) => (float[1, 4] y) <float[200] w = {ONES}> {
  a = Relu (x)
  b = Sigmod (a)
  y = Neg (b)
}""".replace("ONES", ", ".join(["1"] * 200))


@pytest.mark.parametrize("is_compact", [False, True])
@pytest.mark.parametrize("word", ["Sigmod", "Relu", "unused"])
def test_a_view_offers_the_actions_of_its_text(client, tmp_path, word, is_compact):
    onnx.save(onnx.parser.parse_model(HEADER + FAULTY), path := tmp_path / "m.onnx")
    view = client.view(path, compact=is_compact)
    at = view.cursor("|" + word)
    offered = client.request("onnx/textActions", view.params(range=view.range(at, at)))
    opened = client.request("onnx/text", {"uri": path.as_uri()})
    text = client.open(opened["text"], opened["uri"])
    at = text.cursor("|" + word)
    own = text.request("codeAction", range=text.range(at, at), context={"diagnostics": []})
    titles = [each["title"] for each in own if "edit" in each]
    assert titles and [each["title"] for each in offered] == titles
    for each in offered:
        there = {"start": each["position"], "end": each["position"]}
        found = text.request("codeAction", range=there, context={"diagnostics": []})
        assert each["title"] in [action["title"] for action in found]
    view.close()
    text.close()
