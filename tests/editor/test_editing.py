"""Completion, signature help, rename, colours, selection, search and data flow."""

import pytest
from support.models import POINTCLOUD
from support.tool import HEADER, ROOT, run

TEXT = (ROOT / "examples/control_flow.onnxtxt").read_text()
DISPLAY = (ROOT / "tests/samples/control_flow.onnxir").read_text()
START = (
    HEADER + "g (float[batch, 4] x, int64[1] index, float16[4] half) => (float[batch, 4] result) {\n  a = Relu (x)\n  "
)
DUMP = (
    'graph(name=g, inputs=(%"x"<FLOAT,[batch]>, %"index"<INT64,[1]>), outputs=(%"a"<?,?>),) {\n'
    '%"a"<?,?> ⬅️ ::Relu(%"x")\n'
)
ENDINGS = ["\n  later = Neg (a)\n}\n", "\n}\n", ""]


def typing(client, text):
    """Opens a text, and gives the place of its `|`."""
    return client.open(text.replace("|", "")), text.index("|")


def completions(client, text):
    document, at = typing(client, text)
    return {each["label"]: each for each in document.request("completion", at)["items"]}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("line", "first"),
    [
        ("y = Add (|", ["a", "x", "index", "half"]),
        ("y = Add (half, |", ["half", "a"]),
        ("y = Gather (a, |)", ["index", "a"]),
        ("y = Gather <axis = 1> (a, in|", ["index"]),
        ('y = Gather (a, "in|', ["index"]),
        ("y = Cast <|", ["to", "saturate"]),
        ("y = Cast <to = 1, |> (a)", ["saturate"]),
        ("y = Cast (a) <to = |", ["FLOAT", "UINT8"]),
        ('y = Gelu <approximate = "|"> (a)', ["none", "tanh"]),
        ("y = |", ["Abs", "Acos"]),
        ("res|", ["result"]),
    ],
)
def test_completion_on_a_half_typed_line(client, line, first, ending):
    found = list(completions(client, START + line + ending))
    assert found[: len(first)] == first and "later" not in found and "y" not in found


@pytest.mark.parametrize(
    ("line", "label", "text"),
    [
        ('%"y"<?,?> ⬅️ ::Ca|', "Cast", '::Cast(${1:%"input"}) {to=$2\\}'),
        ('%"y"<?,?> ⬅️ ::Gather(%"a", %"i|', "index", '%"index"'),
        ('%"y"<?,?> ⬅️ ::Cast(%"a") {to=|', "INT64", "7"),
        ('%"y"<FL|', "FLOAT", "FLOAT"),
    ],
)
def test_completion_in_a_dump(client, line, label, text):
    assert completions(client, DUMP + line + '\nreturn %"a"<?,?>\n}')[label]["textEdit"]["newText"] == text


def test_operators_are_those_of_the_opset_as_snippets(client):
    found = completions(client, START + "y = Con|\n}")
    assert found["Concat"]["textEdit"]["newText"] == "Concat <axis = $1> (${2:inputs})"
    assert "Gelu" in found and not {"RMSNormalization", "Upsample"} & set(found)
    assert completions(client, START + "y = Con| (a)\n}")["Concat"]["textEdit"]["newText"] == "Concat"


def test_functions_types_and_dimensions_complete(client):
    found = completions(client, TEXT.replace("Add (state, x)", "loc|"))
    assert found["local.Scale"]["textEdit"]["newText"] == "local.Scale <factor = $1> (${2:input})"
    assert "float16" in completions(client, HEADER + "g (float[n] x, fl|) => (y) {\n}")
    assert list(completions(client, HEADER + "g (float[batch] x) => (float[b|] y) {\n}")) == ["batch"]
    assert completions(client, START + "y = Neg (a)  # see (|\n}") == {}


def test_a_subgraph_sees_outer_values_and_a_function_does_not(client):
    inner = completions(client, TEXT.replace("Add (state, x)", "Add (|"))
    assert {"state", "go_on", "x", "chosen"} <= set(inner) and not {"history", "added", "kept"} & set(inner)
    assert set(completions(client, TEXT.replace("Mul (input, k)", "Mul (|"))) == {"input", "k"}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("line", "active"),
    [
        ("y = Slice (|", "data"),
        ("y = Slice (a, index, |", "ends"),
        ("y = Slice (a, index, index, , in|)", "steps?"),
        ("y = Concat <axis = 0> (a, a, a, |", "inputs…"),
        ("y = Conv <pads = [1, 1], group = |", "group?"),
    ],
)
def test_signature_help_on_a_half_typed_line(client, line, active, ending):
    document, at = typing(client, START + line + ending)
    found = document.request("signatureHelp", at)
    [signature] = found["signatures"]
    assert signature["label"][slice(*signature["parameters"][found["activeParameter"]]["label"])] == active


@pytest.mark.parametrize("text", [TEXT, DISPLAY], ids=["text", "display"])
@pytest.mark.parametrize(
    ("old", "new"), [("scaled", "doubled"), ("history", "past"), ("Scale", "Times"), ("batch", "rows")]
)
def test_rename_changes_each_mention(client, text, old, new):
    document = client.open(text)
    assert document.request("prepareRename", "|" + old)["placeholder"] == old
    document.apply(document.request("rename", "|" + old, newName=new)["changes"][document.uri])
    assert document.text == text.replace(old, new)


