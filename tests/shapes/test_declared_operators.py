"""A project's own operators have hover, completion, checks and shapes."""

import json
import shutil

import pytest
from support.tool import ROOT, faults, inspect, run

HEADER = '<ir_version: 10, opset_import: ["" : 21, "com.example" : 1]>\n'
DOMAIN = '<domain: "com.example", opset_import: ["" : 18]>\n'
MORE = f"""
{DOMAIN}Mix <gain: float = 1.0, note> (x, y, mask) => (z, kept) {{
  has_mask = OptionalHasElement (mask)
  z = Add (x, y)
  kept = NonZero (z)
}}
{DOMAIN}Scramble (x) => (y) {{ y = Identity (x) }}
{DOMAIN}Window (x, k) => (y) {{ y = Conv (x, k) }}
{DOMAIN}Score (float[n, k] a, float[m, k] b) => (float[n, m] scores) {{ }}
"""


@pytest.fixture
def project(tmp_path):
    shutil.copytree(ROOT / "examples/project", tmp_path, dirs_exist_ok=True)
    (tmp_path / "operators.onnxtxt").write_text((tmp_path / "operators.onnxtxt").read_text() + MORE)
    (tmp_path / "onnx-lsp.json").write_text("{}")
    return tmp_path


def model(folder, nodes):
    inputs = "float[b, n, 3] cloud, float[4, 3] p, float[5, 3] q, int64[4, 3] whole"
    (path := folder / "m.onnxtxt").write_text(f"{HEADER}g ({inputs}) => (y) {{\n{nodes}\n}}\n")
    return path


def test_a_body_or_declared_types_give_the_results_shapes(project):
    nodes = """y = com.example.FarthestPoints <count = 7> (cloud)
    z, first = com.example.Mix <note = "a"> (p, p)
    w, second = com.example.Mix <note = [1], gain = 2.0> (p, p, q)
    scores = com.example.Score (p, q)"""
    values = inspect(path := model(project, nodes))
    assert [(values[name]["dtype"], values[name]["shape"]) for name in ("y", "z", "scores")] == [
        ("INT64", ["b", 7]),
        ("FLOAT", [4, 3]),
        ("FLOAT", [4, 5]),
    ]
    assert values["first"]["shape"][1] not in (None, values["second"]["shape"][1])
    assert faults(path) == []


def test_what_a_body_computes_is_not_taken_for_what_the_operator_does(project):
    values = inspect(model(project, "s = Shape (p) t = com.example.Scramble (s) y = Reshape (p, t)"))
    assert values["t"]["shape"] == [2] and values["y"]["shape"] != [4, 3]


@pytest.mark.parametrize(
    ("node", "code"),
    [
        ("y = com.example.FarthestPoints (cloud)", "missing-attribute"),
        ("y = com.example.FarthestPoints <cuont = 1> (cloud)", "unknown-attribute"),
        ("y = com.example.FarthestPoints <count = 1.5> (cloud)", "attribute-type"),
        ("y = com.example.FarthestPoints <count = 1> (p)", "rank-mismatch"),
        ("y = com.example.FarthestPoints <count = 1> (cloud, p)", "input-count"),
        ("y = com.example.Score (p, whole)", "type-mismatch"),
        ("t = Transpose (q) y = com.example.Score (p, t)", "shape-mismatch"),
        ("y = com.example.Mix <note = 1> (p, q)", "shape-mismatch"),
        ("y = com.example.Mix <note = 1> (p)", "input-count"),
        ("y = com.example.Scrambel (p)", "unknown-operator"),
    ],
)
def test_a_use_is_checked_against_the_declaration(project, node, code):
    assert [(each["line"], each["code"]) for each in faults(model(project, node))] == [(3, code)]


def test_the_target_is_taken_to_have_a_declared_operator(project):
    run("check", project / "sampler.onnxtxt", "--target", "onnxruntime")
    (project / "operators.onnxtxt").unlink()
    assert "[target-operator]" in run("check", project / "sampler.onnxtxt", "--target", "onnxruntime", code=1).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DOMAIN + "F (x) => (y) {\n y = Rleu (x) }", "line 3: the default domain has no operator"),
        (DOMAIN.replace("com.example", "") + "Relu (x) => (y) { y = Neg (x) }", "a domain of its own"),
    ],
)
def test_a_faulty_declaration_is_named(project, text, words):
    (project / "operators.onnxtxt").write_text(text)
    assert words in run("inspect", project / "sampler.onnxtxt", code=2).stderr


def test_the_editor_shows_completes_and_finds_a_declared_operator(client, project):
    declarations = project / "operators.onnxtxt"
    declarations.write_text(declarations.read_text().replace("Picks some", "[Picks](command:x) some"))
    document = client.open((path := project / "sampler.onnxtxt").read_text(), path.as_uri())
    hover = document.hover("Far|thest")
    assert "this project declares" in hover and "lie far apart" in hover and "[Picks](" not in hover
    assert "INT64 [batch, 16]" in document.hover("pick|ed =")
    (place,) = document.request("definition", "Far|thest")
    assert (place["uri"], place["range"]["start"]) == (declarations.as_uri(), {"line": 1, "character": 0})
    assert any("Scramble" in each["label"] for each in document.request("completion", "order = |Cast")["items"])

    declarations.write_text(declarations.read_text().replace("int64[1] {0}", "int8[1] {0}"))
    document.edit((0, 0, "\n"))
    assert "INT8 [batch, 16]" in document.hover("pick|ed =")


