"""`rewrite` changes what a model's callers see, and an editor offers each change."""

import numpy as np
import onnx
import pytest
from support.rewriting import as_model, attempt, expect_equal, operators
from support.runtime import compute
from support.tool import ROOT, inspect, run

MODEL = """<ir_version: 10, opset_import: ["" : 21], doc_string: "mine", metadata_props: ["a" : "1", "b" : "2"]>
g (float[n, 3, h, 8] x, int64[n] ids) => (float[n, 3, h, 8] y, int64["2*n"] twice) {
  inner = Neg (x)  # stays
  y = Exp (inner)
  twice = Concat <axis = 0> (ids, ids)
}"""
X, IDS = np.random.default_rng(0).integers(0, 4, (2, 3, 5, 8)).astype(np.float32), np.array([4, 5])
Y, TWICE = np.exp(-X), np.array([4, 5, 4, 5])


def edited(folder, *flags):
    model, report = attempt(MODEL, folder, *flags, verifies=True)
    assert report["verified"], report
    onnx.checker.check_model(model, full_check=True)
    return model


def test_inputs_outputs_and_dimensions_are_renamed_at_once(tmp_path):
    model = edited(tmp_path, "--rename", "x=y", "--rename", "y=x", "--rename", "twice=inner", "--rename", "n=batch")
    expect_equal(compute(model, {"y": X, "ids": IDS}), {"x": Y, "inner": TWICE})
    assert model.graph.output[1].type.tensor_type.shape.dim[0].dim_param == "2*batch"


def test_other_flags_may_use_the_old_names(tmp_path):
    edited(tmp_path, "--rename", "x=image", "--rename", "h=rows", "--shape", "x=1,3,?,8", "--dim", "h=4", "--simplify")
    assert inspect(tmp_path / "out.onnx")["image"]["shape"] == [1, 3, 4, 8]


def test_outputs_are_chosen_ordered_and_exposed(tmp_path):
    inputs = {"x": X, "ids": IDS}
    expect_equal(compute(edited(tmp_path, "--outputs", "twice", "y"), inputs), {"twice": TWICE, "y": Y})
    expect_equal(compute(edited(tmp_path, "--expose", "inner"), inputs), {"y": Y, "twice": TWICE, "inner": -X})
    assert operators(edited(tmp_path, "--outputs", "inner,twice", "--simplify")) == ["Neg", "Concat"]
    printed = run("rewrite", "-o", tmp_path / "less.onnx", "--outputs", "y", tmp_path / "in.onnx").stderr
    assert "no output needs the input 'ids'" in printed


def test_an_input_gets_another_dtype_and_layout(tmp_path):
    flags = ("--dtype", "x=uint8", "--layout", "x=nhwc", "--dtype", "ids=INT32", "--rename", "x=image")
    inputs = {"image": X.transpose(0, 2, 3, 1).astype(np.uint8), "ids": IDS.astype(np.int32)}
    expect_equal(compute(edited(tmp_path, *flags), inputs), {"y": Y, "twice": TWICE})
    swapped = edited(tmp_path, "--layout", "x=NCHW:CWNH")
    expect_equal(compute(swapped, {"x": X.transpose(1, 3, 0, 2), "ids": IDS}), {"y": Y, "twice": TWICE})


def test_metadata_is_set_removed_and_stripped(tmp_path):
    model = edited(tmp_path, "--metadata", "a=", "--metadata", "b=x=y", "--metadata", "c=3")
    assert {each.key: each.value for each in model.metadata_props} == {"b": "x=y", "c": "3"}
    model = edited(tmp_path, "--strip-metadata", "--metadata", "c=3")
    assert ([each.key for each in model.metadata_props], model.doc_string) == (["c"], "")


