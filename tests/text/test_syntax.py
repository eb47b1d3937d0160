"""Text as people save, paste and break it."""

import re

import onnx
import pytest
from support.tool import HEADER, ROOT, faults, inspect, run

TEXT = (ROOT / "examples/control_flow.onnxtxt").read_text()
DISPLAY = (ROOT / "tests/samples/control_flow.onnxir").read_text()
LOG = """2026-01-05 10:00:01 | INFO | exporting <class 'Net'> to "graph" (50% done) {'opset': 21}
Traceback (most recent call last):
  File "<stdin>", line 1, in <module>
print(model)
>>> print(text)
"""
VARIANTS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("  ", "\t"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "trailing space": lambda text: text.replace("\n", "  \n"),
    "no indentation": lambda text: re.sub(r"(?m)^ +", "", text),
    "no-break spaces": lambda text: text.replace("  ", "\u00a0\u00a0"),
    "log around": lambda text: LOG + text + "\n>>> ",
    "log on the first line": lambda text: "DEBUG:root:model: " + re.sub(r"^#.*\n", "", text),
    "fenced": lambda text: f"```\n{text}\n```\n",
    "half an arrow": lambda text: text.replace("\ufe0f", ""),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("text", [TEXT, DISPLAY], ids=["text", "display"])
def test_a_variant_gives_what_the_clean_text_gives(text, variant):
    convert = ("convert", "-", "--to", "onnx")
    assert run(*convert, stdin=VARIANTS[variant](text)).stdout == run(*convert, stdin=text).stdout


@pytest.mark.parametrize(
    "text",
    [
        'g (float[N, ?, "a b"] "x.1", float[] r, float s) => (float[N] y) {'
        ' ["n 1"] y = a.b.Op:fast ("x.1", , r, "", s,) }',
        "g (seq(float[2]) a, map(int64, float[1]) b, optional(seq(int8)) c, sparse_tensor(float[3]) d) => () {}",
        'g (int64[2] a = {1, -2}) => () <string[2] s = {"a\\"", "b\nc"}, '
        "float16[1] h = {15360}, bool[2] b = {1, 0}> {}",
        "g () => () <float[4] f = {1e-3, -inf, 2., 7}, double d = {0.1}, uint64 u = {18446744073709551615}> {}",
        'g () => () <float[9] w = ["location": "w.bin", "offset": "4"], float[n] v> {}',
        'g () => () { a, , b = Op <i = -1, f = 1e3, g: float = 2., s = "x", '
        "e: ints = [], l = [1.0, 2.5], n = inf> () }",
        "g () => () { a = Op () <t = float[1] {1}, u = int64 name = {2}, p = seq(float[n])>  = Sink (a) }",
        "g () => () {\n a,\n b = Op ()\n [label]\n c = If (a) <\n then_branch = t (float x)\n => (x) {}\n> }",
        'g () => () {}\n<domain: "d", overload: "o", opset_import: ["" : 1]>\n'
        "F <a, b: int = 2> (float[2] x) => (y) <float z> { y = Op <k: int = @a> (x) }",
    ],
)
def test_onnx_text_is_read_as_upstream_reads_it(text):
    ours = run("convert", "-", "--to", "text", stdin=HEADER + text).stdout.decode()
    assert onnx.parser.parse_model(ours) == onnx.parser.parse_model(HEADER + text)


def test_what_upstream_cannot_spell_survives():
    text = """g () => (y) <sparse_tensor(float[4]) w = (float[1] {2.5}, int64[1] {3})> {
        y = "my-domain"."aten::op" <"odd name" = 1> (w) }"""
    binary = run("convert", "-", "--to", "onnx", stdin=HEADER + text).stdout
    model = onnx.load_from_string(binary)
    assert (model.graph.node[0].op_type, model.graph.sparse_initializer[0].values.float_data) == ("aten::op", [2.5])
    assert (
        run("convert", "-", "--to", "onnx", stdin=run("convert", "-", "--to", "text", stdin=binary).stdout).stdout
        == binary
    )


@pytest.mark.parametrize(
    "text",
    [
        '%"y"<FLOAT,[2,3]> ⬅️ pkg.lib::aten_view(%"x", %"shape")',
        '7 | # a\n%"y"<?,?> ⬅️ ::Unsqueeze(%"x") {axes=[0]}\n8 | # b\n%"z"<?,?>, %""<?,?> ⬅️ ::Split(%"y", None)',
        '%"y"<?,?> ⬅️ pkg::clone(%anonymous:140) {memory_format=, mode=nearest, dims=(), flag=True}',
        "%\"y\"<?,?> ⬅️ ::Constant() {value=TensorProtoTensor<INT64,[2]>(name='')}",
        '%"a"b, c"<FLOAT,[min(a, b),None,-1]> ⬅️ pkg::f(%"x"{[1, 2]}, %"w"{...})',
        '<\nopset_imports={\'\': 18},\n>\ndef pkg::f(\ninputs=(\n%"x"<?,?>\n),\noutputs=(\n%"y"<?,?>\n),\n) {\n'
        '0 | # n0\n%"y"<?,?> ⬅️ ::Cast(%"x") {to=7}\nreturn %"y"<?,?>\n}',
    ],
)
def test_what_a_dump_cannot_say_is_no_fault(text):
    assert faults(text) == []


BROKEN_TEXT = ["b = Neg (a", "b = Neg (a,", "b = Neg", "b =", "b", "b = Neg a)", "b = Neg (a a)", "b = = Neg (a)",
               "b Neg (a)", 'b = Neg ("a)', "b = Cast <to = > (a)", "b = Cast <to = 1 (a)", "b = Cast <to> (a)",
               "[n b = Neg (a)", "b = Neg (a))",
               "b = Constant <value = float[2] {1, > ()", "b = Neg (a) $$$"]  # fmt: skip


@pytest.mark.parametrize("line", BROKEN_TEXT)
@pytest.mark.parametrize("is_last", [False, True])
def test_a_broken_line_of_text_costs_that_line(line, is_last):
    lines = ["a = Relu (x)", line, "c = Neg (b)", '"d.1" = Abs (a)']
    lines = [lines[0], lines[3], line] if is_last else lines
    text = HEADER + "g (float[n] x) => (float[n] a) {\n  " + "\n  ".join(lines) + "\n}\n"
    assert {(each["line"], each["code"]) for each in faults(text)} == {(3 + lines.index(line), "syntax")}
    assert inspect(text)["d.1"]["shape"] == ["n"]


@pytest.mark.parametrize(
    "line",
    ['%"b"<?,?> ⬅️ ::Neg(%"a"', '%"b"<?,?> ⬅️', '%"b"<FLOAT,[n> ⬅️ ::Neg(%"a")', '%"b"<?,?> ::Neg(%"a")',
     '%"b"<?,?> ⬅️ ::Cast(%"a") {to=7', '%"b"<?,?> ⬅️ ::Neg(%"a)', '%"b"<?,?> ⬅️ ::Cast(%"a") {to=[1, }'],
)  # fmt: skip
@pytest.mark.parametrize("label", ["{} | # n{}\n", ""])
def test_a_broken_line_of_a_dump_costs_that_line(line, label):
    nodes = ['%"a"<?,?> ⬅️ ::Relu(%"x")', line, '%"c"<?,?> ⬅️ ::Neg(%"b")', '%"d"<?,?> ⬅️ ::Abs(%"a")']
    body = "\n".join(label.format(at, at) + node for at, node in enumerate(nodes))
    text = f'graph(name=g, inputs=(%"x"<FLOAT,[n]>), outputs=(%"d"<?,?>),) {{\n{body}\nreturn %"d"<?,?>\n}}'
    assert {(each["line"], each["code"]) for each in faults(text)} == {(text.split("\n").index(line) + 1, "syntax")}
    assert inspect(text)["d"]["shape"] == ["n"]


@pytest.mark.parametrize(
    ("text", "end"), [(TEXT, "[repeat] y, his"), (DISPLAY, '%"y"<FLOAT,[batch,4]>, %"his')], ids=["text", "display"]
)
def test_a_text_cut_short_keeps_what_it_has(text, end):
    cut = text[: text.index(end) + len(end)]
    assert "syntax" in {each["code"] for each in faults(cut)}
    assert inspect(cut)["chosen"]["dtype"] == "FLOAT"


def test_deep_nesting_is_refused():
    for text in ("g (" + "seq(" * 5000 + "float" + ")" * 5000 + " x) => () {}",
                 "g () => () {" + "y = If <a = g () => () {" * 5000 + "}> ()" * 5000 + "}"):  # fmt: skip
        assert any("over the limit" in each["message"] for each in faults(text))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("float[n, 3] x", "float32[n, 3] x", "'float32' is not a type; did you mean 'float'?"),
        ("float[n, 3] x", 'INT64[n, "m"] x', "'INT64' is not a type; did you mean 'int64'?"),
        ("bool flag", "boool flag", "'boool' is not a type; did you mean 'bool'?"),
        ("(float[n, 3] y", "(tensor[n, 3] y", "'tensor' is not a type"),
        ("int64[2] s", "long[2] s", "'long' is not a type; did you mean 'int64'?"),
        ("= float[1] {2}", "= float64[1] {2}", "'float64' is not a type; did you mean 'double'?"),
        ("Softmax (x)", "Softmax (x, axis=1)", "an attribute goes before the inputs, as `Softmax <axis = …> (…)`"),
        ("Softmax (x)", "Transpose (x, perm = [1, 0])", "`Transpose <perm = …> (…)`"),
    ],
)
def test_a_common_mistake_is_named(old, new, message):
    text = (
        HEADER
        + """g (float[n, 3] x,
        bool flag) => (float[n, 3] y)
        <int64[2] s = {1, 2}> {
        c = Constant <value = float[1] {2}> ()
        y = Softmax (x)
    }"""
    )
    [fault] = faults(text.replace(old, new))
    assert message in fault["message"] and fault["line"] == text[: text.index(old)].count("\n") + 1


def test_a_comma_missing_between_declarations_is_blamed_on_its_line():
    lines = run("convert", ROOT / "tests/corpus/lstm_dynamo.onnx", "--to", "text").stdout.decode().split("\n")
    declarations = [at for at, line in enumerate(lines) if re.match(r" *(float|int64)[^{]*({.*})?,$", line)]
    assert len(declarations) > 20
    for at in declarations[:20]:
        found = faults("\n".join([*lines[:at], lines[at][:-1], *lines[at + 1 :]]))
        [error] = [each for each in found if each["severity"] == "error"]
        assert (error["line"], error["message"]) == (at + 1, "expected ',' after this")


def test_a_nul_in_a_text_is_named(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(HEADER + "g () => () {}\0\n")
    assert "NUL byte on line 2" in run("check", path, code=2).stderr
