"""What a pattern matches, and what is said of one that matches nothing or cannot be read."""

import json

import pytest
from support.agreement import with_opset
from support.tool import ROOT, run, with_header

LLAMA = ROOT / "tests/corpus/llama_script.onnx"


def search(text, pattern, *flags):
    done = run("find", "-", pattern, "--json", *flags, stdin=with_header(text), code=(0, 1))
    found = json.loads(done.stdout)
    assert bool(found["matches"]) == (done.returncode == 0)
    return found


def names(text, pattern, *flags):
    return [each["name"] for each in search(text, pattern, *flags)["matches"]]


def graph(nodes, more=""):
    return f"g (float[n, 4] x, float[n, 4] z, int64[n] i{more}) => (y) {{ {nodes} }}"


def test_a_match_has_its_nodes_and_bindings():
    text = graph("conv = Neg (x) gate = Sigmoid (conv) y = Mul (gate, conv)")
    assert search(text, "Mul(x, Sigmoid(x))") == {
        "matches": [{"name": "y", "scope": "", "nodes": [1, 2], "bindings": {"x": "conv"}}]
    }
    assert run("find", "-", "Mul(x, Sigmoid(x))", stdin=with_header(text)).stdout == b"y: nodes 1, 2, with x = 'conv'\n"


@pytest.mark.parametrize(
    ("nodes", "pattern", "is_match"),
    [
        ("y = Add (x, z)", "Add(a, a)", False),
        ("y = Add (x, x)", "Add(a, a)", True),
        ("r = Relu (x) y = Sub (z, r)", "Sub(Relu(a), b)", False),
        ("r = Relu (x) y = Max (z, x, r)", "Max(Relu(a), a, b)", True),
        ("y = Max (z, x, x)", "Max(a, b)", False),
        ("y = Max (z, x, x)", "Max(a, b, ...)", True),
        ("k = Constant <value_float = 3.0> () y = Add (k, x)", "Add(a, 3)", True),
        ("k = Constant <value = float[1, 4] {3, 3, 3, 3}> () y = Add (k, x)", "Add(a, 3)", True),
        ("k = Constant <value = float[4] {3, 3, 3, 4}> () y = Add (k, x)", "Add(a, 3)", False),
        ("k = Constant <value = float[4] {3, 3, 3, 4}> () y = Add (k, x)", "Add(a, [3, 3, 3, last])", True),
        ("j = Constant <value_int = 3> () k = Cast <to = 1> (j) y = Add (k, x)", "Add(a, 3.0)", True),
        ("k = Constant <value_float = 3.001> () y = Add (k, x)", "Add(a, 3)", False),
        ("k = Constant <value_float = 1.4142135> () y = Div (x, k)", "Div(a, sqrt(2))", True),
        ("y = Softmax (x)", "Softmax(a, axis=1)", True),
        ("y = Softmax <axis = 1> (x)", "Softmax(a)", True),
        ("y = Softmax <axis = 0> (x)", "Softmax(a)", False),
        ("y = Softmax <axis = 0> (x)", "Softmax(a, ...)", True),
        ("y = Softmax <axis = 0> (x)", "Softmax(input=a, axis=-2)", True),
        ("y = Transpose (x)", "Transpose(a, perm=[1, 0])", True),
        ("y = Cast <to = 10> (x)", "Cast(a, to=f16)", True),
        ("y = Cast <to = 10> (x)", "Cast(a, to=float16 | bfloat16)", True),
        ('y = Gelu <approximate = "tanh"> (x)', "Gelu(a, approximate='tanh')", True),
        ('y = Gelu <approximate = "tanh"> (x)', "Gelu(a)", False),
        ("r = Relu (x) s = Identity (r) t = Cast <to = 1> (s) y = Neg (t)", "Neg(Relu(a))", True),
        ("r = Relu (x) s = Cast <to = 10> (r) y = Neg (s)", "Neg(Relu(a))", False),
        ("r = Tanh (x) y = Neg (r)", "Neg(Relu(a) | Tanh(a))", True),
        ("r = Relu (x) y = Mul (r, r)", "Mul(part, part) where part = Relu(a)", True),
        ("r = Relu (x) y = Mul (r, r)", "Mul(part, part) where part = Relu(a), used_once(part)", False),
        ("y = Neg (x)", "Neg(a) where dtype(a) == f32, shape(a)[-1] == 4, rank(result) == 2", True),
        ("y = Neg (x)", "Neg(a) where shape(a)[0] == 4", False),
        ("y = Neg (x)", "Neg(a) where not shape(a)[0] == 4", False),
        ("y = Neg (i)", "Neg(a) where dtype(a) in [f16, f32]", False),
        ("y = Add (x, z)", "Add(a, b) where shape(a) == shape(b)", True),
        ("y = Add (x, z)", "Add(a, b) where constant(b)", False),
        ("p, q = Split <axis = 1, num_outputs = 2> (x) y = Neg (q)", "Neg(Split(a, ...)[1])", True),
        ("p, q = Split <axis = 1, num_outputs = 2> (x) y = Neg (q)", "Neg(Split(a, ...))", False),
        ("r = Relu (x) y = Neg (r)", "let twice(v) = Neg(Relu(v))\ntwice(a)", True),
        ("g = Sigmoid (x) y = Mul (x, g)", "silu(a)", True),
        ("y = Add (x, z)", "Add(a[rows, 4], b[rows, 4])", True),
        ("y = Add (x, z)", "Add(a, b[4])", False),
        ("y = Elu <alpha = 0.1> (x)", "Elu(a, alpha=k) where k <= 0.1, k >= 0.1, not k < 0.1, True", True),
        ("y = Clip (x)", "Clip(a, low)", False),
        ("y = Clip (x)", "Clip(a, low?)", True),
    ],
)
def test_what_matches(nodes, pattern, is_match):
    assert ("y" in names(graph(nodes), pattern)) == is_match


