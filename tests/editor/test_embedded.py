"""ONNX text in the string literals of Python and C++."""

import ast
import json
from pathlib import Path

import onnx
import pytest
from support.oracles import rejects
from support.tool import run

GRAPH = "g (float[n, 3] x) => (float[n, 3] y) {\n  a = Relu (x)\n  y = Add (a, missing)\n}"
MODEL = '<ir_version: 10, opset_import: ["" : 21]>\n' + GRAPH
ESCAPED = MODEL.replace('"', '\\"').replace("\n", "\\n")
SOURCES = {
    "triple.py": f'x = "𝒳"  # it\'s\nmodel = onnx.parser.parse_model("""{MODEL}""")\n',
    "raw.py": f"text = r'''\n{MODEL}\n'''\n",
    "crlf.py": f'text = """\\\n{MODEL}"""\n'.replace("\n", "\r\n"),
    "escaped.py": f'text = "{ESCAPED}"\n',
    "pieces.py": "parse_graph(\n" + "".join(f'    "{line}\\n"  # a "comment"\n' for line in GRAPH.splitlines()) + ")\n",
    "sized.py": 'text = f"""' + MODEL.replace("{", "{{").replace("}", "}}").replace("21", "{opset}") + '"""\n',
    "raw.cc": f'int big = 1\'000; char q = \'"\'; /* " */\nconst char* code = R"ONNX(\n{MODEL}\n)ONNX";\n',
    "escaped.cpp": f'auto code = "{ESCAPED}";\n',
}


@pytest.mark.parametrize("name", SOURCES)
def test_hover_jump_and_faults_are_at_their_places(client, tmp_path, name):
    document = client.open(SOURCES[name], (tmp_path / name).as_uri())
    assert [(each["code"], document.slice(each["range"])) for each in document.diagnostics()] == [
        ("undefined-value", "missing")
    ]
    assert "a: FLOAT [n, 3]" in document.hover("(|a,")
    (producer,) = document.request("definition", "(|a,")
    assert producer["range"] == document.range(document.cursor("|a = "), document.cursor("a| = "))
    assert len(document.request("references", "(|a,", context={"includeDeclaration": True})) == 2
    hints = document.request("inlayHint", range=document.range(0, len(document.text)))
    assert hints[0]["position"] == producer["range"]["end"]
    assert document.request("hover", 1) is None and document.request("formatting") is None

    (tmp_path / name).write_bytes(document.text.encode())
    (found,) = json.loads(run("check", tmp_path / name, "--json", code=1).stdout)["diagnostics"][:1]
    assert document.text.splitlines()[found["line"] - 1][found["column"] - 1 :].startswith("missing")


@pytest.mark.parametrize(
    "source",
    [
        'parse_model(f"""<ir_version: 10> g ({dtype}[{shape}] x) => (float y) {{ {body}\n y = {op} (z) }}""")',
        'parse_graph("g (float x) => (float y) {{ y = {} (x) }}".format(op))',
        'parse_graph("g (%s x) => (float y) { y = Neg (%(name)s) }" % values)',
        'parse_graph("g (float x) => (float y) {" + body + "}")',
        'script = "items.map((a) => (b) { return 1; })"',
        '"""Takes (a, b) => (c) {like this}."""',
        'rust = "match (x) => (y) { a = b }"',
        '# parse_graph("g (float x) => (float y) { y = Neg (z) }")',
    ],
)
def test_placeholders_and_other_strings_have_no_faults(client, source):
    document = client.open(source, "file:///project/quiet.py")
    assert document.diagnostics(4) == []
    client.unread.clear()


def test_a_client_for_these_files_is_offered_nothing_that_their_servers_do(fresh):
    offered = fresh.initialize(initializationOptions={"embedded": True}).capabilities
    assert "hoverProvider" in offered and not {
        "documentFormattingProvider",
        "renameProvider",
        "semanticTokensProvider",
    } & set(offered)


def upstream_rejects(text):
    def check():
        model = onnx.parser.parse_model(
            text if "ir_version" in text else '<ir_version: 10, opset_import: ["" : 17]>' + text
        )
        onnx.checker.check_model(model, full_check=True)

    return rejects(check) is not False


@pytest.mark.optimised
def test_in_upstream_s_own_tests_only_what_it_rejects_is_reported():
    files = sorted((Path(onnx.__file__).parent / "test").rglob("*.py"))
    found = json.loads(run("check", "--json", *files, code=1).stdout)["diagnostics"]
    wrong = []
    for each in (each for each in found if each["severity"] in ("error", "warning")):
        nodes = ast.walk(ast.parse(Path(each["file"]).read_text()))
        around = [
            node for node in nodes if isinstance(node, ast.Constant) and node.lineno <= each["line"] <= node.end_lineno
        ]
        if not any("=>" in str(node.value) and upstream_rejects(node.value) for node in around):
            wrong.append(f"{Path(each['file']).name}:{each['line']}: {each['message']}")
    assert len(found) > 5 and wrong == []


@pytest.mark.parametrize("node", ["{nodes}", "y = {op} (x)", "y = Add ({first}, {second})"])
def test_a_value_may_be_used_by_a_placeholder(client, node):
    text = f'parse_graph(f"""g (float[2] x, float[2] w) => (y) {{{{\n  {node}\n}}}}""")'
    assert "No uses, unless in a placeholder" in client.open(text, f"untitled:{len(node)}.py").hover("] |w")
