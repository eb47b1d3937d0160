"""The compact view, in a terminal and in an editor."""

import re

import onnx
import onnx.parser
import pytest
from support.models import BACKEND, CORPUS, batches, name_of
from support.networks import decoder, layers, unnamed_resnet
from support.tool import HEADER, IS_SANITIZED, ROOT, run, with_header

LLAMA = ROOT / "tests/corpus/llama_script.onnx"


def compact(model):
    source = with_header(model) if isinstance(model, str) else None
    return run("convert", "-" if source else model, "--to", "compact", stdin=source).stdout.decode()


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def view_of(client, folder, text):
    run("convert", "-", "-o", folder / "model.onnx", stdin=with_header(text))
    return client.view(folder / "model.onnx", compact=True)


def defined_names(text):
    """The line of a layer, whose name is in lower case, gives the same values as the lines under it."""
    left_sides = re.findall(r"(?m)^ *(?!size |attribute |#)([^=(:\n]+) = (?![a-z_]+\()\S+\(", text)
    return [name for each in left_sides for name in each.split(", ") if name != "_"]


def test_shape_arithmetic_is_written_where_it_is_used():
    lines = lines_of(compact(LLAMA))
    assert "q_proj = MatMul(input_layernorm, q_proj.weight[32, 32]) f32[batch, seq, 32]" in lines
    assert "expand = Expand(and_1, [batch, 1, seq, seq]) bool[batch, 1, seq, seq]" in lines
    assert {"layers.0:", "self_attn:", "layers.1: as layers.0, on layers.0"} <= set(lines)
    assert not any(re.search(r"= (Constant|Shape|Identity)\(", each) for each in lines)


@pytest.mark.parametrize("name", ["llama_script", "llama_dynamo"])
def test_a_llama_layer_is_at_most_twenty_lines(name):
    lines = lines_of(compact(ROOT / f"tests/corpus/{name}.onnx"))
    first, second = (at for at, each in enumerate(lines) if re.match(r"layers\.\d:", each))
    calls = re.findall(r" = ([a-z_]+)\(", "\n".join(lines[first:second]))
    assert second - first <= 20 and calls == ["rms_norm", "rotary", "rotary", "attention", "rms_norm", "swiglu"]


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_each_name_that_a_layer_reads_is_in_sight(path):
    text = compact(path)
    for call in re.finditer(r" = [a-z_]+\((.*?)\)  ", text):
        for name in re.findall(r"(?:^|, |=)([a-z_][\w.]*)(?=,|$)", re.sub(r"\[.*?]", "[]", call[1])):
            assert re.search(rf"(?m)(?:^ *|, |input  |giving ){re.escape(name)}(?: |,|:|$)", text[: call.start()]), name


SILU = """g (float[n, 4] x) => (y%s) {
  gate = Sigmoid (x) other = Neg (x) active = Mul (x, gate) y = Add (active, other) }"""


def test_a_layer_is_one_line_that_opens_to_its_nodes(client, tmp_path):
    assert lines_of(compact(SILU % ""))[-3:-1] == ["other = Neg(x) f32[n, 4]", "silu = silu(x) f32[n, 4]"]
    view = view_of(client, tmp_path, SILU % "")
    (fold,) = (each for each in view.request("foldingRange") if each.get("kind") == "imports")
    assert [each.split("(")[0] for each in view.text.splitlines()[fold["startLine"] : fold["endLine"] + 1]] == [
        "silu = silu",
        "  gate = Sigmoid",
        "  silu = Mul",
    ]
    assert "sigmoid linear unit" in view.hover("= si|lu(") and "active: FLOAT [n, 4]" in view.hover("si|lu = silu")
    (place,) = view.request("definition", "Add(si|lu")
    assert view.line(place["range"]).startswith("silu = silu(x)")


def test_a_layer_does_not_hide_what_is_used_or_at_fault():
    assert "Sigmoid" in compact((SILU % "").replace("Add (active, other)", "Sum (active, other, gate)"))
    assert "gate = silu(x)" in compact(SILU % ", gate")
    faulty = with_header(SILU % "").replace("Sigmoid", "Sigmoid <alpha = 1>")
    assert b"Sigmoid" in run("convert", "-", "--to", "compact", stdin=faulty, code=None).stdout


