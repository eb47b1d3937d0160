"""A model whose sides are freed computes what a fresh export at the new size would, or is refused."""

import re

import pytest
from support.agreement import expect_outputs, random_inputs, with_opset
from support.rewriting import as_model, attempt, refusal, rewritten
from support.runtime import compute
from support.tool import inspect


def export(nodes, h, w, n=1, opset=17):
    """Writes a model as an exporter would: each list in «» becomes a constant, with the sizes as numbers."""
    constants = []

    def as_constant(match):
        numbers = eval(f"[{match[1]}]", {"n": n, "h": h, "w": w})
        dtype = "float" if isinstance(numbers[0], float) else "int64"
        constants.append(f"{dtype}[{len(numbers)}] k{len(constants)} = {{{str(numbers)[1:-1]}}}")
        return f"k{len(constants) - 1}"

    nodes = re.sub("«(.*?)»", as_constant, nodes)
    nodes = re.sub("‹(.*?)›", lambda match: str(eval(f"[{match[1]}]", {"h": h, "w": w})), nodes)
    stored = f"<{', '.join(constants)}>" if constants else ""
    return as_model(with_opset(opset, f"g (float[{n}, 4, {h}, {w}] x) => (y) {stored} {{ {nodes} }}"))


HALF = "small = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)"
TOKENS = "a = Reshape (x, «n, 4, h * w») tokens = Transpose <perm = [0, 2, 1]> (a)"
LEVELS = f"{HALF} a = Reshape (x, «n, 4, -1») b = Reshape (small, «n, 4, h * w // 4») c = Concat <axis = 2> (a, b)"
FREED = {
    "a pixel shuffle": """a = Reshape (x, «n, 1, 2, 2, h, w») b = Transpose <perm = [0, 1, 4, 2, 5, 3]> (a)
        y = Reshape (b, «n, 1, 2 * h, 2 * w»)""",
    "a pixel unshuffle": """a = Reshape (x, «n, 4, h // 2, 2, w // 2, 2») b = Transpose <perm = [0, 1, 3, 5, 2, 4]> (a)
        y = Reshape (b, «n, 16, h // 2, w // 2»)""",
    "tokens": f"{TOKENS} b = Softmax (tokens) y = Reshape (b, «n, h, w, 4»)",
    "tokens in both orders": f"""{TOKENS} t = Transpose <perm = [0, 3, 2, 1]> (x) u = Reshape (t, «n, w * h, 4»)
        v = Reshape (u, «n, w, h, 4») b = Transpose <perm = [0, 2, 1, 3]> (v) c = Reshape (tokens, «n, h, w, 4»)
        y = Mul (b, c)""",
    "a class token": f"""{TOKENS} m = ReduceMean <axes = [1]> (tokens) b = Concat <axis = 1> (m, tokens)
        c = Softmax <axis = 1> (b) d = Slice (c, «1», «h * w + 1», «1») y = Reshape (d, «n, h, w, 4»)""",
    "windows": """a = Reshape (x, «n, 4, h // 2, 2, w // 2, 2») b = Transpose <perm = [0, 2, 4, 1, 3, 5]> (a)
        c = Reshape (b, «-1, 4, 4») d = Softmax (c) e = Reshape (d, «n, h // 2, w // 2, 4, 2, 2»)
        f = Transpose <perm = [0, 3, 1, 4, 2, 5]> (e) k = Reshape (f, «n, 4, h, w») y = Add (x, k)""",
    "tokens before the batch": f"""{TOKENS} t = Transpose <perm = [1, 0, 2]> (tokens) b = Reshape (t, «h * w * n, 4»)
        c = Softmax (b) d = Reshape (c, «h * w, n, 4») y = Transpose <perm = [1, 0, 2]> (d)""",
    "groups": "a = Reshape (x, «0, 2, -1») b = Softmax (a) y = Reshape (b, «n, 4, h, w»)",
    "a skip connection": f"""{HALF} a = Resize <mode = "linear"> (small, "", "", «n, 4, h, w»)
        y = Concat <axis = 1> (x, a)""",
    "an enlargement": 'a = Relu (x) y = Resize <mode = "cubic"> (a, "", "", «n, 4, 3 * h, 3 * w»)',
    "a pooled branch": """a = AveragePool <kernel_shape = ‹h, w›> (x) b = Resize (a, "", "", «n, 4, h, w»)
        y = Concat <axis = 1> (b, x)""",
    "a pooled row": "y = MaxPool <kernel_shape = ‹1, w›> (x)",
    "an expanded mean": "a = GlobalAveragePool (x) y = Expand (a, «n, 4, h, w»)",
    "a tiled mean": "a = GlobalAveragePool (x) b = Tile (a, «1, 1, h, w») y = Concat <axis = 1> (b, x)",
    "a channel of ones": "a = ConstantOfShape <value = float[1] {1}> («n, 1, h, w») y = Concat <axis = 1> (x, a)",
    "a crop": "y = Slice (x, «1, 2», «h - 1, w - 2», «2, 3»)",
    "a difference": "a = Slice (x, «1», «w», «3») b = Slice (x, «0», «w - 1», «3») y = Sub (a, b)",
    "every other pixel": "y = Slice (x, «0, 1», «h, w», «2, 3», «2, 2»)",
    "levels that are split": f"""{LEVELS} d, e = Split <axis = 2> (c, «h * w, h * w // 4»)
        y = Reshape (e, «n, 4, h // 2, w // 2»)""",
    "levels that are sliced": f"{LEVELS} d = Slice (c, «0», «h * w», «2») y = Reshape (d, «n, 4, h, w»)",
    "halves": "a, b = Split <axis = 3> (x, «w // 2, w // 2») y = Mul (a, b)",
    "a border": "y = Pad (x, «0, 0, 1, 1, 0, 0, 1, 1»)",
    "a resized input": """a = Resize <mode = "linear"> (x, "", "", «n, 4, 3, 3») b = Reshape (a, «n, 12, 3»)
        y = MatMul (b, «0.5, 1.0, 2.0»)""",
}


