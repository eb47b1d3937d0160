"""Each diagnostic on its token. A line of carets marks the one above it; nothing else may be reported."""

import os
import pty
import re
import subprocess

import pytest
from support.tool import EXECUTABLE, HEADER, ROOT, run, with_header

MARK = re.compile(r" *# *(\^+) (\S+): (.*)")
LOCAL = '<ir_version: 10, opset_import: ["" : 21, "l" : 1]>\n'
FUNCTION = '<domain: "l", opset_import: ["" : 21, "l" : 1]>'


def body(nodes, inputs="float[n, 4] x", outputs="y"):
    return f"g ({inputs}) => ({outputs}) {{{nodes}\n}}"


CASES = [
    body("""
    y = Add (x, x
    #           ^ syntax: expected ')'"""),
    body("""
    hidden = Relu (x)
    a = Neg (hiden)
    #        ^^^^^ undefined-value: did you mean 'hidden'?
    y = Add (a, hiden)"""),
    """g (float x) => (float y) {}
#                     ^ missing-output: nothing produces the output 'y'""",
    body("""
    y = Relu (x)
    y = Neg (x)
  # ^ redefined-value: already defined"""),
    body(
        """
    y = If (c) <else_branch = e () => (u) { u = Neg (x) }, then_branch = t () => (x) {
      x = Constant <value = float[1, 4] {1, 2, 3, 4}> ()
    # ^ shadowed-value: outside this subgraph
    }>""",
        "float[1, 4] x, bool c",
    ),
    body(
        """
    y = If (c) <else_branch = e () => (u) { u = Neg (x) }, then_branch = t () => (x) {}>
    #                                                                             ^ outer-output: Identity""",
        "float[1, 4] x, bool c",
    ),
    body("""
    y = Neg (a)
    #        ^ use-before-definition: topological
    a = Relu (x)"""),
    body("""
    a = Add (x, y)
    #           ^ cycle: own result
    y = Relu (a)"""),
    body("""
    [same] a = Relu (x)
    [same] y = Relu (a)
   # ^^^^ duplicate-node-name: node 0 already has"""),
    """g (x) => (y) { y = Relu (x) }
 # ^ missing-type: needs a type""",
    f"""{LOCAL}g (float x) => (y) {{ y = l.F (x) }} {FUNCTION}
F (a) => (b) {{ b = l.F (a) }}
#                  ^^^ recursive-function: cannot be recursive""",
    f"""{LOCAL}g (float x) => (y) {{ y = l.F (x) }} {FUNCTION} F (a) => (b) {{ b = Neg (a) }} {FUNCTION}
  F (a) => (b) {{ b = Abs (a) }}
# ^ redefined-function: already defined""",
    body("""
    y = Flatten <axis: int = @at> (x)
    #                        ^^^ undefined-attribute: only inside a function"""),
    body("""
    y = Rleu (x)
    #   ^^^^ unknown-operator: did you mean 'Relu'?"""),
    body("""
    y = RMSNormalization (x, x)
    #   ^^^^^^^^^^^^^^^^ operator-too-new: needs opset 23"""),
    body("""
    y = Upsample (x, x)
    #   ^^^^^^^^ deprecated-operator: use Resize"""),
    body("""
    y = com.microsoft.Gelu (x)
    #   ^^^^^^^^^^^^^^^^^^ domain-not-imported: com.microsoft"""),
    """<ir_version: 10, opset_import: ["" : 99]> g (float x) => (x) {}
#                               ^^^^^^^ opset-version: is newer than""",
    """  <ir_version: 2, opset_import: ["" : 9]> g (float x) => (x) {}
# ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ ir-version: needs ir_version 3""",
    body("""
    a = Add (x)
    #   ^^^ input-count: Add takes 2 inputs (A, B), not 1
    y, z = Relu (a)
    #  ^ output-count: gives 1 output"""),
    body("""
    a = Concat (x, x)
    #   ^^^^^^ missing-attribute: 'axis'
    b = Concat <axsi = 0> (a, a)
    #           ^^^^ unknown-attribute: did you mean 'axis'?
    c = Concat <axis = 0.5> (b, b)
    #                  ^^^ attribute-type: has type int, not float
    d = Gelu <approximate = "tan"> (c)
    #                       ^^^^^ attribute-value: one of none, tanh
    e = Flatten <axis = 0, axis = 1> (d)
    #                      ^^^^ duplicate-attribute: twice
    y = Unsqueeze <axes = [0]> (e)
    #              ^^^^ attribute-is-input: input of Unsqueeze since opset 13"""),
    body(
        """
    a = Add (x, i)
    #           ^ type-mismatch: 'i' is INT64 and 'x' is FLOAT
    y = Sqrt (i)
    #         ^ type-mismatch: one of""",
        "float[n, 4] x, int64[4] i",
    ),
    body(
        """
    a = Add (x, w)
    #   ^^^ shape-mismatch: cannot broadcast [n, 4] with [3, 5]
    b = MatMul (x, w)
    #   ^^^^^^ shape-mismatch: 'x' [n, 4] and 'w' [3, 5]
    c = Concat <axis = 0> (x, w)
    #   ^^^^^^ shape-mismatch: 4 and 5
    d = Conv (image, kernel)
    #   ^^^^ shape-mismatch: channels
    to = Constant <value_ints = [2, 8]> ()
    e = Reshape (w, to)
    #   ^^^^^^^ shape-mismatch: 15
    f = Gemm (image, w)
    #         ^^^^^ rank-mismatch: has rank 4
    h = Softmax <axis = 2> (x)
    #                   ^ axis-range: from -2 to 1
    y = Sum (a, b, c, d, e, f, h)""",
        "float[n, 4] x, float[3, 5] w, float[1, 3, 8, 8] image, float[2, 4, 3, 3] kernel",
    ),
    """g (float[2, 4] x) => (float[2, 5] y, int64[2, 4] z) { y = Relu (x)  z = Neg (x) }
#                     ^^^^^^^^^^^ declared-shape: but is FLOAT [2, 4]
#                                    ^^^^^^^^^^^ declared-type: but is FLOAT [2, 4]""",
    """g (float[n, 4] x) => (float[7, 4] y) { y = Relu (x) }
#                     ^^^^^^^^^^^ fixed-dimension: really has n""",
    body("""
    to = Constant <value_ints = [1, 2, 2]> ()
    y = Reshape (x, to)
    #   ^^^^^^^ pinned-dimension: n is 1"""),
    body("""
    to = Constant <value_ints = [1, -1]> ()
    y = Reshape (x, to)
    #   ^^^^^^^ swallowed-batch: reshape to [-1, 4]"""),
    body(
        """
    y = If (c) <then_branch = t () => (u) { u = Neg (x) }, else_branch = e () => (v) { v = Shape (x) }>
    #   ^^ branch-mismatch: INT64
    z = Loop (, c) <body = b (int64 i) => (i) {}>
    #   ^^^^ subgraph-signature: input""",
        "float[n, 4] x, bool c",
    ),
    HEADER.replace("21", "26")
    + body("""
    y = BitCast <to = 7> (x)
    #   ^^^^^^^ inference: bit-width"""),
    """g () => (w, v) <float[3] w = {1, 2},
#                            ^^^^^^ tensor-data: needs 3 elements
  float[3] v = ["location": "../v"]> {}
#              ^^^^^^^^^^^^^^^^^^^^ external-data: outside the model's folder""",
]
UNUSED = f"""{LOCAL}g (float x, float idle) => (x) <float w = {{1}}> {{
#                 ^^^^ unused-input: 'idle'
#                                     ^ unused-initializer: 'w'
  y = Neg (w)
# ^^^^^^^^^^^ unused-node: no output
}} {FUNCTION}
  F (a) => (a) {{}}
# ^ unused-function: nothing calls"""


