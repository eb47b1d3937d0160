import html
import re
import subprocess

import onnx
import pytest
from support.models import CORPUS, POINTCLOUD, name_of
from support.networks import unnamed_resnet
from support.tool import HEADER, ROOT, run, tool

LLAMA = ROOT / "tests/corpus/llama_script.onnx"


def rendered(*arguments, **options):
    """The texts that Graphviz draws, and the number of edges."""
    dot = run("graph", *arguments, "--format", "dot", **options).stdout
    svg = subprocess.run([tool("dot"), "-Tsvg"], input=dot, capture_output=True, check=True).stdout.decode()
    return [html.unescape(text) for text in re.findall(r"<text[^>]*>([^<]*)", svg)], svg.count('class="edge"')


def picture(document, place=None, **params):
    return document.client.request("onnx/graph", document.params(place, **params))


def titles(found, kind="node"):
    return [box["title"] for box in found["boxes"] if box["kind"] == kind]


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_graphviz_renders_every_model(path):
    texts, edges = rendered(path)
    assert edges > 2 and any(text.strip().startswith("[") for text in texts)


def test_hostile_names_stay_text():
    texts, edges = rendered(
        "-",
        stdin=HEADER + r'g (float[1] "\"]; x -> y") => ("<img onerror=1>&lt;\\N") {'
        r' "<img onerror=1>&lt;\\N" = Neg ("\"]; x -> y") }',
    )
    assert edges == 2 and '"]; x -> y' in texts and r"<img onerror=1>&lt;\N" in texts


def test_the_command_unfolds_what_it_is_asked_to():
    assert "Softmax" not in rendered(LLAMA)[0]
    inside = rendered(LLAMA, "--open", "model/model/layers.0/self_attn")[0]
    assert {"rms_norm", "rotary", "attention"} <= set(inside) and "Softmax" not in inside
    assert "Softmax" in rendered(LLAMA, "--open", "model/model/layers.0/self_attn/attention_1")[0]
    assert "no module" in run("graph", LLAMA, "--open", "nothing", code=2).stderr


def test_shape_arithmetic_is_hidden_until_asked_for(client):
    view = client.view(POINTCLOUD)
    found = picture(view)
    assert "Tile" in titles(found) and not {"Expand", "ConstantOfShape", "Constant", "Shape"} & set(titles(found))
    tile = next(at for at, box in enumerate(found["boxes"]) if box["title"] == "Tile")
    assert [edge["label"] for edge in found["edges"] if edge["from"] == tile] == ["[batch, 8, 8*(num_points // 9)]"]
    assert sum(edge["to"] == tile for edge in found["edges"]) == 1
    assert picture(view, "::Expa|nd")["selected"] == tile
    assert {"Expand", "ConstantOfShape", "Constant", "Shape"} <= set(titles(picture(view, details=True)))


def test_modules_fold_and_a_search_opens_them(client):
    view = client.view(LLAMA)
    closed = picture(view, "::Soft|max")
    holder = closed["boxes"][closed["selected"]]
    assert (holder["kind"], holder["title"]) == ("module", "self_attn") and len(closed["boxes"]) < 60
    opened = picture(view, "::Soft|max", open={holder["fold"]: True, holder["fold"] + "/attention_1": True})
    assert opened["boxes"][opened["selected"]]["title"] == "Softmax"
    found = picture(view, search="softmax", match=-1)
    assert found["matches"] == 2 and "layers.1" in found["boxes"][found["selected"]]["id"]


def test_a_search_finds_a_module_that_only_metadata_names(client):
    view = client.view(ROOT / "tests/corpus/llama_dynamo.onnx")
    found = picture(view, search="q_proj")
    assert found["matches"] == 2 and found["boxes"][found["selected"]]["title"] == "MatMul"
    symbols = client.request("workspace/symbol", {"query": "layers.1.self_attn.q_proj"})
    assert symbols and all("layers.1.self_attn.q_proj" in each["name"] for each in symbols)


