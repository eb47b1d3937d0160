"""The server gives each client what that client says it can take, and asks it for its settings."""

import pytest
from support.client import position
from support.models import POINTCLOUD
from support.tool import HEADER

TEXT = HEADER + 'g (float[n, 2] x) => (float[n, 2] y) {\n  "a/b" = Clip (x)\n  y = Rellu ("a/b")\n}\n'


def start(fresh, workspace=None, options=None, **features):
    capabilities = {"textDocument": features, "workspace": workspace or {}}
    return fresh.initialize(capabilities=capabilities, initializationOptions=options).open(TEXT)


def asked(client, method):
    return client.wait_for(lambda message: message.get("method") == method)


@pytest.mark.parametrize("formats", [None, ["plaintext"], ["plaintext", "markdown"], ["markdown"]])
def test_markdown_goes_only_where_it_is_preferred(fresh, formats):
    said = {"documentationFormat": formats} if formats else {}
    document = start(
        fresh,
        hover={"contentFormat": formats} if formats else {},
        completion={"completionItem": said},
        signatureHelp={"signatureInformation": said},
    )
    hover = document.request("hover", "Clip (|x")["contents"]
    item = next(each for each in document.request("completion", "Rel|lu")["items"] if each["label"] == "Relu")
    parameter = document.request("signatureHelp", "Clip (|x")["signatures"][0]["parameters"][0]
    kind = "markdown" if formats == ["markdown"] else "plaintext"
    assert {hover["kind"], item["documentation"]["kind"], parameter["documentation"]["kind"]} == {kind}
    assert ("```" in hover["value"]) == (kind == "markdown")


def test_a_client_of_the_first_protocol_gets_its_forms(fresh):
    document = start(fresh, completion={}, signatureHelp={}, documentSymbol={}, rename={}, definition={})
    items, symbols = document.request("completion", "Rel|lu")["items"], document.request("documentSymbol")
    assert items and all(each["kind"] <= 18 and "$" not in each["textEdit"]["newText"] for each in items)
    assert symbols and all(each["kind"] <= 18 and "location" in each for each in symbols)
    assert document.request("signatureHelp", "Clip (|x")["signatures"][0]["parameters"][0]["label"] == "input"
    assert set(document.request("definition", '("a|/b")')[0]) == {"uri", "range"}
    assert fresh.capabilities["renameProvider"] is True


def test_a_definition_is_a_link_that_spans_the_whole_name(fresh):
    document = start(fresh, definition={"linkSupport": True})
    (link,) = document.request("definition", '("a|/b")')
    assert document.slice(link["originSelectionRange"]) == '"a/b"' and "Clip" in document.line(link["targetRange"])


@pytest.mark.parametrize("takes_literals", [False, True])
def test_a_fix_is_a_command_unless_the_client_takes_literals(fresh, takes_literals):
    literals = {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}}
    document = start(fresh, {"applyEdit": True}, codeAction=literals if takes_literals else {})
    at = document.cursor("Rel|lu")
    action = document.request("codeAction", range=document.range(at, at), context={"diagnostics": []})[0]
    assert (
        ("command" in action)
        == ("onnx.applyEdit" in fresh.capabilities["executeCommandProvider"]["commands"])
        == (not takes_literals)
    )
    if not takes_literals:
        fresh.request("workspace/executeCommand", {key: action[key] for key in ("command", "arguments")})
        action = asked(fresh, "workspace/applyEdit")["params"]
    document.apply(action["edit"]["changes"][document.uri])
    assert document.diagnostics() == []


def test_settings_are_asked_for_and_a_binding_refreshes_the_lenses(fresh):
    workspace = {"configuration": True, "codeLens": {"refreshSupport": True}}
    document = start(fresh, workspace, {"dimensions": {"n": 3}})

    def answer(settings):
        request = asked(fresh, "workspace/configuration")
        assert request["params"] == {"items": [{"section": "onnx"}]}
        fresh.send({"id": request["id"], "result": [settings]})
        return document.hover("Clip (|x")

    assert "[3, 2]" in answer(None)
    fresh.notify("workspace/didChangeConfiguration", {"settings": None})
    assert "[5, 2]" in answer({"dimensions": {"n": 5}})
    assert asked(fresh, "workspace/codeLens/refresh")
    fresh.notify("workspace/didChangeConfiguration", {"settings": {}})
    assert "[3, 2]" in answer({})


@pytest.mark.parametrize("start_of_uri", ["file://", "file:////"])
def test_a_unc_path_keeps_its_server(client, tmp_path, start_of_uri):
    """On Linux, //server/share is the same as /server/share, so the first folder plays the server."""
    (path := tmp_path / "m.onnx").write_bytes(POINTCLOUD.read_bytes())
    view = client.request("onnx/view", {"uri": start_of_uri + str(path)[1:]})
    assert view["uri"] == f"onnx:/{path}.onnxir"
    assert "num_points" in client.open(view["text"], view["uri"]).hover('%"point_|cloud"')
    text = client.request("onnx/text", {"uri": start_of_uri + str(path)[1:]})
    saved = {"uri": start_of_uri + str(path)[1:], "textDocument": {"uri": text["uri"]}, "text": text["text"]}
    assert client.request("onnx/save", saved) == {"warnings": [], "isBase": True}


@pytest.mark.parametrize("halves", ["\ud83d", "\ude00", "\ude00\ud83d", "\\\\ud83d\ud83d😀"])
def test_a_lone_surrogate_keeps_the_positions_after_it(client, halves):
    text = HEADER + f'g (float[n] x) => (y) {{ ["{halves}"] y = Neg (z) }}'
    (fault,) = client.open(text).diagnostics()
    replaced = text.encode(errors="replace").decode()
    assert fault["range"]["start"] == position(replaced, replaced.index("z)"))


@pytest.mark.parametrize(("bound", "is_offered"), [("n", False), ("of_another_model", True)])
def test_a_bound_size_is_never_written_into_the_model(fresh, bound, is_offered):
    fresh.initialize(initializationOptions={"dimensions": {bound: 3}})
    document = fresh.open(HEADER + "g (float[n, 2] x) => (float[n, 5] y) {\n  h = Neg (x)\n  y = Relu (h)\n}")
    at = document.cursor("  |h =")
    fixes = document.request("codeAction", range=document.diagnostics()[0]["range"], context={"diagnostics": []})
    assert any("Declare" in each["title"] for each in fixes) == is_offered
    expose = document.request("codeAction", range=document.range(at, at), context={"diagnostics": []})[0]
    document.apply(expose["edit"]["changes"][document.uri])
    assert ("float[n, 2] h" if is_offered else "float[?, ?] h") in document.text


@pytest.mark.parametrize(
    ("limit", "left_out"),
    [(0, ""), (11, ""), (10, "r1 r2"), (8, "r0 r1 r2"), (3, "x y last r0 inner r1 r2 inputs outputs outer")],
)
def test_an_outline_past_its_limit_loses_its_innermost_items(fresh, limit, left_out):
    nodes = '["/outer/r0"] a = Relu (x) ["/outer/inner/r1"] b = Relu (a) ["/outer/inner/r2"] c = Relu (b)'
    fresh.initialize(initializationOptions={"outline": {"limit": limit}})
    document = fresh.open(f"g (float x) => (y) {{ {nodes} [last] y = Relu (c) }}")

    def names(items):
        return {name for each in items for name in {each["name"], *names(each.get("children", []))}}

    everything = {"g", "inputs", "x", "outputs", "y", "outer", "r0", "inner", "r1", "r2", "last"}
    assert everything - names(document.request("documentSymbol")) == set(left_out.split())