@pytest.mark.parametrize("case", FREED)
def test_a_side_is_freed(case, tmp_path):
    """The traced image is square, so nothing but the graph tells its sides apart."""
    traced = export(FREED[case], 8, 8)
    for shape, n in [("1,4,h,w", 1), ("batch,4,h,w", 3), ("1,4,12,6", 1)]:
        result, report = attempt(traced, tmp_path, "--shape", f"x={shape}")
        assert result is not None and "_from_" not in str(report) and "x_dim" not in str(result), report
        fresh = export(FREED[case], 12, 6, n)
        inputs = random_inputs(fresh)
        expect_outputs(result, inputs, compute(fresh, inputs))


def test_the_outputs_declare_their_new_sizes(tmp_path):
    model = export(FREED["a pixel shuffle"], 6, 5, opset=10)
    assert inspect(rewritten(model, tmp_path, "--shape", "x=1,4,h,w"))["y"]["shape"] == [1, 1, "2*h", "2*w"]


REFUSED = {
    "a grid": (
        "y = Add (x, «*map(float, range(w))»)",
        r"\(Add\).* 'k0' is a table with an entry for each of its 8 places",
    ),
    "a dense layer": ("a = Flatten (x) y = MatMul (a, «*[0.5] * 4 * h * w»)", r"\(MatMul\): it runs only where"),
    "a dense layer after a stride": (
        "a = MaxPool <kernel_shape = [2, 2], strides = [4, 4]> (x) y = MatMul (a, «1.0, 2.0»)",
        r"\(MatMul\): it runs only where",
    ),
    "an adaptive pool": (
        "y = AveragePool <kernel_shape = ‹h // 2, w // 2›, strides = ‹h // 2, w // 2›> (x)",
        "adaptive",
    ),
    "a share": ("y = Slice (x, «0», «w // 2», «3»)", "nothing says whether its 4 of 8 elements"),
    "an odd size": ('y = Resize (x, "", "", «1, 4, 5, 5»)', "nothing says whether its size 5 is fixed"),
    "a mean": ("a = ReduceSum (x, «2, 3») y = Div (a, «float(h * w)»)", r"\(Div\): it has the old size baked"),
    "a list of places": ("y = Gather <axis = 3> (x, «*reversed(range(w))»)", "its indices"),
    "a target that crosses the axes": ("y = Reshape (x, «16, 16»)", "does not say which axes"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_size_that_is_baked_in_is_refused_at_its_node(case, tmp_path):
    nodes, reason = REFUSED[case]
    for shape in ("1,4,h,w", "1,4,16,16"):
        message = refusal(export(nodes, 8, 8), tmp_path, "--shape", f"x={shape}")
        assert re.search(reason, message.replace("would not run at these sizes", "runs only where")), message
        assert "x_dim" not in message