def test_stripped_metadata_does_not_come_back_from_a_base(tmp_path):
    export = ROOT / "tests/corpus/lstm_dynamo.onnx"
    run("rewrite", export, "-o", tmp_path / "out.onnxtxt", "--strip-metadata")
    run("convert", tmp_path / "out.onnxtxt", "-o", tmp_path / "out.onnx")
    assert b"pkg.torch" in export.read_bytes() and b"pkg.torch" not in (tmp_path / "out.onnx").read_bytes()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--rename x=ids", "that name is taken"),
        ("--rename n=h", "that name is taken"),
        ("--rename idz=a", "did you mean 'ids'?"),
        ("--rename x=", "no new name"),
        ("--outputs iner", "did you mean 'inner'?"),
        ("--dtype x=byte", "no dtype 'byte'"),
        ("--layout x=NCHW", "seems to be NCHW already"),
        ("--layout ids=NHWC", "has 4 axes"),
        ("--layout x=HW:WC", "a layout is as in"),
        ("--layout x=NHWC --shape x=1,3,4,8", "may be meant in either layout"),
        ("--metadata key", "KEY=VALUE"),
    ],
)
def test_an_edit_that_makes_no_sense_writes_nothing(tmp_path, flags, words):
    assert words in run("rewrite", "-", "-o", tmp_path / "out.onnx", *flags.split(), stdin=MODEL, code=2).stderr
    assert not (tmp_path / "out.onnx").exists()


def offers(document, place):
    cursor = document.cursor(place)
    context = {"diagnostics": [], "only": ["refactor.interface"]}
    return {
        each["title"]: each
        for each in document.request("codeAction", range=document.range(cursor, cursor), context=context)
    }


@pytest.mark.parametrize(
    ("place", "title", "flags"),
    [
        ("8] |x", "Take 'x' as NHWC", "--layout x=NHWC"),
        ("|ids)", "Take 'ids' as INT32", "--dtype ids=int32"),
        ("in|ner =", "Make 'inner' an output too", "--expose inner"),
        ("8] |y", "Drop the output 'y'", "--outputs twice"),
        ("|twice)", "Make 'twice' the first output", "--outputs twice y"),
        ("ir_|version", "Strip the metadata and the doc strings", "--strip-metadata"),
    ],
)
def test_a_code_action_makes_the_edit_that_its_flag_does(client, tmp_path, place, title, flags):
    document = client.open(MODEL)
    client.request("workspace/executeCommand", offers(document, place)[title])
    edit = client.wait_for(lambda message: message.get("method") == "workspace/applyEdit")["params"]["edit"]
    document.apply(edit["changes"][document.uri])
    edited(tmp_path, *flags.split())
    run("diff", "-", tmp_path / "out.onnx", stdin=document.text)
    assert "# stays" in document.text


@pytest.mark.parametrize(
    "edits",
    [{"rename": ["x=image", "y=z", "n=batch"]}, {"outputs": ["inner", "twice", "y"]}, {"metadata": ["a=", "c=3"]}],
)
def test_the_edits_of_a_text_keep_the_order_of_its_interface(client, tmp_path, edits):
    document = client.open(MODEL)
    client.request("onnx/rewrite", document.params(uri=(tmp_path / "out.onnx").as_uri(), **edits))
    document.apply(client.request("onnx/rewrite", document.params(**edits))["edits"])
    run("diff", "-", tmp_path / "out.onnx", stdin=document.text)
    assert [each.name for each in as_model(document.text).graph.input][1] == "ids"


def test_a_view_has_the_actions_and_a_client_with_commands_is_asked_for_names(fresh, tmp_path):
    onnx.save(as_model(MODEL), tmp_path / "model.onnx")
    view = fresh.initialize(initializationOptions={"commands": True}).view(tmp_path / "model.onnx")
    assert {title: each["command"] for title, each in offers(view, '%"|x"').items()} == {
        "Take 'x' as NHWC": "onnx.rewrite",
        "Take 'x' as UINT8": "onnx.rewrite",
        "Change the dtype or the layout of 'x'…": "onnx.convertInput",
        "Rename 'x' or one of its dimensions…": "onnx.renameInterface",
    }
    assert "Set an entry of the metadata…" in offers(view, "ir_|version")
    assert "is taken" in fresh.request("onnx/checkRewrite", view.params(rename=["x=ids"]))