def test_what_is_left_out_and_what_is_named():
    text = """g (float[n, 2, 8, 8] x, float[n, "a.long.name.for.a.size"] u) => (y, z)
      <float[4, 2, 3, 3] w = ..., int64[1] one = {1}, int64[1] end = {9223372036854775807}, float[3] idle = {1, 2, 3}> {
        c = Conv <dilations = [1, 1], group = 1, kernel_shape = [3, 3], pads = [0, 0, 0, 0], strides = [2, 2]> (x, w)
        s = Slice (c, one, end, one)
        y = Cast <to = 10> (s)
        top = Constant <value = float {6}> ()
        z = Clip (u, "", top)
        dead = Constant <value_int = 3> () }"""
    assert lines_of(compact(text))[2:] == [
        "input x f32[n, 2, 8, 8]",
        "size d1 = a.long.name.for.a.size",
        "input u f32[n, d1]",
        "weight idle f32[3]",
        "output y f16[n, 3, 3, 3]",
        "output z f32[n, d1]",
        "",
        "c = Conv(x, w[4, 2, 3, 3], strides=[2, 2]) f32[n, 4, 3, 3]",
        "s = Slice(c, starts=[1], ends=[i64.max], axes=[1]) f32[n, 3, 3, 3]",
        "y = Cast(s, to=f16) f16[n, 3, 3, 3]",
        "z = Clip(u, max=6.0) f32[n, d1]",
        "dead = Constant(value_int=3) i64[]",
    ]


@pytest.mark.optimised
def test_the_corpus_is_a_quarter_as_long_and_fits_the_window(client):
    display = sum(len(run("convert", path).stdout.decode()) for path in CORPUS)
    texts = [compact(path) for path in CORPUS]
    assert sum(map(len, texts)) <= display / 4
    for each in (texts, [client.view(path, compact=True).text for path in CORPUS]):
        lines = "".join(each).splitlines()
        assert sum(len(line) <= 120 for line in lines) >= 0.94 * len(lines)


@pytest.mark.parametrize("path", [*CORPUS, ROOT / "examples/control_flow.onnxtxt"], ids=name_of)
def test_every_node_is_reachable_and_every_name_is_unique(client, tmp_path, path):
    if path.suffix != ".onnx":
        run("convert", path, "-o", path := tmp_path / "model.onnx")
    view = client.view(path, compact=True)
    names = defined_names(view.text)
    assert len(names) == len(set(names)) > 0
    # The walk starts at the operator of each line, and goes upstream as the call hierarchy does.
    pending = [
        item
        for call in re.finditer(r" = (?=[\w.]+\()", view.text)
        for item in view.request("prepareCallHierarchy", call.end()) or []
    ]
    reached = set()
    while pending:
        item = pending.pop()
        if item["data"] not in reached:
            reached.add(item["data"])
            reached.add(item["name"])
            assert item["range"]["end"] != item["range"]["start"], item
            pending += [each["from"] for each in client.request("callHierarchy/incomingCalls", {"item": item})]
    assert [node.name for node in onnx.load(path).graph.node if reached.isdisjoint(node.output)] == []
    view.close()


@pytest.mark.parametrize("paths", batches(BACKEND[:: 2 if IS_SANITIZED else 12], 2))
def test_any_model_has_a_view(paths):
    for path in paths:
        assert defined_names(compact(path)), path


def test_a_run_of_repeats_is_one_line_in_a_terminal_and_folded_in_an_editor(client, tmp_path):
    assert "layers.1 to layers.31: as layers.0, on layers.0" in lines_of(compact(layers(32)))
    view = view_of(client, tmp_path, layers(4))
    lines = view.text.splitlines()
    folds = [each for each in view.request("foldingRange") if each.get("kind") == "imports"]
    assert [lines[each["startLine"]].split(":")[0] for each in folds] == ["layers.1", "layers.2", "layers.3"]
    assert all(each["endLine"] - each["startLine"] == 5 for each in folds)


@pytest.mark.parametrize(
    "change",
    [
        ("= Mul", "= Div"),
        ("{2.0}", "{3.0}"),
        ("axis = -1", "axis = 0"),
        ("(x2, s2)", "(p2, s2)"),
        ("near", "far"),
        ("(x2, s2)", "(s2, x2)"),
    ],
    ids=["operator", "constant", "attribute", "wiring", "mask", "order"],
)
def test_a_layer_that_differs_is_not_folded(change):
    assert headings_of(layers(5, {2: change})) == [
        "layers.0:",
        "layers.1: as layers.0, on layers.0",
        "layers.2:",
        "layers.3 to layers.4: as layers.0, on layers.2",
    ]


def headings_of(model):
    return [line for line in lines_of(compact(model)) if re.match(r"layers[^=]*:", line)]


def test_a_layer_with_another_input_for_its_mask_is_not_folded():
    text = layers(5, {2: ("near", "other")}).replace("float[n, 4] mask", "float[n, 4] near, float[n, 4] other")
    text = text.replace("near = Neg (mask)", "").replace("Abs (mask)", "Abs (x0)")
    assert "layers.2:" in headings_of(text)


