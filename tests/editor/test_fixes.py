"""Each quick fix and refactoring, applied in both dialects, gives exactly the model that it should."""

import pytest
from support.tool import HEADER, run, with_header

LOCAL = '<ir_version: 10, opset_import: ["" : 21, "l" : 1]>\n'
FUNCTION = '<domain: "l", opset_import: ["" : 21]> F (a) => (b) { b = Neg (a) }'


def graph(*nodes, inputs="float[n, 4] x", outputs="float[n, 4] y", own=""):
    return f"g ({inputs}) => ({outputs}) {own} {{\n" + "".join(f"  {node}\n" for node in nodes) + "}\n"


def changed(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2]):
        assert old in text
        text = text.replace(old, new)
    return text


MIXED = graph("y = Add (x, i)", inputs="float[n, 4] x, int64[4] i")
# The code, the faulty text, and the changes that make the right one of it.
FIXES = [
    ("undefined-value", graph("hidden = Relu (x)", "y = Add (hiden, hiden)"), "hiden", "hidden"),
    ("missing-output", graph("logits = Relu (x)", outputs="float[n, 4] logit"), "logit)", "logits)"),
    ("unknown-operator", graph("y = Rleu (x)"), "Rleu", "Relu"),
    ("unknown-attribute", graph("y = Softmax <axsi = 1> (x)"), "axsi", "axis"),
    ("attribute-value", graph('y = Gelu <approximate = "tan"> (x)'), "tan", "tanh"),
    ("domain-not-imported", HEADER + graph("y = com.microsoft.Gelu (x)"), "21", '21, "com.microsoft" : 1'),
    ("missing-attribute", graph("y = Cast (x)"), "Cast", "Cast <to = 1>"),
    ("missing-attribute", graph("y = Cast <saturate = 0> (x)"), "= 0", "= 0, to = 1"),
    (
        "attribute-is-input",
        graph("y = Unsqueeze <axes = [0]> (x)", outputs="float[1, n, 4] y"),
        "y = Unsqueeze <axes = [0]> (x)",
        "axes = Constant <value_ints = [0]> ()  y = Unsqueeze (x, axes)",
    ),
    (
        "attribute-is-input",
        graph("y = Clip <max = 6.0> (x)"),
        "y = Clip <max = 6.0> (x)",
        'max = Constant <value_float = 6.0> ()  y = Clip (x, "", max)',
    ),
    ("type-mismatch", MIXED, "y = Add (x, i)", "i_float = Cast <to = 1> (i)  y = Add (x, i_float)"),
    ("declared-shape", graph("y = Relu (x)", outputs="float[n, 5] y"), "5", "4"),
    ("declared-type", graph("y = Relu (x)", outputs="int8[n, 4] y"), "int8", "float"),
    ("fixed-dimension", graph("y = Relu (x)", outputs="float[7, 4] y"), "7", "n"),
    (
        "use-before-definition",
        graph("y = Neg (a)", "a = Relu (x)"),
        "y = Neg (a)\n  a = Relu (x)",
        "a = Relu (x) y = Neg (a)",
    ),
    (
        "unused-node",
        graph(
            "a = Mul (x, w)",
            "y = Add (x, k)",
            "b = Neg (a)",
            own="<float w = {2}, float k = {3}, float[n, 4] a, float v = {4}>",
        ),
        *("a = Mul (x, w)", "", "b = Neg (a)", "", "float w = {2},", "", ", float[n, 4] a, float v = {4}", ""),
    ),
    ("unused-initializer", graph("y = Relu (x)", own="<float w = {2}>"), "float w = {2}", ""),
    ("unused-function", LOCAL + graph("y = Relu (x)") + FUNCTION, FUNCTION, ""),
    ("unused-input", graph("y = Relu (x)", inputs="float[n, 4] x, bool idle"), ", bool idle", ""),
]


def as_display(text):
    return run("convert", "-", stdin=with_header(text)).stdout.decode()


def meaning(text, dialect):
    """The display dialect is compared with all its types filled in."""
    return (
        as_display(text)
        if dialect == "display"
        else run("convert", "-", "--to", "text", stdin=with_header(text)).stdout
    )