def marks(text):
    marked = 0
    for number, line in enumerate(text.split("\n")):
        if found := MARK.match(line):
            yield (marked, *found.span(1), found[2]), found[3]
        else:
            marked = number


@pytest.mark.parametrize("text", [*CASES, UNUSED], ids=lambda text: MARK.search(text)[2])
def test_each_fault_is_on_its_token_and_nothing_else_is_reported(client, text):
    expected = dict(marks(text := with_header(text)))
    found = {}
    for each in client.open(text).diagnostics(4 if "unused" in text else 2):
        start, end = each["range"]["start"], each["range"]["end"]
        found[start["line"], start["character"], end["character"], each["code"]] = each["message"]
    assert sorted(found) == sorted(expected)
    for place, words in expected.items():
        assert words in found[place]


def test_a_mismatch_points_to_both_producers(client):
    document = client.open(HEADER + body("\n a = Relu (x)\n b = Transpose (x)\n y = Add (a, b)", "float[3, 4] x"))
    [fault] = document.diagnostics()
    assert [document.slice(each["location"]["range"]) for each in fault["relatedInformation"]] == ["a", "b"]


def codes_in_source():
    """Each entry of the table of codes, as its constant, name, severity and meaning."""
    families = re.findall(r"codes::(\w+)_family", (ROOT / "src/model/codes.cpp").read_text())
    table = "".join((ROOT / f"include/onnx_lsp/model/codes/{family}.h").read_text() for family in families)
    entries = re.findall(r'constexpr Code (\w+)\{\s*"([a-z0-9-]+)",\s*Severity::(\w+),\s*(".*?")\};', table, re.S)
    assert len(entries) == table.count("inline constexpr Code")
    return [(constant, name, level.lower(), re.sub(r'"\s*"|"', "", text)) for constant, name, level, text in entries]


