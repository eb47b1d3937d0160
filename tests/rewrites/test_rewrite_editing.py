"""A rewrite in an editor: edits of a text, and the preview and the writing of a binary."""

import onnx
import pytest
from support.models import CORPUS, POINTCLOUD, name_of
from support.tool import ROOT, run

TEXT = """# The model.
<ir_version: 10, opset_import: ["" : 21]>
g (float[1, 2, 3] x) => (float[1, 6] y) <
  int64[2] to = {1, 6},  # the traced shape
  float    k  = {2.0}
> {
  # Nothing happens here.
  same = Identity (x)
  scaled   =   Mul (same, k)  # twice
  kept =  Neg( scaled )  # as typed
  y = Reshape (kept, to)
}
"""
ENDLESS = """<ir_version: 10, opset_import: ["" : 21]> g (float[2] x) => (y) <bool go = {1}> {
  y = Loop ("", go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] o) {
    d = Identity (c) o = Neg (v) }> }"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_edit_leaves_other_lines_and_comments_alone(client, end):
    document = client.open(TEXT.replace("\n", end))
    result = client.request("onnx/rewrite", document.params(simplify=True, shapes=["x=batch,2,3"], opset=13))
    document.apply(result["edits"])
    assert document.text == result["after"] and document.diagnostics() == []
    assert document.text.count("#") == TEXT.count("#") and document.text.count("\n") == document.text.count(end)
    for piece in (
        "float    k  = {2.0}",
        "kept =  Neg( scaled )  # as typed",
        "scaled = Mul (x, k)  # twice",
        "float[batch, 6] y",
        '["" : 13]',
    ):
        assert piece in document.text
    assert "Identity" not in document.text


@pytest.mark.parametrize("path", [*CORPUS[::3], ROOT / "examples/control_flow.onnxtxt"], ids=name_of)
@pytest.mark.parametrize("flags", [["simplify"], ["inlineFunctions", "float16", "writeShapes"]])
def test_the_edited_text_is_the_model_that_the_command_writes(client, tmp_path, path, flags):
    run("convert", path, "-o", text := tmp_path / "m.onnxtxt")
    document = client.open(text.read_text(), text.as_uri())
    (edited := tmp_path / "edited.onnxtxt").write_text(
        client.request("onnx/rewrite", document.params(verify=False, **dict.fromkeys(flags, True)))["after"]
    )
    words = ["--" + "".join("-" + each.lower() if each.isupper() else each for each in flag) for flag in flags]
    run("rewrite", text, "-o", tmp_path / "written.onnx", "--no-verify", *words)
    run("diff", edited, tmp_path / "written.onnx")
    document.close()


def test_one_action_on_a_size_frees_it(client):
    document = client.open(TEXT)
    at = document.cursor("[|1, 2, 3]")
    (action,) = document.request("codeAction", range=document.range(at, at), context={"diagnostics": []})
    assert action["title"] == "Free this size, as 'batch'"
    client.request("workspace/executeCommand", {key: action[key] for key in ("command", "arguments")})
    asked = client.wait_for(lambda message: message.get("method") == "workspace/applyEdit")
    document.apply(asked["params"]["edit"]["changes"][document.uri])
    assert "y: FLOAT [batch, 6]" in document.hover("|y = Reshape")


def test_an_applied_edit_names_its_version(fresh):
    fresh.initialize(capabilities={"workspace": {"workspaceEdit": {"documentChanges": True}}})
    document = fresh.open(TEXT)
    command = {"command": "onnx.rewrite", "arguments": [document.params(simplify=True)]}
    assert fresh.request("workspace/executeCommand", command)["verified"]
    asked = fresh.wait_for(lambda message: message.get("method") == "workspace/applyEdit")
    (change,) = asked["params"]["edit"]["documentChanges"]
    assert change["textDocument"] == {"uri": document.uri, "version": document.version} and change["edits"]


def test_a_long_rewrite_holds_up_no_save_and_can_be_cancelled(fresh, tmp_path):
    fresh.initialize()
    document = fresh.open(ENDLESS)
    rewriting = fresh.ask("onnx/rewrite", document.params(float16=True, workDoneToken="rewrite"))
    fresh.wait_for(lambda message: message.get("params", {}).get("value", {}).get("kind") == "report")
    fresh.request("onnx/save", document.params(uri=(saved := tmp_path / "m.onnx").as_uri()))
    assert saved.exists()
    fresh.notify("$/cancelRequest", {"id": rewriting})
    assert fresh.reply(rewriting)["error"]["code"] == -32800


def test_an_untrusted_model_is_rewritten_without_a_run(client):
    result = client.request("onnx/rewrite", client.open(ENDLESS).params(simplify=True, isTrusted=False))
    assert not result["verified"] and result["verdict"] == "Not verified: the workspace is not trusted.\n"


def test_a_text_is_mended_and_rewritten_in_one_edit(client):
    document = client.open(
        TEXT.replace("  y = Reshape (kept, to)\n", "").replace("> {\n", "> {\n  y = Reshape (kept, to)\n")
    )
    result = client.request("onnx/rewrite", document.params(simplify=True))
    document.apply(result["edits"])
    assert document.text == result["after"] and document.diagnostics() == [] and "Identity" not in document.text


def test_a_binary_is_previewed_and_then_written(client, tmp_path):
    view = client.view(POINTCLOUD)
    preview = client.request("onnx/rewrite", view.params(simplify=True))
    assert "edits" not in preview and "Expand" in preview["before"] and " = Expand" not in preview["after"]
    client.request("onnx/rewrite", view.params(simplify=True, uri=(out := tmp_path / "out.onnx").as_uri()))
    assert "Expand" not in {node.op_type for node in onnx.load(out).graph.node}
    assert "would not run" in client.error("onnx/rewrite", view.params(dimensions={"num_points": 2}))["message"]
    view.close()