def test_functions_and_subgraphs_open(client):
    document = client.open((ROOT / "examples/control_flow.onnxtxt").read_text())
    closed = picture(document)
    assert titles(closed) == ["Scale", "If", "Loop"]
    opened = picture(document, "= Cl|ip", open={box["fold"]: True for box in closed["boxes"] if box["fold"]})
    assert titles(opened, "frame") == ["local.Scale", "then_branch", "else_branch", "body"]
    assert opened["boxes"][opened["selected"]]["title"] == "Clip"


def test_an_error_marks_its_node_and_the_module_that_hides_it(client):
    document = client.open(HEADER + 'g (float[1] x) => (y) {\n["/m/a"] a = Neg (x)\n["/m/b"] y = Neg (z)\n}')
    for is_open, marked in ((True, "Neg"), (False, "m")):
        assert [box["title"] for box in picture(document, open={"m": is_open})["boxes"] if box["error"]] == [marked]


def test_a_model_with_no_modules_is_folded_by_its_structure(client, tmp_path):
    onnx.save(unnamed_resnet(), tmp_path / "model.onnx")
    view = client.view(tmp_path / "model.onnx")
    whole = picture(view)
    assert whole["leftOut"] == 0 and titles(whole, "frame") == [f"stage_{at}" for at in (1, 2, 3, 4)]
    assert titles(whole, "module")[:4] == ["block_1", "repeat_1", "block_2", "repeat_2"] and len(whole["edges"]) == 9
    opened = picture(view, open={"stage_2": True, "repeat_2": True, "residual_19": True})
    assert titles(opened) == ["Conv", "BatchNormalization", "Relu", "Conv", "BatchNormalization", "Add", "Relu"]
    assert "Add" in rendered(tmp_path / "model.onnx", "--open", "residual_19")[0]


@pytest.mark.parametrize(
    "nodes",
    [
        lambda at: f"v{at + 1} = Neg (v{at})",
        lambda at: f"v{at + 1} = Add (v{at}, v{at // 2})",
        lambda at: f"v{at + 1} = Neg (v0)" if at < 1999 else f"v2000 = Sum ({', '.join(f'v{n}' for n in range(2000))})",
    ],
    ids=["chain", "tangle", "fan"],
)
def test_any_graph_has_a_whole_picture(client, nodes):
    text = "\n".join(map(nodes, range(2000)))
    found = picture(client.open(HEADER + f"g (float[1] v0) => (v2000) {{\n{text}}}"))
    counts = [int(box["lines"][-1].split()[0]) for box in found["boxes"] if box["kind"] == "module"]
    assert found["leftOut"] == 0 and len(found["boxes"]) < 64 and sum(counts) + len(titles(found)) == 2000


def test_too_many_open_boxes_are_drawn_near_the_cursor(client):
    nodes = "".join(f"v{at + 1} = Neg (v{at})\n" for at in range(2000))
    document = client.open(HEADER + f"g (float[1] v0) => (v2000) {{\n{nodes}}}")
    everything = {f"{kind}_{at}": True for kind in ("part", "block", "repeat") for at in range(200)}

    def near(place, **params):
        return picture(document, place, open=everything, **params)

    found = near("v900 = N|eg")
    assert found["leftOut"] > 1900 and found["centre"] == "node v900"
    assert [box["id"] for box in found["boxes"] if box["beyond"]] == ["node v875", "node v924"]
    assert near("v905 = N|eg", centre=found["centre"])["centre"] == "node v900"
    assert near("v1500 = N|eg", centre=found["centre"])["centre"] == "node v1500"


def test_details_keep_the_place_and_a_box_names_its_module(client):
    view = client.view(LLAMA)
    folds = {"model/model/layers.0/self_attn": True, "model/model/layers.0/self_attn/attention_1": True}
    (softmax,) = (box for box in picture(view, open=folds)["boxes"] if box["title"] == "Softmax")
    assert ["q_proj", "B [32, 32]"] in [box["lines"] for box in picture(view, open=folds)["boxes"]]
    detailed = picture(view, open=folds, details=True, centre=softmax["id"])
    assert {"Softmax", "Constant"} <= set(titles(detailed))
    assert all(box["isDetail"] for box in detailed["boxes"] if box["title"] == "Constant")


