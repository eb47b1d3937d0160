"""What docs/limits.md promises, under caps on memory and time."""

import json
import os

import pytest
from support.limits import capped
from support.tool import HEADER, with_header

pytestmark = pytest.mark.optimised
DEEP = 50_000


def chain(count):
    return (
        HEADER
        + f"g (float[n, 4] v0) => (v{count}) {{\n"
        + "".join(f"v{at + 1} = Neg (v{at})\n" for at in range(count))
        + "}"
    )


def values(text):
    return {each["name"]: each for each in json.loads(capped("inspect", "-", "--json", stdin=text).stdout)["values"]}


def test_a_chain_of_200_000_nodes(tmp_path):
    capped("convert", "-", "-o", path := tmp_path / "m.onnx", stdin=chain(200_000))
    assert b"[n, 4]" in capped("inspect", path, "v200000").stdout
    for command in (
        ["summary"],
        ["graph"],
        ["diff", path],
        ["extract", "--outputs", "v199999", "-o", tmp_path / "part.onnx"],
    ):
        capped(command[0], path, *command[1:])
    assert "[cycle]" in capped("check", "-", stdin=chain(200_000).replace("(v0)", "(v200000)"), code=1).stderr


WIDE = 100_000


def each(pattern, separator=" "):
    return separator.join(pattern.format(at=at, next=at + 1) for at in range(WIDE))


WIDE_MODELS = {
    "errors": lambda: f"g (float[2] a, float[3] b) => (float[2] a) {{ {each('v{at} = Add (a, b)')} y = Neg (a) }}",
    "symbols": lambda: (
        f"g ({each('float[d{at}] i{at}', ',')}) => (y) {{ y = Concat <axis = 0> ({each('i{at}', ',')}) }}"
    ),
    "unnamed sizes": lambda: (
        f"g (float[4] v0, {each('float[?] i{at}', ',')}) => (y) "
        f"{{ {each('v{next} = Add (v{at}, i{at})')} y = Neg (v{WIDE}) }}"
    ),
    "domains": lambda: (
        HEADER.replace("21", "21, " + each('"d{at}" : 1', ","))
        + f"g (float[2] v0) => (y) {{ {each('v{next} = d{at}.Op (v{at})')} y = Neg (v{WIDE}) }}"
    ),
}


@pytest.mark.parametrize("kind", WIDE_MODELS)
def test_a_model_with_very_many_of_one_thing(kind, tmp_path):
    capped("convert", "-", "-o", path := tmp_path / "m.onnx", stdin=with_header(WIDE_MODELS[kind]()))
    for command in (["inspect", "--json"], ["summary"], ["extract", "--outputs", "y", "-o", tmp_path / "part.onnx"]):
        capped(command[0], path, *command[1:], code=(0, 1), seconds=15)


def test_sequences_that_grow_an_item_at_a_time():
    grow = "s{0}_0 = SequenceConstruct (x) " + "".join(
        f"s{{0}}_{at + 1} = SequenceInsert (s{{0}}_{at}, x) " for at in range(1000)
    )
    nodes = "".join(map(grow.format, range(20))) + "y = ConcatFromSequence <axis = 0> (s0_1000)"
    assert b"[2002]" in capped("inspect", "-", "y", stdin=HEADER + f"g (float[2] x) => (y) {{ {nodes} }}").stdout


def test_a_text_over_1_gb_is_refused_unread(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(chain(1000))
    os.truncate(path, (1 << 30) + 1)
    assert "limit of 1 GB" in capped("check", path, code=2, megabytes=100, seconds=2).stderr


def test_a_message_over_1_gb_is_refused_unread():
    assert (
        b"limit of 1 GB" in capped("--stdio", stdin="Content-Length: 2000000000\r\n\r\n", code=1, megabytes=200).stdout
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g (" + "seq(" * DEEP + "float" + ")" * DEEP + " x) => (x) {}", "limit of 64"),
        ("g () => () {" + "y = If <b = g () => () {" * DEEP + "}> ()" * DEEP + "}", "limit of 64"),
        ('%"y" ⬅️ ::A() {a=' + "[" * DEEP + "]" * DEEP + "}\n" + '%"y" ⬅️ ::A(', "syntax"),
        ("g () => () {" + "(" * DEEP, "syntax"),
        ("g () => () {" + "y = A (\n" * DEEP, "syntax"),
        ("g () => () {" + '"' + "a = b <" * DEEP, "syntax"),
        ("graph(name=g, inputs=(" + '%"x"<' * DEEP, "syntax"),
    ],
    ids=range(7),
)
def test_deep_and_unclosed_nesting_is_refused(text, message):
    for command in ("check", "fmt"):
        assert message in capped(command, "-", stdin=text, code=1, seconds=10).stderr


def test_functions_that_double_at_40_levels():
    text = nested_calls(40, 2)
    for command in ("check", "summary", "graph"):
        assert capped(command, "-", stdin=text).stderr == ""
    assert "boxes" in capped("graph", "-", "--all", stdin=text, code=2, megabytes=2048).stderr


