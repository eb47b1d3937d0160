"""The server's life cycle, its framing, and its text synchronisation."""

import json
import os
import random
import re
import socket
import struct
import subprocess

import onnx
import pytest
from support.client import Client, position
from support.models import CORPUS
from support.mutations import MUTATIONS
from support.random_graphs import RandomGraph
from support.tool import EXECUTABLE, HEADER, IS_SANITIZED, ROOT, run

SMALL = HEADER + "g (float[n] x) => (float[n] y) {\n  y = Relu (x)\n}\n"


def test_life_cycle(fresh):
    assert fresh.error("textDocument/hover")["code"] == -32002
    assert fresh.initialize().capabilities["positionEncoding"] == "utf-16"
    assert fresh.error("initialize")["code"] == -32600
    assert fresh.error("$/unheardOf")["code"] == -32601
    fresh.notify("$/unheardOf")
    assert fresh.request("shutdown") is None
    assert fresh.error("textDocument/hover")["code"] == -32600
    fresh.notify("exit")
    assert fresh.process.wait(30) == 0


@pytest.mark.parametrize("leave", [lambda client: client.notify("exit"), lambda client: client.process.stdin.close()])
def test_leaving_without_shutdown_exits_1(fresh, leave):
    leave(fresh.initialize())
    assert fresh.process.wait(30) == 1


@pytest.mark.parametrize("by_flag", [False, True])
def test_exits_with_its_client(by_flag):
    parent = subprocess.Popen(["sleep", "100"])
    client = Client(f"--clientProcessId={parent.pid}") if by_flag else Client()
    client.initialize(processId=None if by_flag else parent.pid)
    parent.kill()
    parent.wait()
    assert client.process.wait(30) == 1


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_connects_to_its_client(kind, tmp_path):
    with socket.socket(socket.AF_UNIX if kind == "pipe" else socket.AF_INET) as listener:
        listener.bind(str(tmp_path / "s") if kind == "pipe" else ("127.0.0.1", 0))
        listener.listen()
        address = listener.getsockname()
        server = subprocess.Popen([EXECUTABLE, f"--{kind}={address if kind == 'pipe' else address[1]}"])
        with listener.accept()[0] as connection:
            body = b'{"id": 1, "method": "initialize", "params": {}}'
            connection.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            assert connection.recv(15) == b"Content-Length:"
    assert server.wait(30) == 1


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (b"{oops", -32700, "not JSON"),
        (b'"\xff"', -32700, "not JSON"),
        (b"[]", -32600, "JSON object"),
        (b"{}", -32600, "no method"),
        (b'{"id": [], "method": "x"}', -32600, "an id"),
        (b"[" * 100_000 + b"]" * 100_000, -32600, "nests too deeply"),
    ],
    ids=range(6),
)
def test_a_malformed_message_is_named_and_survived(client, data, code, cause):
    client.send(data)
    error = client.reply(None)["error"]
    assert error["code"] == code and cause in error["message"]
    assert "FLOAT [n]" in client.open(SMALL).hover("(|x)")


@pytest.mark.parametrize("header", [b"Content-Type: x", b"Content-Length: many", b"Content-Length: 99999999999"])
def test_a_malformed_header_is_named_and_survived(client, header):
    client.write(header + b"\r\n\r\n{}")
    assert "Content-Length" in client.reply(None)["error"]["message"]
    assert "FLOAT [n]" in client.open(SMALL).hover("(|x)")


def test_bad_parameters(client):
    document = client.open(SMALL)
    assert client.error("textDocument/hover", document.params())["code"] == -32602
    assert "not open" in client.error("textDocument/hover", {"textDocument": {"uri": "file:///none"}})["message"]
    client.notify("textDocument/didChange", document.params(contentChanges=7))
    assert "FLOAT [n]" in document.hover("(|x)")


def test_a_cancelled_request_is_answered_once(client):
    nodes = "".join(f"  v{n + 1} = Relu (v{n})\n" for n in range(50_000))
    document = client.open(HEADER + "g (float[n] v0) => (v50000) {\n" + nodes + "}")
    asked = client.ask("textDocument/documentSymbol", document.params())
    client.notify("$/cancelRequest", {"id": asked})
    assert client.reply(asked)["error"]["code"] == -32800
    assert "FLOAT [n]" in document.hover("(|v0)")
    assert not any(message.get("id") == asked for message in client.unread)
    document.close()


def test_a_request_is_answered_from_its_own_version(client):
    document = client.open(SMALL)
    at = document.cursor("[|n] x")
    asked = []
    for size in range(1, 10):
        document.edit((at, at + 1, str(size)))
        asked.append(client.ask("textDocument/hover", document.params("(|x)")))
    for size, request in enumerate(asked, 1):
        assert f"FLOAT [{size}]" in client.reply(request)["result"]["contents"]["value"]


