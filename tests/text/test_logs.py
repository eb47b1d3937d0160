"""Models as they stand in logs: with a prefix on each line, or several in one."""

import pytest
from support.tool import HEADER, ROOT, faults, inspect, run

PREFIXES = {
    "time": lambda at: f"2026-03-01T10:{at // 60:02}:{at % 60:02}.{at * 7919}Z ",
    "pytest": lambda at: "E   ",
    "rank": lambda at: "[rank0]: ",
    "torchrun": lambda at: "[default0]:",
    "docker": lambda at: f"#12 {at / 7:.3f} ",
    "quoted": lambda at: "> ",
}


def dump(text, dialect="display"):
    return run("convert", "-", "--to", dialect, stdin=text).stdout.decode()


def prefixed(text, kind):
    return "".join((PREFIXES[kind](at) + line).rstrip() + "\r\n" for at, line in enumerate(text.split("\n")))


def small(operator):
    return dump(f"{HEADER}g (float[n, 2] x) => (y) {{ y = {operator} (x) }}")


@pytest.mark.parametrize("dialect", ["display", "text"])
@pytest.mark.parametrize("kind", PREFIXES)
def test_a_prefix_on_each_line_changes_nothing(kind, dialect):
    clean = dump((ROOT / "examples/control_flow.onnxtxt").read_text(), dialect)
    log = "collected 1 item\n" + prefixed("The model:\n" + clean, kind)
    assert dump(log) == dump(clean)
    assert faults(log) == []


def test_what_looks_like_a_prefix_in_a_whole_model_stays():
    words = "\n- a () => (b)\n- c\n- d\n- e\n"
    text = f'<ir_version: 10, opset_import: ["" : 21], doc_string: "{words}">\ng (float x) => (y) {{ y = Neg (x) }}'
    assert words.encode() in run("convert", "-", "--to", "onnx", stdin=text).stdout
    commented = "# old (x) => (y) {\n# y = Neg (x)\n# }\n# gone\ng (float[3] x) => (y) { y = Neg (x)\n z = }"
    assert inspect(commented)["y"]["shape"] == [3]


def test_a_log_is_not_formatted_out_of_its_prefixes():
    assert "prefix" in run("fmt", "-", stdin=prefixed(small("Neg"), "time"), code=2).stderr


@pytest.mark.parametrize("prefix", [None, "time"])
def test_each_of_several_dumps_is_read_and_can_be_compared(fresh, prefix):
    log = f"Before the pass:\n{small('Relu')}After the pass:\n{small('Transpose')}Done.\n"
    log = prefixed(log, prefix) if prefix else log
    assert faults(log) == []
    (fault,) = faults(log.replace("Transpose", "Transpos"))
    assert "Transpos" in log.split("\n")[fault["line"] - 1]
    assert "a second graph" in run("convert", "-", "--to", "onnx", stdin=log, code=(1, 2)).stderr

    document = fresh.initialize(initializationOptions={"commands": True}).open(log)
    assert document.diagnostics() == []
    assert "**Input** 0 of the graph" in document.hover('Transpose(%"|x"')
    (offer,) = [each["command"] for each in document.request("codeLens") if each["command"]["command"]]
    (pair,) = offer["arguments"]
    sides = [fresh.request("onnx/dump", document.params(position=pair[side]))["text"] for side in ("before", "after")]
    assert "y = Relu (x)" in sides[0] and "y = Transpose (x)" in sides[1]
    drawn = fresh.request("onnx/graph", document.params("::|Transpose"))
    assert drawn["boxes"][drawn["selected"]]["title"] == "Transpose"


@pytest.mark.parametrize("mark", ["//", "--", "%"])
def test_lines_that_are_commented_out_in_another_language_stay_errors(mark):
    old = "".join(f"{mark} {line}\n" for line in ["old (float x) => (y) {", "a = Neg (x)", "y = Abs (a)", "}"])
    for rest in ("", "new (float x) => (y) {\n  y = Relu (x)\n}\n"):
        assert "syntax" in [each["code"] for each in faults(HEADER + old + rest)]


@pytest.mark.parametrize("kinds", [("pytest", "rank"), (None, "rank"), ("rank", None)])
def test_each_dump_may_have_a_prefix_of_its_own(kinds):
    dumps = [small("Relu").replace("Relu", "Rleu"), small("Tanh").replace("Tanh", "Tnah")]
    log = "".join(prefixed(each, kind) if kind else each for each, kind in zip(dumps, kinds))
    assert [each["code"] for each in faults(log)] == ["unknown-operator"] * 2