def test_a_rank_or_a_constant_past_its_limit_is_unknown():
    found = values(
        HEADER
        + """g () => () <int64 zero = {0}, int64 one = {1}, int64 huge = {1000000000000}, int64[1] rank = {65}> {
        many = Range (zero, huge, one)
        ones = ConstantOfShape <value = int64[1] {1}> (rank)
        tall = ConstantOfShape (ones) }"""
    )
    assert (found["many"]["shape"], found["many"]["value"]) == ([10**12], None)
    assert found["tall"]["shape"] is None


def nested_calls(depth, calls_in_each=1):
    header = '<domain: "f", opset_import: ["" : 21, "f" : 1]>\n'
    text = HEADER.replace("21", '21, "f" : 1') + f"g (float[n, 2] x) => (y) {{ y = f.F{depth} (x) }}\n"
    text += header + "F0 (x) => (y) { y = Neg (x) }\n"
    for at in range(depth):
        calls = " ".join(f"v{call + 1} = f.F{at} (v{call})" for call in range(calls_in_each))
        text += header + f"F{at + 1} (v0) => (v{calls_in_each}) {{ {calls} }}\n"
    return text


def listed(pattern, count):
    return ", ".join(pattern.format(at=at) for at in range(count))


PAST_LIMITS = {
    "64 nested calls": nested_calls(70),
    "1000000 evaluations": nested_calls(21, 2),
    "64 axes, declared": f"g (float[{listed('1', 65)}] x) => (y) {{ y = Neg (x) }}",
    "64 axes, computed": f"""g (float[{listed("1", 64)}] x) => (y) <int64[1] k = {{0}}> {{
        a = Unsqueeze (x, k)  y = Neg (a) }}""",
    "64 axes, spelt": f"g () => (y) <int64[65] k = {{{listed('1', 65)}}}> {{ y = ConstantOfShape (k) }}",
    "120 terms": f"g ({listed('float[d{at}] i{at}', 70)}) => (y) {{ y = Concat <axis = 0> ({listed('i{at}', 70)}) }}",
    "120 terms, in contents": f"""g (float[{listed("d{at}", 20)}] x) => (y) {{
        n = Shape (x)  sum = ReduceSum (n)  square = Mul (sum, sum)  y = ConstantOfShape (square) }}""",
    "1024 integers": f"""g () => (y) <int64[1025] k = {{{listed("1", 1025)}}}, int64[1] at = {{0}}> {{
        size = Gather (k, at)  y = ConstantOfShape (size) }}""",
    "1024 items": f"""g (float[2] a, float[3] b) => (y) <int64 at = {{0}}> {{
        items = SequenceConstruct (a, {listed("b", 1024)})  y = SequenceAt (items, at) }}""",
}


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_an_unknown_names_the_limit_that_caused_it(limit):
    report = json.loads(capped("inspect", "-", "--json", stdin=with_header(PAST_LIMITS[limit])).stdout)
    [value] = [each for each in report["values"] if (each["name"], each["scope"]) == ("y", "")]
    assert f"the limit of {limit.split(',')[0]}" in value["unknown"][0]["reason"]


def test_a_view_past_what_editors_take_says_what_it_leaves_out(client, tmp_path):
    text = chain(30_000).replace("v", "v" * 1000).replace("v" * 1000 + "ersion", "version")
    capped("convert", "-", "-o", path := tmp_path / "m.onnx", stdin=text)
    view = client.request("onnx/view", {"uri": path.as_uri()})["text"]
    assert len(view) < 50 << 20 and "to 29999 are left out" in view[-3000:]


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        *((opset, "Expand (x, s)") for opset in (8, 18)),
        *((opset, "ConstantOfShape (s)") for opset in (9, 21, 25)),
        *((opset, "Reshape (x, s)") for opset in (13, 14, 19, 25)),
        *((opset, 'Resize (x, "", "", s)') for opset in (13, 19)),
        (18, "Col2Im (x, s, s)"),
        (20, "AffineGrid (x, s)"),
        (18, "Tile (x, s)"),
        (18, "Unsqueeze (x, s)"),
    ],
)
def test_a_shape_input_that_is_declared_huge(opset, node):
    text = f"""<ir_version: 10, opset_import: ["" : {opset}]>
      g (float[1, 2, 3] x, int64[1000000000] s) => (y) {{ y = {node} }}"""
    done = capped("inspect", "-", "y", "--json", stdin=text, code=(0, 1), megabytes=256, seconds=1)
    assert len(json.loads(done.stdout)["values"][0]["shape"] or []) <= 64


def test_no_runtime_is_given_a_shape_input_that_is_declared_huge(tmp_path):
    text = HEADER + "g (float[1] x, int64[1000000000] s) => (float[?] y) { y = Expand (x, s) }"
    assert capped("check", "-", "--target", "onnxruntime", stdin=text).stderr == ""
    assert b"limit of 64 axes" in capped("rewrite", "-", "-o", tmp_path / "m.onnx", "--simplify", stdin=text).stdout
