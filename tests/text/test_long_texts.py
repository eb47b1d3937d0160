"""Texts that are long enough to be parsed in parts, and to have their lines kept between edits."""

import json
import random
import re

import onnx
import pytest
from support.tool import HEADER, IS_SANITIZED, faults, run

SIDES = ["then", "else"]
FUNCTION = '<domain: "local", opset_import: ["" : 21]>\n'
MODEL = '<ir_version: 10, opset_import: ["" : 21, "local" : 1, "ai.onnx.ml" : 4]>\n'


def chain(name, count, start="x"):
    names = [start, *(f"{name}_{at}" for at in range(count - 1)), name]
    return "".join(f"  {after} = LeakyRelu <alpha = 0.5> ({before})\n" for before, after in zip(names, names[1:]))


def branch(name, count):
    sides = [f"{side}_branch = {side} () => ({name}_{side}) {{\n{chain(f'{name}_{side}', count)}}}" for side in SIDES]
    return f"  {name} = If (c) <{', '.join(sides)}>\n"


SCOPES = (
    f"{MODEL}g (float[n, 4] x, bool c) => (y) {{\n{branch('big', 400)}"
    + "".join(f"  r{at} = local.F{at} (x, c)\n{branch(f'b{at}', 2)}" for at in range(60))
    + "  y = Add (big, r0)\n}\n"
    + "".join(
        f"{FUNCTION}F{at} (x, c) => (y) {{\n{chain('a', 3 if at % 6 else 60)}{branch('y', 8)}}}\n" for at in range(60)
    )
)


def in_dialect(text, dialect):
    return run("convert", "-", "--to", dialect, "--inline-weights", stdin=text).stdout.decode()


@pytest.mark.parametrize("dialect", ["text", "display"])
def test_edits_in_functions_and_branches_give_what_a_fresh_open_gives(client, dialect):
    generator = random.Random(dialect)
    document = client.open(in_dialect(SCOPES, dialect))
    assert len(document.text) > 1 << 16

    def seen(each):
        hints = each.request("inlayHint", range=each.range(0, len(each.text)))
        outline = each.request("documentSymbol")
        return json.dumps(each.diagnostics(4)).replace(each.uri, ""), hints, outline

    for step in range(3 if IS_SANITIZED else 30):
        nodes = list(re.finditer(r"(?m)^( *\d+ \|.*\n)?.*LeakyRelu.*\n", document.text))
        functions = list(re.finditer(r"(?ms)^<\n +(domain: \"l|opset_imports).*?^}\n", document.text))
        node, other, function = generator.choice(nodes), generator.choice(nodes), generator.choice(functions)
        document.diagnostics()
        document.edit(
            [
                (*node.span(), node[0].replace("LeakyRelu", "Elu")),
                (*node.span(), ""),
                (node.start(), node.start(), other[0]),
                (*function.span(), ""),
                (*function.span(), function[0].replace("21", "5", 1)),
                (*function.span(), function[0] * 2),
            ][step % 6]
        )
        fresh = client.open(document.text)
        assert seen(document) == seen(fresh), step
        fresh.close()


@pytest.mark.parametrize("dialect", ["text", "display"])
@pytest.mark.parametrize("nodes", [chain("y", 9000), branch("y", 4500)], ids=["flat", "branches"])
def test_a_long_text_is_read_whole(dialect, nodes):
    text = f"{HEADER}g (float[n] x, bool c) => (float[n] y) {{\n{nodes}}}\n"
    printed = in_dialect(onnx.parser.parse_model(text).SerializeToString(), dialect)
    assert in_dialect(printed, dialect) == printed
    run("fmt", "--check", "-", stdin=printed)


def test_lines_in_a_string_are_not_taken_for_nodes():
    words = "\n" + chain("y", 9000)
    text = f'{HEADER}g () => (string y) {{\n  y = Constant <value_string = "{words}"> ()\n}}\n'
    (node,) = onnx.load_from_string(run("convert", "-", "--to", "onnx", stdin=text).stdout).graph.node
    assert node.attribute[0].s.decode() == words


@pytest.mark.parametrize("between", ["", "# a comment\n"])
def test_the_lines_around_a_very_long_one_may_belong_to_its_node(between):
    inputs = ", ".join(["x"] * 30_000)
    nodes = f"a = Concat ({inputs})\n{between}<axis = 0>\n[last]\n{between}y = Sum ({inputs})\n"
    text = f"{HEADER}g (float[n] x) => (a, y) {{\n{nodes}}}\n"
    first, last = onnx.load_from_string(run("convert", "-", "--to", "onnx", stdin=text).stdout).graph.node
    assert (first.attribute[0].name, last.name) == ("axis", "last")


def test_an_error_far_into_a_text_is_on_its_line():
    nodes = chain("y", 9000).replace("(y_7000)", "(y_7000")
    (fault,) = faults(f"g (float[n] x) => (float[n] y) {{\n{nodes}}}\n")
    assert (fault["code"], fault["line"]) == ("syntax", 7004)


@pytest.mark.parametrize("separator", [", ", ",\n"])
def test_a_typo_before_a_long_list_is_named_and_the_rest_is_read(separator):
    words = separator.join(f'"word{at}"' for at in range(60_000))
    node = f"y = ai.onnx.ml.LabelEncoder <keys_strings = [{words[1:]}]> (x)"
    found = faults(f"{MODEL}g (string[n] x) => (y, z) {{\n  {node}\n  z = Identty (x)\n}}\n")
    assert (found[0]["code"], found[0]["line"]) == ("syntax", 3) and found[0]["column"] < 60
    assert "unknown-operator" in [each["code"] for each in found]

    inputs = separator.join(f"float[n] x{at}" for at in range(30_000))
    found = faults(f"g {inputs}) => (y) {{\n  y = Add (x0, x29000)\n}}\n")
    assert found[0]["message"] == "expected '(' after this, to open the inputs"
    assert {each["code"] for each in found} == {"syntax"}


@pytest.mark.parametrize("meant", ["signal", "early_1777", "late_5990"])
def test_a_long_scope_suggests_its_first_names_and_those_before_the_use(meant):
    nodes = f"{chain('early', 6000, 'signal')}{chain('late', 6000, 'early')}  y = Add (late, {meant}q)\n"
    (found,) = faults(f"{HEADER}g (float[n] signal) => (y) {{\n{nodes}{chain('after', 6000, 'y')}}}\n")
    assert found["message"].endswith(f"did you mean '{meant}'?")