def actions(document, where, kind):
    return document.request("codeAction", range=where, context={"diagnostics": [], "only": [kind]})


@pytest.mark.parametrize("dialect", ["text", "display"])
@pytest.mark.parametrize("case", FIXES, ids=lambda case: case[0])
def test_a_fix_removes_its_diagnostic_and_changes_nothing_else(client, case, dialect):
    code, text, *changes = case
    source = with_header(text) if dialect == "text" else as_display(text)
    if dialect == "display" and code.startswith(("declared", "fixed")):
        # A view shows the inferred type, so the wrong one is put back.
        wrong = {"declared-shape": "FLOAT,[n,5]", "declared-type": "INT8,[n,4]", "fixed-dimension": "FLOAT,[7,4]"}
        source = source.replace('%"y"<FLOAT,[n,4]>', f'%"y"<{wrong[code]}>')
    document = client.open(source)
    fault = next(each for each in document.diagnostics(4) if each["code"] == code)
    [fix] = [each for each in actions(document, fault["range"], "quickfix") if each["diagnostics"] == [fault]]
    document.apply(fix["edit"]["changes"][document.uri])
    assert document.diagnostics(4) == []
    assert meaning(document.text, dialect) == meaning(changed(text, *changes), dialect)


def test_sorting_keeps_comments_with_their_nodes(client):
    document = client.open(HEADER + graph("# last", "y = Neg (a)", "a = Relu (x)  # first"))
    [fix] = actions(document, document.diagnostics()[0]["range"], "quickfix")
    document.apply(fix["edit"]["changes"][document.uri])
    assert document.text == HEADER + graph("a = Relu (x)  # first", "# last", "y = Neg (a)")


def test_an_item_is_added_before_a_comment_with_the_file_s_line_ends(client):
    text = '<ir_version: 10, opset_import: [\n  "" : 21  # the default\n]>\n' + graph("y = my.Op (x)")
    document = client.open(text.replace("\n", "\r\n"))
    [fix] = actions(document, document.diagnostics()[0]["range"], "quickfix")
    document.apply(fix["edit"]["changes"][document.uri])
    assert document.text == changed(text, "21", '21,\n  "my" : 1').replace("\n", "\r\n")


CHAIN = graph("first = Relu (x)", "second = Neg (first)", "y = Add (second, second)")


@pytest.mark.parametrize("dialect", ["text", "display"])
@pytest.mark.parametrize(
    ("place", "title", "changes"),
    [
        ("first", "Expose", ("4] y", "4] y, float[n, 4] first")),
        ("Neg", "Bypass", ("second = Neg (first)", "", "second", "first")),
        ("Add", "Bypass", ("Add (second, second)", "Identity (second)")),
    ],
)
def test_refactorings(client, place, title, changes, dialect):
    document = client.open(HEADER + CHAIN if dialect == "text" else as_display(CHAIN))
    at = document.cursor("|" + place)
    [action] = [each for each in actions(document, document.range(at, at), "refactor") if title in each["title"]]
    document.apply(action["edit"]["changes"][document.uri])
    assert meaning(document.text, dialect) == meaning(changed(CHAIN, *changes), dialect)


@pytest.mark.parametrize("dialect", ["text", "display"])
def test_one_fix_declares_every_stale_value(client, dialect):
    right = graph("a = Relu (x)", "b = Neg (a)", "y = Abs (b)", own="<float[n, 4] a, float[n, 4] b>")
    if dialect == "text":
        source = with_header(right).replace("[n, 4]", "[1, 4]").replace("[1, 4] x", "[n, 4] x")
    else:
        source = as_display(right).replace("[n,4]", "[1,4]").replace("[1,4]", "[n,4]", 1)
    document = client.open(source)
    one, every = actions(document, document.diagnostics(4)[0]["range"], "quickfix")
    assert "all" not in one["title"] and "all 3" in every["title"]
    document.apply(every["edit"]["changes"][document.uri])
    assert meaning(document.text, dialect) == meaning(right, dialect)