def test_uris_are_compared_normalised_and_answered_as_spelt(client):
    document = client.open(SMALL, "file:///C%3A/a%20b.onnxtxt")
    params = {"textDocument": {"uri": "file:///c:/a b.onnxtxt"}, "position": position(SMALL, document.cursor("(|x)"))}
    assert client.request("textDocument/definition", params)[0]["uri"] == document.uri


def test_closing_clears_the_diagnostics(client):
    document = client.open(SMALL.replace("(x)", "(z)"))
    assert document.diagnostics()
    document.close()
    assert client.wait_for(lambda message: message.get("params") == {"uri": document.uri, "diagnostics": []})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("arrow", ["⬅️", "⬅"])
def test_positions_count_utf16_past_arrows_and_astral_names(client, line_end, arrow):
    lines = [
        'graph(name=g, inputs=(%"😀𝒙"<FLOAT,[n,2]>, %"é"<FLOAT,[2]>), outputs=(%"🎉"<?,?>),) {',
        "0 | # 𝒏",
        f'%"🎉"<?,?> {arrow} ::Add(%"😀𝒙", %"é")',
        'return %"🎉"<?,?>',
        "}",
    ]
    document = client.open(line_end.join(lines))
    hover = document.request("hover", ', %"|é")')
    assert "é: FLOAT [2]" in hover["contents"]["value"] and document.slice(hover["range"]) == '%"é"'
    [target] = document.request("definition", 'return %"|🎉')
    assert target["range"] == {"start": {"line": 2, "character": 0}, "end": {"line": 2, "character": 5}}
    at = document.cursor(', %"|é")')
    document.edit((at, at + 1, "𝒚"))
    assert [document.slice(each["range"]) for each in document.diagnostics()] == ['%"𝒚"']


def test_a_column_past_the_end_clamps(client):
    document = client.open(SMALL.replace("\n", "\r\n"))
    far = {"line": 2, "character": 999}
    change = {"range": {"start": far, "end": far}, "text": " z = Neg (w)"}
    client.notify(
        "textDocument/didChange", {"textDocument": {"uri": document.uri, "version": 2}, "contentChanges": [change]}
    )
    document.version = 2
    assert [each["range"]["start"] for each in document.diagnostics()] == [{"line": 2, "character": 24}]


def observations(document, places):
    seen = [document.diagnostics(4), document.request("documentSymbol"), document.request("foldingRange")]
    seen += [document.request(method, place) for place in places for method in ("hover", "documentHighlight")]
    return json.dumps(seen).replace(document.uri, "")


@pytest.mark.parametrize("source", ["examples/control_flow.onnxtxt", "tests/samples/control_flow.onnxir", "pointcloud"])
def test_random_edits_give_what_a_fresh_open_gives(client, source):
    if source == "pointcloud":
        original = run("convert", ROOT / "examples/pointcloud.onnx", "--to", "text").stdout.decode()
    else:
        original = (ROOT / source).read_text()
    generator = random.Random(source)
    pieces = [*'(){}<>[],="#%x1 \n', "😀", "⬅️", "", "", "\n  a = Neg (x)\n", "batch", "=>"]
    document = client.open(original)
    undo = []
    for _ in range(40 if IS_SANITIZED else 250):
        if undo and generator.random() < 0.55:
            document.edit(undo.pop())
        else:
            begin = generator.randrange(len(document.text))
            end = min(len(document.text), begin + generator.choice([0, 0, 1, 3, 40]))
            text = generator.choice(pieces)
            undo.append((begin, begin + len(text), document.text[begin:end]))
            document.edit((begin, end, text))
        if generator.random() < 0.3:
            continue
        places = [generator.randrange(len(document.text)) for _ in range(4)]
        reopened = client.open(document.text, f"untitled:{generator.random()}")
        assert observations(document, places) == observations(reopened, places), document.text
        reopened.close()


@pytest.mark.parametrize("dialect", ["text", "display"])
def test_edits_to_a_long_text_give_what_a_fresh_open_gives(client, dialect):
    """Its lines are kept from one version to the next. Recovery from a syntax error may differ, so those are mended."""
    generator = random.Random(1)
    document = client.open(run("convert", ROOT / "tests/corpus/llama_script.onnx", "--to", dialect).stdout.decode())
    assert len(document.text) > 1 << 16

    def seen(each):
        hints = each.request("inlayHint", range=each.range(0, len(each.text)))
        return json.dumps(each.diagnostics(4)).replace(each.uri, ""), hints, each.request("semanticTokens/full")

    for step in range(3 if IS_SANITIZED else 24):
        starts = [found.start() for found in re.finditer(r"(?m)^ *(\[|\d+ \||float)", document.text)]
        at = generator.randrange(3, len(starts) - 50)
        begin, end, elsewhere = starts[at], starts[at + generator.choice([1, 1, 40])], generator.choice(starts)
        lines, junk = document.text[begin:end], generator.choice(['"', "(", "{", "}", "<", "x = ", "# "])
        document.edit((elsewhere, elsewhere, junk))
        document.diagnostics()
        document.edit((elsewhere, elsewhere + len(junk), ""))
        if (
            re.search(r"[{}]$|return", lines, re.M) is None
            or dialect == "display"
            and "return" not in lines
            and "\n)" not in lines
        ):
            document.edit((begin, end, [lines * 2, "", lines.replace("Constant", "Identity")][step % 3]))
        fresh = client.open(document.text)
        assert seen(document) == seen(fresh), step
        fresh.close()


