"""A text of rules in an editor, the search for nodes like some, and a project's rules as lints."""

import json
import random
import re

import pytest
from support.models import CORPUS, name_of
from support.tool import ROOT, run, with_header

LLAMA = ROOT / "tests/corpus/llama_script.onnx"
MODEL = with_header("""g (float[n, 4] a, float[4] b) => (y, z) {
  one = Constant <value_float = 1.0> ()
  r = Div (one, b)
  y = Mul (r, a)  # scaled
  s = Sigmoid (a)
  z = Mul (a, s)
}
""")
RULES = """# One division is quicker.
over: Mul(x, Div(1, y)) => Div(x, y)

# A gate.
let gate(v) = Sigmoid(v) | HardSigmoid(v, alpha=0.2)
Mul(x, gate(x)) where rank(x) == 2
"""


def open_rules(client, text):
    return client.open(text, f"file:///rules/{client.last_id}/my.onnxrules")


def test_faults_are_shown_as_they_are_typed(client):
    rules = open_rules(client, RULES)
    assert rules.diagnostics() == []
    at = rules.cursor("=> |Div")
    rules.edit((at, at + 3, "Dvi"))
    (fault,) = rules.diagnostics()
    assert (fault["code"], rules.slice(fault["range"])) == ("invalid-rule", "Dvi") and "'Div'" in fault["message"]
    rules.close()


def test_hover_completion_and_definition(client):
    rules = open_rules(client, RULES)
    assert "Div (A, B)" in rules.hover("=> Di|v") and "axes" in rules.hover("ra|nk")
    assert "A gate" in rules.hover("x, ga|te") and "alpha" in rules.hover("al|pha")
    assert rules.request("hover", "One divi|sion") is None
    (place,) = rules.request("definition", "x, ga|te")
    assert rules.line(place["range"]).startswith("let gate")
    labels = [each["label"] for each in rules.request("completion", "(v, |alpha")["items"]]
    assert {"beta=", "v", "gate", "rms_norm", "shape", "Relu", "com.microsoft.Gelu"} <= set(labels)
    assert not any(each.startswith("_") for each in labels)
    assert rules.request("completion", "A ga|te.")["items"] == []
    rules.close()


def test_every_request_is_answered_in_every_prefix(fresh):
    fresh.initialize().open(MODEL)
    rules = open_rules(fresh, "")
    for end in range(0, len(RULES), 3):
        rules.edit((0, len(rules.text), RULES[:end]))
        for method in ("hover", "completion", "definition", "signatureHelp", "codeLens", "documentSymbol"):
            rules.request(method, end)
    assert rules.request("formatting", options={}) is None
    rules.close()


def test_a_lens_has_the_matches_in_the_open_models(fresh):
    capabilities = {"workspace": {"codeLens": {"refreshSupport": True}}}
    fresh.initialize(capabilities=capabilities, initializationOptions={"commands": True})
    rules = open_rules(fresh, RULES)

    def lenses():
        return [each["command"] for each in rules.request("codeLens")]

    assert {each["title"] for each in lenses()} == {"Open a model to see the matches"}
    model = fresh.open(MODEL.replace("Sigmoid", "Tanh"), "file:///small.onnxtxt")
    fresh.wait_for(lambda message: message.get("method") == "workspace/codeLens/refresh")
    over, gate = lenses()
    assert over["title"] == "1 match in small.onnxtxt" and "nearest miss" in gate["title"]
    assert [model.line(each["range"]) for each in over["arguments"][1]] == ["y = Mul (r, a)  # scaled"]
    fresh.view(LLAMA), fresh.view(LLAMA, compact=True)
    assert sorted(each["title"] for each in lenses())[:2] == [
        "1 match in small.onnxtxt",
        "5 matches in llama_script.onnx",
    ]
    assert len(lenses()) == 3


def test_selected_nodes_offer_to_find_their_like(fresh):
    client = fresh.initialize()
    model = client.open(MODEL)
    selection = model.range(model.cursor("|one = Constant"), model.cursor("|s = Sigmoid"))
    actions = model.request("codeAction", range=selection, context={"diagnostics": []})
    (action,) = (each for each in actions if each["title"] == "Find nodes like these")
    client.request("workspace/executeCommand", {key: action[key] for key in ("command", "arguments")})
    shown = client.wait_for(lambda message: message.get("method") == "window/showMessage")
    assert shown["params"]["message"] == "1 match of Mul(Div(1.0, x), y), on line 5"
    model.close()


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_the_pattern_of_a_selection_finds_that_selection(client, path):
    view, chance = client.view(path), random.Random(0)
    calls = [each.span() for each in re.finditer(r"::(?!Constant\()\w+(?=\()", view.text)]
    for last in chance.sample(range(len(calls)), min(len(calls), 25)):
        selection = view.range(calls[max(0, last - chance.randrange(12))][0] - 15, calls[last][1])
        pattern = client.request("onnx/pattern", view.params(range=selection))
        found = client.request("onnx/find", view.params(pattern=pattern))
        assert selection["end"] in [each["range"]["end"] for each in found["locations"]], (pattern, found)
    view.close()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "onnx-lsp.json").write_text('{"rules": ["team.onnxrules"]}')
    (tmp_path / "team.onnxrules").write_text(RULES)
    (tmp_path / "model.onnxtxt").write_text(MODEL)
    return tmp_path


def test_check_reports_a_project_s_rules(project):
    found = json.loads(run("check", project, "--json", "--strict", code=1).stdout)["diagnostics"]
    assert [(each["code"], each["severity"]) for each in found] == [("project-rule", "warning")] * 2
    assert found[0]["message"] == "over: One division is quicker."
    assert "Mul(x, gate(x))" in found[1]["message"]
    run("check", project, "--strict", "--ignore", "project-rule")
    run("check", project, "--fix")
    assert (project / "model.onnxtxt").read_text() == MODEL


def test_a_project_with_a_faulty_rule_says_where(project):
    (project / "team.onnxrules").write_text(RULES.replace("rank", "rnak"))
    assert "team.onnxrules:6:" in run("check", project / "model.onnxtxt", code=2).stderr
    (project / "onnx-lsp.json").unlink()
    assert "[invalid-rule]" in run("check", project / "team.onnxrules", code=1).stderr


def test_a_project_s_rule_has_a_quick_fix(client, project):
    model = client.open(MODEL, (project / "model.onnxtxt").as_uri())
    published = client.wait_for(lambda message: "project-rule" in str(message) and model.uri in str(message))
    over = published["params"]["diagnostics"][0]
    actions = model.request("codeAction", range=over["range"], context={"diagnostics": [over], "only": ["quickfix"]})
    assert [each["title"] for each in actions] == ["Apply the rule 'over'"]
    model.apply(actions[0]["edit"]["changes"][model.uri])
    assert "{\n  y = Div (a, b)  # scaled\n  s = " in model.text
    model.close()


def test_an_editor_rewrites_with_rules(client, project):
    model = client.open(MODEL)
    for options in ({"rules": [(project / "team.onnxrules").as_uri()]}, {"replace": [RULES.splitlines()[1]]}):
        result = client.request("onnx/rewrite", model.params(**options))
        assert result["verified"] and "y = Div (a, b)" in result["after"]
    assert "did you mean" in client.request("onnx/checkRewrite", model.params(replace=["Rleu(x) => x"]))
    model.close()