def test_a_run_of_repeats_ends_at_a_layer_that_skips_the_one_before():
    text = layers(6, {3: ("(x3,", "(x0,")}).replace("=> (", "=> (float[n, 4] x3, ")
    assert "layers.3: as layers.0" in headings_of(text)


@pytest.mark.parametrize(("dtype", "count"), [("int32", 16), ("int64", 2000)])
def test_a_layer_with_other_indices_is_not_folded(tmp_path, dtype, count):
    def look_up(at):
        table = ", ".join(["0"] * (count - 1) + [str(int(at == 2))])
        return f"a{at} = Add (m{at}, near)", (
            f"i{at} = Constant <value = {dtype}[{count}] {{{table}}}> ()"
            f' ["/layers.{at}/Gather"] g{at} = Gather (m{at}, i{at})'
            f' ["/layers.{at}/Max"] a{at} = ReduceMax (g{at})'
        )

    run("convert", "-", "-o", tmp_path / "m.onnx", stdin=layers(4, {at: look_up(at) for at in range(4)}))
    assert [each.split(",")[0] for each in headings_of(tmp_path / "m.onnx")] == [
        "layers.0:",
        "layers.1: as layers.0",
        "layers.2:",
        "layers.3: as layers.0",
    ]


def test_a_value_that_only_the_next_layer_reads_stays_in_its_layer():
    lines = lines_of(compact(layers(4, {0: ("MatMul (x0, w0)", "Neg (x0)"), 1: ("near", "m0")})))
    assert lines[lines.index("layers.0:") + 1].startswith("proj = Neg")


def test_a_model_with_no_modules_is_folded_by_its_structure(tmp_path):
    onnx.save(unnamed_resnet(), tmp_path / "model.onnx")
    lines = lines_of(compact(tmp_path / "model.onnx"))
    shape = "f32[batch, 2, (height + 1) // 2, (width + 1) // 2]"
    assert len(lines) < 100 and f"residual_2 to residual_18: as residual_1, on residual_1 {shape}" in lines
    assert f"stage_1: 37 Conv, 37 BatchNormalization, 37 Relu, 18 others {shape}" in lines


def test_a_folded_block_starts_at_its_heading_and_keeps_its_name_in_the_outline(client, tmp_path):
    onnx.save(unnamed_resnet(), tmp_path / "model.onnx")
    view = client.view(tmp_path / "model.onnx", compact=True)
    lines = view.text.splitlines()
    assert not any(lines[each["startLine"]].lstrip().startswith("size") for each in view.request("foldingRange"))
    stages = [each for each in view.request("documentSymbol")[0]["children"] if each["name"].startswith("stage")]
    assert [each["name"] for each in stages] == ["stage_1", "stage_2", "stage_3", "stage_4"]
    assert all(each["detail"].startswith("37 Conv") for each in stages)


@pytest.mark.parametrize(
    ("past", "present"),
    [
        ("past_key_values.{at}.{part}", "present.{at}.{part}"),
        ("past_{part}_{at}", "present_{part}_{at}"),
        ("past.{number}", "{part}.{number}"),
    ],
)
def test_a_cache_is_one_line_of_inputs_and_one_of_outputs(past, present):
    ends = [{"at": 0, "part": "key", "number": 0}, {"at": 23, "part": "value", "number": 47}]
    inputs, outputs = (" to ".join(each.format(**end) for end in ends) for each in (past, present))
    lines = lines_of(compact(decoder(24, past, present)))
    assert [each for each in lines if " to " in each and each.startswith(("input", "output"))] == [
        f"input {inputs}: 48 of f32[batch_size, 2, past_sequence_length, 8]",
        f"output {outputs}: 48 of f32[batch_size, 2, size_1, 8]",
    ]
    assert lines.index("") == 7


def test_an_editor_folds_a_cache_and_still_has_each_input(client, tmp_path):
    view = view_of(client, tmp_path, decoder())
    folds = [each for each in view.request("foldingRange") if each.get("kind") == "imports"][:2]
    lines = view.text.splitlines()
    assert [(lines[each["startLine"]].split()[:3], each["endLine"] - each["startLine"]) for each in folds] == [
        (["input", "past_key_values.0.key", "to"], 48),
        (["output", "present.0.key", "to"], 48),
    ]
    (found,) = view.request("definition", "Concat(past_key_values.7.k|ey")
    assert view.line(found["range"]).startswith("input  past_key_values.7.key ")