def test_the_manual_s_table_is_that_of_the_source():
    rows = re.findall(r"(?m)^\| `([a-z0-9-]+)` \| (\w+) \| (.*?) \|", (ROOT / "docs/diagnostics.md").read_text())
    assert rows == [entry[1:] for entry in codes_in_source()]


def test_every_code_is_reported_somewhere_and_has_a_case():
    source = "".join(
        path.read_text() for folder in ("src", "include", "server") for path in (ROOT / folder).rglob("*.*")
    )
    assert {entry[0] for entry in codes_in_source()} == set(re.findall(r"codes::(\w+)\b(?<!_family)", source))
    about_files = {"unreadable", "base-changed", "not-binary"}
    about_runs = {"run-failed", "non-finite", "run-difference"}
    tests = "".join(
        (ROOT / f"tests/checks/test_{name}.py").read_text()
        for name in ("target", "weight_checks", "gate", "unfused_pairs")
    )
    tests += "".join(
        (ROOT / "tests" / each).read_text() for each in ("unit/target_test.cpp", "rules/test_rules_in_editors.py")
    )
    about_deploying = {entry[1] for entry in codes_in_source() if entry[1] in tests}
    marked = {place[3] for text in [*CASES, UNUSED] for place, _ in marks(text)}
    assert {entry[1] for entry in codes_in_source()} == marked | about_files | about_runs | about_deploying


def test_every_code_can_be_ignored():
    run("check", "-", *(f"--ignore={entry[1]}" for entry in codes_in_source()), stdin=HEADER + body("y = Rleu (x)"))


def test_check_is_in_colour_on_a_terminal_alone(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(HEADER + body("\n y = Rleu (x)"))
    reader, terminal = pty.openpty()
    subprocess.run([EXECUTABLE, "check", path], stderr=terminal, env={})
    assert b"\x1b[31m^^^^\x1b[0m" in os.read(reader, 4096)
    assert "|      ^^^^\n" in run("check", path, code=1).stderr