def test_a_search_finds_inputs_and_weights(client):
    view = client.view(LLAMA)
    for query, box in (
        ("attention_mask", "input attention_mask"),
        ("embed_tokens.weight", "node /model/model/embed_tokens/Gather_output_0"),
        ("layers.1.input_layernorm.weight", "node /model/model/layers.1/input_layernorm/Mul_1_output_0"),
    ):
        found = picture(view, search=query)
        assert (found["matches"], found["boxes"][found["selected"]]["id"]) == (1, box)


CALLED_TWICE = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
g (float[n, 4] a, float[n, 9] b) => (p, q) {
  p = local.Scale <by = 2.0> (a)
  q = local.Scale <by = 7.0> (b)
}
<domain: "local", opset_import: ["" : 21]>
Scale <by> (x) => (y) {
  factor = Constant <value_float: float = @by> ()
  y = Mul (x, factor)
}"""


def edges(found):
    return [(found["boxes"][each["from"]]["id"], found["boxes"][each["to"]]["id"]) for each in found["edges"]]


def test_each_call_has_its_own_shapes_and_selection(client):
    document = client.open(CALLED_TWICE)
    found = picture(document, "|Mul", open={"node q": True})
    selected = found["boxes"][found["selected"]]
    assert selected["id"].startswith("node q/") and selected["lines"] == ["B = 7.0"]
    assert [each["label"] for each in found["edges"] if found["selected"] in (each["from"], each["to"])] == [
        "[n, 9]"
    ] * 2
    for call in "pq":
        chosen = f"node {call}/local.Scale/node y"
        found = picture(document, "|Mul", open={"node p": True, "node q": True}, chosen=chosen)
        assert found["boxes"][found["selected"]]["id"] == chosen


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("g (float[2] x) => (float[3] y) { y = Neg (x) }", "output y"),
        ("g (float[n] x) => (float[1] y) { y = Neg (x) }", "output y"),
        ("g (float[2] x) => (y) <int64[2] a> { a = Neg (x) y = Abs (a) }", "node a"),
        ("g (float[2] x) => (y) {\n a = Neg (x\n y = Abs (x)\n}", None),
        ("g (float[2] x) => (y) {\n a = Neg (x x)\n y = Abs (a)\n}", "node a"),
    ],
)
def test_every_error_is_marked_or_told(client, text, marked):
    found = picture(client.open(HEADER + text))
    boxes = [box["id"] for box in found["boxes"] if box["error"]]
    assert boxes == [marked] if marked else boxes or found["error"]


def test_a_loop_s_inputs_lead_to_those_of_its_body(client):
    body = "body (int64 i, bool go, float[2] v) => (on, w) { on = Identity (go) w = Neg (v) }"
    document = client.open(f"{HEADER}g (int64 n, bool c, float[2] x) => (y) {{ y = Loop (n, c, x) <body = {body}> }}")
    drawn = edges(picture(document, open={"node y": True}))
    assert {(f"input {outer}", f"node y/body/input {inner}") for outer, inner in zip("ncx", ["i", "go", "v"])} <= set(
        drawn
    )


@pytest.mark.parametrize(("inner", "names"), [("a", ["d1", "d2"]), ("d1", ["d2", "d3"])])
def test_long_symbols_have_the_compact_view_s_names_here_and_in_hints(client, inner, names):
    text = HEADER + (
        'g (float["p2o.DynamicDimension.0", n, "p2o.DynamicDimension.1"] x) => (y) {'
        f" {inner} = Concat <axis = 2> (x, x) y = Relu ({inner}) }}"
    )
    definitions = [f"{name} = p2o.DynamicDimension.{at}" for at, name in enumerate(names)]
    assert (
        re.findall("(?m)^size (.*)", run("convert", "-", "--to", "compact", stdin=text).stdout.decode()) == definitions
    )
    document = client.open(text)
    found, shape = picture(document), "[{}, n, 2*{}]".format(*names)
    assert found["boxes"][0]["lines"] == ["FLOAT", *definitions] and found["edges"][-1]["label"] == shape
    hint = document.request("inlayHint", range=document.range(0, len(text)))[0]
    assert (hint["label"], hint["tooltip"]) == (f": FLOAT {shape}", ", ".join(definitions))