@pytest.mark.parametrize("kind", ["random", "exported"])
def test_what_earlier_versions_inferred_changes_no_result(client, kind):
    """One document holds many models in turn, each whole and then broken. They share their symbols' names."""
    document = client.open("")

    def seen(each):
        lines = [found.start() for found in re.finditer(r"\S+ = [A-Z]", each.text)]
        hovers = [each.request("hover", at) for at in lines[:: len(lines) // 12 + 1]]
        hints = each.request("inlayHint", range=each.range(0, len(each.text)))
        return json.dumps([each.diagnostics(4), hovers, hints]).replace(each.uri, "")

    for seed in range(2 if IS_SANITIZED else 40 if kind == "random" else 8):
        generator = random.Random(seed)
        model = RandomGraph(generator).grow(12).model() if kind == "random" else onnx.load(generator.choice(CORPUS))
        del model.graph.value_info[:]
        for _ in range(3 if model.graph.node else 0):
            text = run("convert", "-", "--brief", stdin=model.SerializeToString()).stdout.decode()
            document.edit((0, len(document.text), text))
            fresh = client.open(text)
            assert seen(document) == seen(fresh), seed
            fresh.close()
            generator.choice(MUTATIONS)(model.graph, generator.choice(model.graph.node), generator)


def test_requests_between_keystrokes_each_see_their_own_version(client):
    """A snapshot is taken over by the next version only once no request reads it."""
    nodes = "".join(f"  v{at + 1} = Neg (v{at})\n" for at in range(300))
    document = client.open(f"{HEADER}g (float[n, 4] v0) => (v300) {{\n{nodes}}}\n")
    at = document.text.index("Neg (v150)")
    expected = []
    before = "Neg"
    for operator, shape in [("Abs", "[n, 4]"), ("Transpose", "[4, n]"), ("Sigmoid", "[n, 4]")] * 40:
        document.edit((at, at + len(before), operator))
        before = operator
        outline = client.ask("textDocument/documentSymbol", document.params())
        expected.append((outline, f"{operator} → FLOAT {shape}"))
        if len(expected) % 7 < 3:
            document.diagnostics()
    for request, detail in expected:
        (graph,) = client.reply(request)["result"]
        assert [each["detail"] for each in graph["children"] if each["name"] == "v151"] == [detail]


def test_an_edit_that_changes_no_shape_still_finds_that_a_weight_file_has_changed(client, tmp_path):
    weights = tmp_path / "w.bin"
    weights.write_bytes(bytes(4096))
    text = HEADER + 'g (float[1024] x) => (y) <float[1024] w = ["location": "w.bin"]> {\n  y = Add (x, w)\n}\n'
    document = client.open(text, (tmp_path / "m.onnxtxt").as_uri())
    at = text.index("Add")
    assert document.diagnostics() == []
    for operator, size, codes in [("Sub", 100, ["external-data"]), ("Mul", 4096, []), ("Div", 4096, [])]:
        weights.write_bytes(bytes(size))
        document.edit((at, at + 3, operator))
        assert [each["code"] for each in document.diagnostics()] == codes


def test_an_edit_that_changes_no_shape_follows_a_link_to_other_weights(client, tmp_path):
    for name, shape in [("fits.bin", [2, 6]), ("other.bin", [5, 5])]:
        (tmp_path / name).write_bytes(struct.pack("<2q", *shape))
        os.utime(tmp_path / name, (1, 1))
    link = tmp_path / "w.bin"
    link.symlink_to("fits.bin")
    nodes = "{\n  a = Relu (x)\n  y = Reshape (a, s)\n}\n"
    text = HEADER + 'g (float[3, 4] x) => (y) <int64[2] s = ["location": "w.bin", "length": "16"]> ' + nodes
    document = client.open(text, (tmp_path / "m.onnxtxt").as_uri())
    assert document.diagnostics() == []
    link.unlink()
    link.symlink_to("other.bin")
    document.edit((text.index("Relu"), text.index("Relu") + 4, "Tanh"))
    assert "cannot reshape" in document.diagnostics()[0]["message"]


def test_an_edit_that_changes_no_shape_finds_a_base_that_has_come(client, tmp_path):
    text = '# onnx-lsp base: ["location": "base.onnx", "xxh3": "0123456789abcdef"]\n' + SMALL
    document = client.open(text, (tmp_path / "m.onnxtxt").as_uri())
    assert document.diagnostics() == []
    (tmp_path / "base.onnx").write_bytes(CORPUS[0].read_bytes())
    document.edit((text.index("Relu"), text.index("Relu") + 4, "Tanh"))
    assert [each["code"] for each in document.diagnostics()] == ["base-changed"]