def test_a_series_has_each_type_and_leaves_out_what_differs():
    inputs = [f"float[n, {2 + at % 2}] c{at}" for at in range(8)] + [f"float[n] {name}" for name in "abdefghij"]
    lines = lines_of(compact(f"g ({', '.join(inputs)}) => (y) {{ y = Relu (a) }}"))
    assert lines[2:4] == ["input c0 to c7: 4 of f32[n, 2], 4 of f32[n, 3]", "input a f32[n]"]
    assert "input j f32[n]" in lines


def test_an_output_with_a_fault_stays_in_sight():
    text = decoder().replace(', "present.9.key",', ', int8[] "present.9.key",')
    done = run("convert", "-", "--to", "compact", stdin=text, code=(0, 1))
    assert any(line.startswith("output present.9.key f32") for line in lines_of(done.stdout.decode()))


def test_the_features_of_an_editor_work(client):
    view = client.view(LLAMA, compact=True)
    assert view.diagnostics() == []
    assert "/model/model/layers.0/self_attn/q_proj/MatMul_output_0: FLOAT [batch, seq, 32]" in view.hover(
        "Reshape(q_p|roj"
    )
    (found,) = view.request("definition", "Reshape(q_p|roj")
    assert view.line(found["range"]).startswith("q_proj = MatMul")
    uses = view.request("references", "MatMul(input_layer|norm", context={"includeDeclaration": False})
    assert {"q_proj", "k_proj", "v_proj"} <= {view.line(each["range"]).split()[0] for each in uses}
    assert "in the module `model/model/layers.0/self_attn/q_proj`" in view.hover("q_proj.wei|ght")
    item = view.request("documentSymbol")[0]
    for name in ("model", "layers.0", "self_attn"):
        item = next(each for each in item["children"] if each["name"] == name)
    assert view.line(item["range"]) == "self_attn:" and "attention" in [each["name"] for each in item["children"]]
    for query in ("softmax_1", "layers.1/self_attn/Softmax"):
        places = [each["location"] for each in client.request("workspace/symbol", {"query": query})]
        assert [view.slice(each["range"]) for each in places if each["uri"] == view.uri] == ["softmax_1"]
    picture = client.request("onnx/graph", view.params(" = Soft|max("))
    assert picture["boxes"][picture["selected"]]["title"] == "self_attn"
    assert view.request("inlayHint", range=view.range(0, len(view.text))) == []
    view.close()


def test_a_literal_leads_to_its_nodes_and_each_view_to_the_other(client):
    view, display = client.view(LLAMA, compact=True), client.view(LLAMA)
    hover = view.hover("Reshape(q_proj, [bat|ch")
    links = re.findall(rf"<{re.escape(display.uri)}#L(\d+),\d+>\) `[^`]*` \(`(\w+)`\)", hover)
    assert {op for _, op in links} == {"Concat", "Unsqueeze", "Gather", "Shape"}
    assert all(f"::{op}(" in display.text.splitlines()[int(line) - 1] for line, op in links)
    there = client.request("onnx/otherView", view.params(" = Soft|max("))
    assert "::Softmax(" in display.line({"start": there})
    back = client.request("onnx/otherView", {**display.params(), "position": there})
    assert view.line({"start": back}).startswith("softmax = ")
    view.close()


def test_a_fault_in_a_node_without_a_line_is_shown_where_it_is_used(client, tmp_path):
    text = """g (float[n, 6] x) => (y) <int64[2] tail = {2, 3}, int64[5] size> {
      size = Shape <end = 1> (x)
      target = Concat <axis = 0> (size, tail)
      y = Reshape (x, target) }"""
    view = view_of(client, tmp_path, text)
    assert [view.slice(each["range"]) for each in view.diagnostics()] == ["[n, 2, 3]"]


def test_a_layer_with_a_fault_is_not_folded():
    text = layers(3).replace("> {\nnear", ", float[7] k2> {\nnear")
    assert "layers.2:" in lines_of(compact(text))


def test_hostile_names_stay_on_their_lines():
    model = onnx.parser.parse_model(HEADER + "g (float[1] x) => (float[1] y) { y = Neg (x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "a\x1b[2J\nb"
    text = run("convert", "-", "--to", "compact", stdin=model.SerializeToString()).stdout.decode()
    assert "\x1b" not in text and len(text.splitlines()) == 6


def test_the_view_replaces_no_model(tmp_path):
    for name in ("model.onnx", "model.onnxtxt"):
        assert "cannot be read back" in run("convert", LLAMA, "--to", "compact", "-o", tmp_path / name, code=2).stderr
    run("convert", LLAMA, "--to", "compact", "-o", tmp_path / "model.txt")
    assert (tmp_path / "model.txt").read_text() == compact(LLAMA)
