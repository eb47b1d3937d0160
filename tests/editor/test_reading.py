"""Hover, navigation, outline and folding, in both dialects and in the view of a binary."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.models import POINTCLOUD
from support.tool import HEADER, ROOT

TEXT = (ROOT / "examples/control_flow.onnxtxt").read_text()
DISPLAY = (ROOT / "tests/samples/control_flow.onnxir").read_text()


@pytest.fixture(params=["text", "display", "one line", "binary"])
def model(request, client, tmp_path):
    """The same model in each form. `use` and `operator` spell places in it."""
    if request.param == "binary":
        onnx.save(onnx.parser.parse_model(TEXT), tmp_path / "a b.onnx")
        document = client.view(tmp_path / "a b.onnx")
    else:
        document = client.open({"text": TEXT, "display": DISPLAY, "one line": " ".join(DISPLAY.split())}[request.param])
    is_text = request.param == "text"
    document.use = lambda op, name: f"{op} (|{name}" if is_text else f'{op}(%"|{name}"'
    document.operator = lambda op: f"= |{op} " if is_text else f"|{op}("
    return document


def test_hover_on_a_value(model):
    hover = model.hover(model.use("Clip", "scaled"))
    assert "scaled: FLOAT [batch, 4]" in hover
    assert re.search(r"Result\*\*: output 0 of \[node 0\]\S+ `scale` \(`local.Scale`\)", hover)
    assert "2 uses" in hover and "in `1.then_branch`" in hover
    assert "`16*batch` bytes · created at node 0 · first used at 1 · last used at 1" in hover


def test_hover_in_a_function_shows_what_its_call_gives(model):
    assert "input: FLOAT [batch, 4]" in model.hover(model.use("Mul", "input"))


def test_hover_on_an_operator(model):
    hover = model.hover(model.operator("Clip"))
    for part in (
        "Clip (input, min?, max?) => (output)",
        "Since opset 13",
        "limits the given input",
        "tensor(bfloat16)",
    ):
        assert part in hover


def test_hover_on_control_flow_lists_its_captures(model):
    assert "**Captures**\n- `scaled` `FLOAT [batch, 4]`\n- `bias.0` `FLOAT [4]`" in model.hover(model.operator("If"))


def test_definition_and_references_cross_into_subgraphs(model):
    place = model.use("Clip", "scaled")
    [definition] = model.request("definition", place)
    assert definition["range"] == model.request("hover", "|scaled")["range"]
    uses = model.request("references", place, context={"includeDeclaration": False})
    assert [model.slice(each["range"]).strip('%"') for each in uses] == ["scaled", "scaled"]
    assert model.request("references", place, context={"includeDeclaration": True}) == [definition, *uses]
    assert [each["kind"] for each in model.request("documentHighlight", place)] == [3, 2, 2]


def test_a_call_leads_to_its_function(model):
    [definition] = model.request("definition", "|Scale")
    assert model.slice(definition["range"]).endswith("Scale")
    assert definition["range"]["start"] != model.request("hover", "|Scale")["range"]["start"]


def test_outline(model):
    graph, function = model.request("documentSymbol")
    assert (graph["name"], function["name"]) == ("control_flow", "local.Scale")
    assert [each["name"] for each in graph["children"]] == [
        "inputs",
        "outputs",
        "initializers",
        "scale",
        "choose",
        "repeat",
    ]
    assert [each["name"] for each in graph["children"][4]["children"]] == ["then_branch", "else_branch"]


def test_folding_keeps_the_closing_line(client):
    folds = client.open(TEXT).request("foldingRange")
    lines = TEXT.splitlines()
    assert ("Scale <factor> (input) => (output) {", "}") in [
        (lines[each["startLine"]], lines[each["endLine"] + 1]) for each in folds
    ]


def test_a_function_has_its_own_scope(client):
    document = client.open(TEXT.replace("Mul (input, k)", "Mul (x, k)"))
    assert [each["code"] for each in document.diagnostics()] == ["undefined-value"]


def test_hover_on_an_attribute(client):
    document = client.open('%"y"<?,?> ⬅️ ::Cast(%"x") {to=7}')
    for place in ("{|to", "to=|7"):
        assert "to = 7 (INT64)" in document.hover(place)
    assert "from outside" in document.hover('(%"|x')


def test_a_long_attribute_is_cut_between_characters(client):
    for lead in ("", "a", "aa"):
        document = client.open(f"""%"y"<?,?> ⬅️ my::Note(%"x") {{text='{lead}{"語" * 100}'}}""")
        assert "語…" in document.hover("{|text")


def test_the_example_reads_as_a_short_formula(client):
    view = client.view(POINTCLOUD)
    assert "<?,?>" not in view.text
    assert "FLOAT [batch, 8, 8*(num_points // 9)]" in view.hover('%"|/Tile_output_0"')


def test_hover_names_where_a_size_was_lost(client):
    document = client.open(
        HEADER + "g (float[n, 6] x, int64[2] s) => (z) {\n  [cut] y = Reshape (x, s)\n  z = Relu (y)\n}"
    )
    assert (
        f"Unknown since [node 0](<{document.uri}#L3,13>) `cut` (`Reshape`): it depends on the contents of 's'"
        in document.hover("|z =")
    )


def test_bound_dimensions_give_numbers(fresh):
    document = fresh.initialize(initializationOptions={"dimensions": {"batch": 2}}).open(TEXT)
    assert "FLOAT [2, 4]" in document.hover("Clip (|scaled")
    fresh.notify("workspace/didChangeConfiguration", {"settings": {"onnx": {"dimensions": {"batch": 5}}}})
    assert "FLOAT [5, 4]" in document.hover("Clip (|scaled")


def test_a_hostile_name_stays_text(client):
    name = "``` [a](command:x) <img src=x>\n# `"
    document = client.open(HEADER + f'g (float[2] "{name}") => (y) {{\n  ["{name}"] y = Relu ("{name}")\n}}')
    hover = document.hover('Relu (|"')
    assert hover.startswith("````onnx-hover\n``` [a](command:x) <img src=x>\\n# `: FLOAT [2]\n````")
    assert "```` ``` [a](command:x) <img src=x>\\n# ` ````" in hover


@pytest.mark.parametrize("dtype", [name for name in TensorProto.DataType.keys() if name not in ("UNDEFINED", "STRING")])  # noqa: SIM118
@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
def test_hover_on_a_weight_reads_its_elements(client, tmp_path, dtype, storage):
    code = TensorProto.DataType.Value(dtype)
    array = np.resize(np.array([1, 0, -1, 2, 0.5, 1, np.nan] if "FLOAT" in dtype else [1, 0, -1, 1]), 4099)
    array = array.astype(helper.tensor_dtype_to_np_dtype(code))
    weight = (
        helper.make_tensor("w", code, array.shape, array) if storage == "typed" else numpy_helper.from_array(array, "w")
    )
    graph = helper.make_graph([], "g", [], [helper.make_empty_tensor_value_info("w")], [weight])
    real = numpy_helper.to_array(weight)
    real = np.abs(real) if "COMPLEX" in dtype else real.astype(np.float64)
    onnx.save(helper.make_model(graph), tmp_path / "m.onnx", save_as_external_data=storage == "external")
    hover = client.view(tmp_path / "m.onnx").hover('%"|w"')
    found = re.search(r"min (\S+), max (\S+), mean (\S+)\nNaN (\d+), zero (\d+), of 4099", hover)
    expected = [np.nanmin(real), np.nanmax(real), np.nanmean(real), np.isnan(real).sum(), (real == 0).sum()]
    assert [float(each) for each in found.groups()] == pytest.approx(expected, rel=1e-5)


def hints(document):
    found = document.request("inlayHint", range=document.range(0, len(document.text)))
    return [(document.line({"start": each["position"]}), each["label"]) for each in found]


def test_inlay_hints_say_what_the_text_does_not(client):
    text = (
        "g (float[n, 4] x, int64[1] i) => (float[n, 4] y) {\n"
        "  y = Relu (x)\n  t = Transpose (y)\n  c = Slice (t, i, i)\n}"
    )
    assert hints(client.open(HEADER + text)) == [
        ("t = Transpose (y)", ": FLOAT [4, n]"),
        ("c = Slice (t, i, i)", ": FLOAT [?, n]"),
        ("c = Slice (t, i, i)", "starts:"),
        ("c = Slice (t, i, i)", "ends:"),
    ]


def test_a_view_needs_no_type_hints_and_a_dump_does(client):
    assert not [label for _, label in hints(client.view(POINTCLOUD)) if label.startswith(":")]
    assert ": FLOAT [batch, 4]" in [label for _, label in hints(client.open(DISPLAY))]


def test_a_client_without_markdown_gets_plain_text(fresh):
    fresh.initialize(capabilities={"textDocument": {"hover": {"contentFormat": ["plaintext"]}}})
    document = fresh.open(HEADER + 'g (float[n] x) => () { ["a`**b"] y = Relu (x) }')
    found = document.request("hover", "(|x)")["contents"]
    assert found["kind"] == "plaintext"
    assert found["value"].startswith("x: FLOAT [n]\n\nInput 0 of the graph\n\n1 use:\n- input 0 of node 0 a`**b (Relu)")


def test_no_two_items_of_an_outline_overlap(client):
    def check(items):
        ends = ([each["range"]["start"], each["range"]["end"]] for each in items)
        spans = sorted([(end["line"], end["character"]) for end in pair] for pair in ends)
        assert all(before[1] <= after[0] for before, after in zip(spans, spans[1:]))
        return len(items) + sum(check(each.get("children", [])) for each in items)

    assert check(client.view(ROOT / "tests/corpus/llama_script.onnx").request("documentSymbol")) > 500


@pytest.mark.parametrize("query", ["[batch, 2*(n // 3)]", "[batch,2*(n//3)]", "[batch,", "[batch, 2*(n"])
def test_a_shape_is_found_as_hover_spells_it_and_by_its_start(fresh, query):
    fresh.initialize().open(f'{HEADER}g (float[batch, "2*(n // 3)"] x, float[n, batch] other) => () {{}}')
    (found,) = fresh.request("workspace/symbol", {"query": query})
    assert found["name"].replace(" ", "") == "x[batch,2*(n//3)]"