def test_a_choice_of_dtypes_is_no_variable():
    assert names(graph("y = Cast <to = 6> (x)"), "Cast(a, to=f16 | bf16)") == []


@pytest.mark.parametrize(
    "pattern", ["ReduceSum(a, axes=[1])", "ReduceSum(a, [-1])", "ReduceSum(a, axes=[1], keepdims=1)"]
)
def test_an_attribute_matches_the_input_that_it_became(pattern):
    assert names(with_opset(11, graph("y = ReduceSum <axes = [1]> (x)")), pattern) == ["y"]
    assert names(graph("k = Constant <value_ints = [1]> () y = ReduceSum (x, k)"), pattern) == ["y"]


def test_the_default_of_an_input_is_no_constant():
    assert names(graph("y = Mul (x, k)", ", float k = {1}"), "Mul(a, 1)") == []


def test_a_bound_size_is_a_number():
    assert names(graph("y = Neg (x)"), "Neg(a) where shape(a)[0] == 4", "--dim", "n=4") == ["y"]


def test_subgraphs_and_functions_are_searched():
    text = (ROOT / "examples/control_flow.onnxtxt").read_text()
    assert {each["scope"] for each in search(text, "Mul(a, b) | Add(a, b) | Relu(a)")["matches"]} - {""}


def test_a_layer_is_found_once():
    for pattern, count in {"attention(q, k, v)": 2, "rms_norm(x)": 5, "rotary(x, cos, sin)": 4}.items():
        assert len(run("find", LLAMA, pattern).stdout.splitlines()) == count, pattern


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("Erf(x)", "the model has no Erf node"),
        ("Mul(x, Tanh(x))", "ends at node 3 (Mul), where"),
        ("Mul(x, Sigmoid(Add(x, 2)))", "node 1 (Add) has 3.0 in the place of `2`"),
        ("Mul(x, Sigmoid(Sub(x, 3)))", "'a' comes from node 1 (Add), and the pattern has `Sub(x, 3)`"),
        ("Mul(x, Sigmoid(Add(x, 3))) where rank(x) == 3", "`rank(x) == 3` does not hold"),
        ("Softmax(x)", "also has axis=0"),
    ],
)
def test_the_nearest_miss_says_where_it_parted(pattern, words):
    nodes = (
        "k = Constant <value_float = 3.0> () a = Add (x, k) s = Sigmoid (a) m = Mul (x, s) y = Softmax <axis = 0> (m)"
    )
    assert words in search(graph(nodes), pattern)["nearest_miss"]
    assert words in run("find", "-", pattern, stdin=with_header(graph(nodes)), code=1).stderr


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("", "is empty"),
        ("x", "an operator with its inputs"),
        ("Relu", "an operator with its inputs"),
        ("Elu<alpha=1>(x)", "in one list"),
        ("my.onnxrules", "the name of a file"),
        ("Relu(x) => layer_norm(x)", "can be a pattern and no replacement"),
        ("Rleu(x)", "did you mean 'Relu'"),
        ("relu(x)", "did you mean 'Relu'"),
        ("Relu(x", "')' is missing"),
        ("Relu(x) Neg(x)", "goes on with 'Neg(x)'"),
        ("Relu(x, y)", "no more than 1 input"),
        ("Softmax(x, axes=1)", "did you mean 'axis'"),
        ("Relu(x) where rank(y) == 2", "'y' is not a variable"),
        ("Relu(x) where rank(x) = 2", "cannot read"),
        ("Relu(x) where y = Neg(x)", "nothing uses 'y'"),
        ("Relu(x) where x = Neg(x)", "defined by itself"),
        ("let f(x) = Neg(f(x))\nf(x)", "calls itself"),
        ("Relu(x) where rank(x, x)", "is called as rank(x)"),
        ("Neg(" * 500 + "x" + ")" * 500, "nested"),
        ("Relu(\x1b[31m)", "cannot read"),
    ],
    ids=lambda each: each[:24],
)
def test_a_faulty_pattern_is_explained(pattern, words):
    message = run("find", LLAMA, pattern, code=2).stderr
    assert words in message and "\x1b" not in message


def test_a_pattern_that_would_take_exponential_time_is_refused():
    nodes = " ".join(f"x{at + 1} = Add (x{at}, x{at})" for at in range(60))
    text = with_header(f"g (float[n] x0) => (x60) {{ {nodes} }}")
    pattern = "Add(_, " * 40 + "Relu(_)" + ")" * 40
    assert "too many ways to fit" in run("find", "-", pattern, stdin=text, code=2).stderr
    doubling = "".join(f"let f{at + 1}(x) = Add(f{at}(x), f{at}(x))\n" for at in range(40))
    assert "a rule may have" in run("find", "-", f"let f0(x) = Neg(x)\n{doubling}f40(x)", stdin=text, code=2).stderr


def test_a_long_chain_of_identities_is_no_match_and_no_error():
    nodes = " ".join(f"x{at + 1} = Identity (x{at})" for at in range(2000))
    assert names(f"g (float[n] x0) => (y) {{ {nodes} y = Mul (x2000, x0) }}", "Mul(x, Sigmoid(x))") == []


def test_a_model_with_errors_is_searched():
    assert names(graph("a = Add (y, x) y = Add (a, missing) b = Neg (b)"), "Add(Add(a, b), ...) | Neg(Neg(Neg(a)))")
    assert names(graph("a = Identity (b) b = Identity (a) y = Mul (x, a)"), "silu(x)") == []
    assert run("find", "-", "Neg(x)", stdin=with_header(graph("y = = Neg (x)")), code=2).stdout == b""