def test_rename_quotes_keeps_to_its_scope_and_reaches_into_formulas(client):
    text = TEXT.replace("input", "x").replace("float[?, batch, 4]", 'float["2*batch + 1", batch, 4]')
    document = client.open(text)
    for place, name in (("Mul (|x", "in put"), ("[|batch", "b")):
        document.apply(document.request("rename", place, newName=name)["changes"][document.uri])
    assert document.text == TEXT.replace("input", '"in put"').replace("[?,", '["2*b + 1",').replace("batch", "b")


@pytest.mark.parametrize(
    ("place", "name"), [("|scaled", "x"), ("|scaled", "limit"), ("|limit", "flag"), ("[|batch", "2 x")]
)
def test_rename_refuses_a_collision(client, place, name):
    assert f"'{name}'" in client.error("textDocument/rename", client.open(TEXT).params(place, newName=name))["message"]


def test_a_view_is_not_edited(client):
    view = client.view(POINTCLOUD)
    assert "read-only" in client.error("textDocument/prepareRename", view.params('%"|/Tile_output_0'))["message"]


def test_semantic_tokens_tell_kinds_of_value_apart(client):
    lines = [
        HEADER.strip(),
        "g (float[n] x) => (y) <float w = {1}> {",
        "s = Shape (x)  m = Mul (x, w)  y = Reshape (m, s)",
        "}",
    ]
    data = client.open("\n".join(lines)).request("semanticTokens/full")["data"]
    types, found, line, column = client.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"], {}, 0, 0
    for down, right, length, kind, _ in zip(*[iter(data)] * 5):
        line, column = line + down, right + (0 if down else column)
        found.setdefault(lines[line][column : column + length], set()).add(types[kind])
    assert [found[name] for name in "xwsym"] == [
        {"parameter"},
        {"enumMember"},
        {"typeParameter"},
        {"property"},
        {"variable"},
    ]


def test_selection_grows_by_parts_of_the_model(client):
    document = client.open(TEXT)
    [found] = document.request("selectionRange", positions=[document.params("Mul (in|put")["position"]])
    texts = []
    while found:
        texts.append(document.slice(found["range"]))
        found = found.get("parent")
    assert texts[:3] == ["input", "(input, k)", "output = Mul (input, k)"] and texts[-1] == TEXT


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("head", ["head"]),
        ("Transpose", ["turned"]),
        ("[8,255,52,52]", ["x", "head"]),
        ("{8, 52, 52, 255}", ["turned"]),
        ("[8,255,52,53]", []),
        ("[n, 255, s, s]", ["x", "head"]),
    ],
)
def test_workspace_symbols_find_values_by_name_operator_and_shape(fresh, query, names):
    fresh.initialize().open(TEXT)
    fresh.open(
        HEADER + "g (float[n, 255, s, s] x) => () { head = Relu (x)  turned = Transpose <perm = [0, 2, 3, 1]> (x) }"
    )
    found = fresh.request("workspace/symbol", {"query": query})
    assert [each["name"].split()[0] for each in found] == names and all(query in each["name"] for each in found)


def test_call_hierarchy_is_data_flow(client):
    [item] = client.open(TEXT).request("prepareCallHierarchy", "|chosen")
    upstream = [each["from"] for each in client.request("callHierarchy/incomingCalls", {"item": item})]
    assert [each["name"] for each in upstream] == ["flag", "scaled", "bias.0"]
    assert [each["from"]["name"] for each in client.request("callHierarchy/incomingCalls", {"item": upstream[1]})] == [
        "x"
    ]
    assert [each["to"]["name"] for each in client.request("callHierarchy/outgoingCalls", {"item": item})] == [
        "y",
        "history",
    ]


def test_the_editor_formats_as_the_command_does(client):
    document = client.open(TEXT)
    document.apply(document.request("formatting", options={}))
    assert document.text == run("fmt", "-", stdin=TEXT).stdout.decode() != TEXT
    assert document.request("formatting", options={}) == []


@pytest.mark.parametrize(
    ("typed", "offered", "absent"),
    [
        ("|", "new model", "float"),
        ("# mine\nne|", "new model", "float"),
        ("<|", "ir_version", "float"),
        ("<ir_version: 10,\n  op|>", "opset_import", "ir_version"),
        ("<ir_version: |", "10", "21"),
        ('<ir_version: 10, opset_import: ["" : |]>', "21", "domain"),
        ('<opset_import: ["" : 21, "ai.onnx.ml" : |]>', "5", "21"),
        (HEADER + "g (x) => (y) { y = Neg (x) }\n<do|", "domain", "float"),
        (HEADER + "g (x) => (y) <|", "float", "domain"),
    ],
)
def test_an_empty_text_and_a_header_have_completion(client, typed, offered, absent):
    document = client.open(typed.replace("|", ""))
    labels = [each["label"] for each in document.request("completion", typed.index("|"))["items"]]
    assert offered in labels and absent not in labels