def test_what_a_body_shows_of_a_size_goes_with_the_node(client, project):
    inputs = "float[1, 2, w] signal, float[3, 2, 5] kernel"
    text = f"""{HEADER.replace("21", "9")}g ({inputs}) => (wide, after) {{
      wide = com.example.Window (signal, kernel)
      after = Slice <axes = [2], starts = [0], ends = [4]> (signal)
    }}"""
    document = client.open(text, (project / "m.onnxtxt").as_uri())
    assert "FLOAT [1, 2, 4]" in document.hover("aft|er =")
    call = "com.example.Window (signal, kernel)"
    document.edit((text.index(call), text.index(call) + len(call), "Relu (signal)"))
    assert "FLOAT [1, 2, min(" in document.hover("aft|er =")


def test_a_quick_fix_starts_a_declaration_and_a_project(fresh, tmp_path):
    (folder := tmp_path / "models").mkdir()
    path = model(folder, 'y, z = com.example.Blur <radius = 2> (p, "", q)\nw = com.example.Sharpen (p)')
    document = fresh.initialize(rootUri=tmp_path.as_uri()).open(path.read_text(), path.as_uri())
    for name in ("Blur", "Sharpen"):
        at = document.cursor("|" + name)
        asked = {"range": document.range(at, at), "context": {"diagnostics": [], "only": ["quickfix"]}}
        *others, fix = document.request("codeAction", **asked)
        assert fix["title"] == f"Declare 'com.example.{name}' in the project"
        fresh.request("workspace/executeCommand", fix)
        assert document.request("codeAction", **asked) == others
    assert json.loads((tmp_path / "onnx-lsp.json").read_text()) == {"operators": ["operators.onnxtxt"]}
    assert run("check", tmp_path, "--strict").stderr == "2 files: 0 errors, 0 warnings\n"
    assert inspect(path)["y"]["shape"] is None


def fixes_at(document, word):
    at = document.cursor("|" + word)
    return document.request(
        "codeAction", range=document.range(at, at), context={"diagnostics": [], "only": ["quickfix"]}
    )


@pytest.mark.parametrize(
    ("stated", "nodes", "declared"),
    [
        ("int64[b, 16] r", "r = @ (cloud) y = Gather (p, r)", "Op (float[x_dim0, ?, ?] x) => (int64[x_dim0, 16] y)"),
        ("float[b, n, 3] r", "r = @ (p, cloud) y = Add (r, cloud)", "y = Identity (x1)"),
        ("bool[] r", "r = @ (p) y = Not (r)", "Op (x) => (bool[] y)"),
        ("float[4] r, int64[5] s", "r, s = @ (p, q) y = Gather (r, s)", "=> (float[4] y0, int64[5] y1)"),
        ("float[4] r, float[5] s", "r = @ (p) s = @ (q) y = Concat <axis = 0> (r, s)", "=> (float[x_dim0] y)"),
        ("float[2] r, float[7] s", "r = @ <k = 2> (p) s = @ <k = 7> (p) y = Neg (s)", "Op <k> (x) => (float[?] y)"),
        ("float[2] r, int64[2] s", "r = @ (p) s = @ (whole) y = Gather (r, s)", "Op (x) => (y)"),
        ("float[2] r", "r = @ <k = [2]> (p) s = @ (q, p) y = Add (s, p)", "Op <k: ints = []> (x0, x1) => (y)"),
        ("float[4] r", "r = @ <n = 4> (p) s = @ <n = 5> (p) y = Add (s, q)", "Op <n> (x) => (y)"),
        ("float[4, 3] t", "r = @ (p) t = Neg (p) y = Gather (t, r)", "Op (x) => (y)"),
    ],
)
@pytest.mark.parametrize("dimensions", [{}, {"b": 3}])
def test_a_declaration_keeps_what_the_model_states(fresh, tmp_path, stated, nodes, declared, dimensions):
    path = model(tmp_path, nodes.replace("@", "com.example.Op"))
    path.write_text(path.read_text().replace("=> (y)", f"=> (y) <{stated}>"))
    before = inspect(path)
    fresh.initialize(rootUri=tmp_path.as_uri(), initializationOptions={"dimensions": dimensions})
    fresh.request("workspace/executeCommand", fixes_at(fresh.open(path.read_text(), path.as_uri()), "Op")[-1])
    assert declared in (tmp_path / "operators.onnxtxt").read_text()
    assert run("check", tmp_path, "--strict").stderr == "2 files: 0 errors, 0 warnings\n"
    after = inspect(path)
    assert (after["r"]["dtype"], after["r"]["shape"]) == (before["r"]["dtype"], before["r"]["shape"])


@pytest.mark.parametrize("operator", ["org.pytorch.aten.ATen", "org.pytorch.aten.cumprod", "com.example.cumprod"])
def test_what_an_exporter_could_not_translate_is_not_offered_for_declaring(client, operator):
    domain, name = operator.rsplit(".", 1)
    header = f'<ir_version: 10, opset_import: ["" : 21, "{domain}" : 1]>\n'
    document = client.open(header + f"g (float[2] x) => (float[2] y) {{ y = {operator} (x) }}")
    titles = [each["title"] for each in fixes_at(document, name)]
    assert any(title.startswith("Declare") for title in titles) == (domain == "com.example")
