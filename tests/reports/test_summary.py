import json
import math

import onnx
import pytest
from onnx import helper
from support.models import CORPUS, name_of
from support.networks import decoder, layers, unnamed_resnet
from support.tool import ROOT, run, with_header


def summary(model, *arguments):
    is_text = isinstance(model, str)
    done = run(
        "summary", "-" if is_text else model, "--json", *arguments, stdin=with_header(model) if is_text else None
    )
    return json.loads(done.stdout)


def value(figure, sizes):
    return eval(str(figure), {}, dict(sizes))


def test_a_convolution_stack():
    found = summary("""g (float[n, 3, h, w] x) => (y)
      <float[8, 3, 3, 3] w1 = ..., float[8] b1 = ..., float[16, 2, 5, 5] w2 = ..., float[16, 4, 2, 2] w3 = ...,
       float[10, 4] w4 = ...> {
        ["/stem/Conv"] a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, w1, b1)
        ["/stem/Relu"] b = Relu (a)
        ["/body/down/Conv"] c = Conv <group = 4> (b, w2)
        ["/body/up/ConvTranspose"] d = ConvTranspose <strides = [2, 2]> (c, w3)
        e = GlobalAveragePool (d)
        f = Flatten (e)
        ["/head/Gemm"] y = Gemm <transB = 1> (f, w4) }""")
    assert found["parameters"] == 216 + 8 + 800 + 256 + 40
    assert [(each["path"], each["parameters"]) for each in found["modules"]] == [
        ("stem", 224), ("body", 1056), ("body/down", 800), ("body/up", 256), ("head", 40),
    ]  # fmt: skip
    for n, h, w in [(1, 11, 12), (3, 64, 33)]:
        rows, columns = (h + 1) // 2, (w + 1) // 2
        expected = n * (rows * columns * 8 * 27 + (rows - 4) * (columns - 4) * 16 * (50 + 16) + 40)
        assert value(found["macs"], {"n": n, "h": h, "w": w}) == expected


@pytest.mark.parametrize(
    "attention",
    [
        "kt = Transpose <perm = [0, 1, 3, 2]> (kh) s = MatMul (qh, kt) p = Softmax (s) o = MatMul (p, vh)",
        's = Einsum <equation = "bhid,bhjd->bhij"> (qh, kh) o = Einsum <equation = "...ij,...jd->...id"> (s, vh)',
        "o = Attention (qh, kh, vh)",
    ],
)
def test_a_transformer_block(attention):
    heads = "".join(
        f"{x} = MatMul (x, w{x}) {x}r = Reshape ({x}, split) {x}h = Transpose <perm = [0, 2, 1, 3]> ({x}r)\n"
        for x in "qkv"
    )
    weights = ", ".join(f"float[32, 32] w{x} = ..." for x in "qkvo")
    text = f"""<ir_version: 11, opset_import: ["" : 23]> g (float[batch, seq, 32] x) => (y) <{weights},
      float[32, 128] up = ..., float[128, 32] down = ...,
      int64[4] split = {{0, 0, 4, 8}}, int64[3] join = {{0, 0, 32}}> {{
        {heads} {attention}
        ot = Transpose <perm = [0, 2, 1, 3]> (o) oj = Reshape (ot, join) a = MatMul (oj, wo)
        u = MatMul (a, up) r = Relu (u) y = MatMul (r, down) }}"""
    expected = 2 * (12 * 7 * 32**2 + 2 * 7**2 * 32)
    assert summary(text)["parameters"] == 12 * 32**2 + 7
    assert value(summary(text)["macs"], {"batch": 2, "seq": 7}) == expected
    assert summary(text, "--dim", "batch=2", "--dim", "seq=7")["macs"] == expected


def test_fusing_and_quantising_leave_the_work_the_same():
    def macs(name):
        return summary(ROOT / f"tests/corpus/{name}.onnx", "--dim", "batch=2", "--dim", "seq=9")["macs"]

    assert macs("bert_script") == macs("bert_fused") == macs("bert_int8") == macs("bert_dynamo") > 0


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_the_peak_is_that_of_a_plain_simulation(path):
    graph = onnx.load(path).graph
    found = summary(path)
    constants = {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    scales = {name for node in graph.node if node.op_type == "Resize" for name in node.input}
    held = {
        name: each
        for name, each in constants.items()
        if name not in scales and (each.dims if each.data_type == each.FLOAT else math.prod(each.dims) > 8)
    }
    assert found["parameters"] == sum(math.prod(each.dims) for each in [*graph.initializer, *held.values()])
    fixed = {"", *(each.name for each in graph.initializer)}
    for node in graph.node:
        fixed.update(node.output if fixed.issuperset(node.input) else ())
    values = json.loads(run("inspect", path, "--json").stdout)["values"]
    symbols = {dim for each in values if each["kind"] == "input" for dim in each["shape"] if str(dim).isidentifier()}
    for size in (18, 200):
        sizes = {name: 2 if name == "batch" else size for name in symbols}

        def size_of(each, sizes=sizes):
            dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, each["dtype"]))
            return math.prod(value(dim, sizes) for dim in each["shape"]) * dtype.itemsize

        weight = {each["name"]: size_of(each) for each in values if each["kind"] != "initializer"}
        live, peak = {each.name for each in graph.input}, 0
        for position, node in enumerate(graph.node):
            needed = {name for later in graph.node[position:] for name in later.input} | {
                each.name for each in graph.output
            }
            live = (live & needed) | set(node.output)
            peak = max(peak, sum(weight.get(name, 0) for name in live - fixed))
        assert value(found["peak_bytes"], sizes) == peak


@pytest.mark.parametrize(
    ("weight", "peak"),
    [
        ("w = Transpose (t)", 440),
        ("d = DequantizeLinear (q, s) e = Mul (d, s) w = Transpose (e)", 440),
        ("to = Constant <value_ints = [100, 10]> () w = ConstantOfShape (to)", 440),
        ("r = RandomNormalLike (t) w = Transpose (r)", 8400),
    ],
)
def test_what_is_computed_from_constants_alone_is_no_activation(weight, peak):
    stored = "float[10, 100] t = ..., int8[10, 100] q = ..., float s = {0.5}"
    assert summary(f"g (float[1, 100] x) => (y) <{stored}> {{ {weight} y = MatMul (x, w) }}")["peak_bytes"] == peak


def test_what_is_unknown_is_said():
    text = """<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[2, 3] x, float[3, 4] w) => (y) {
      a = MatMul (x, w) y = own.Thing (a) }"""
    found = summary(text)
    assert (found["macs"], found["macs_at_least"], found["uncounted"][0]["op"]) == (None, 24, "Thing")
    assert (found["peak_bytes"], found["peak_bytes_at_least"], found["unsized"][0]["name"]) == (None, 104, "y")
    assert "at least 24" in run("summary", "-", stdin=text).stdout.decode()


def test_the_editor_has_a_lens_a_page_and_an_outline_by_module(client):
    view = client.view(ROOT / "tests/corpus/llama_dynamo.onnx")
    lens = view.request("codeLens")[-1]
    assert "parameters" in lens["command"]["title"] and view.line(lens["range"]) == "graph("
    assert "layers\\.1 |" in client.request("onnx/summary", view.params())["markdown"]
    item = view.request("documentSymbol")[0]
    for name in ("model", "model", "layers.0", "self_attn", "q_proj"):
        item = next(each for each in item["children"] if each["name"] == name)
    assert any("MatMul" in each["detail"] for each in item["children"])


def test_hover_links_to_the_line_of_python(fresh, tmp_path):
    (tmp_path / "export_models.py").write_text("\n" * 60)
    (tmp_path / "conv.py").write_text("another file of that name\n" * 2000)
    view = fresh.initialize(rootUri=tmp_path.as_uri()).view(ROOT / "tests/corpus/unet_dynamo.onnx")
    hover = view.hover("::Conv|Transpose")
    assert "**Module** `up`, a `torch.nn.modules.conv.ConvTranspose2d`" in hover
    assert f"[`export_models.py:51`](<{tmp_path.as_uri()}/export_models.py#L51>) in `forward`" in hover
    assert "- `conv.py:1198` in `forward`" in hover


@pytest.mark.parametrize(
    ("start", "goes_on", "macs"),
    [
        ("yes", "Identity (go)", 320),
        ('""', "Not (go)", 320),
        ("yes", "Not (go)", None),
        ("given", "Identity (go)", None),
    ],
)
def test_a_loop_with_a_fixed_count_has_a_known_cost(start, goes_on, macs):
    text = f"""g (float[2, 4] x, float[4, 4] w, bool given) => (y) <int64 n = {{10}}, bool yes = {{1}}> {{
      y = Loop (n, {start}, x) <body = step (int64 i, bool go, float[2, 4] s) => (bool on, float[2, 4] next) {{
        on = {goes_on} next = MatMul (s, w) }}> }}"""
    assert summary(text)["macs"] == macs


def test_a_scan_costs_its_body_for_each_step():
    text = """g (float[2, t, 4] x, float[4, 4] w) => (y) {
      y = Scan (x) <num_scan_inputs = 1, scan_input_axes = [1],
        body = step (float[2, 4] s) => (o) { o = MatMul (s, w) }> }"""
    assert summary(text)["macs"] == "32*t"


def test_cost_by_operator_and_bytes_by_dtype_add_up():
    found = summary(ROOT / "tests/corpus/bert_int8.onnx", "--dim", "batch=2", "--dim", "seq=9")
    assert set(found["macs_by_operator"]) == {"MatMul", "MatMulInteger"}
    assert sum(found["macs_by_operator"].values()) == found["macs"]
    assert sum(found["weight_bytes_by_dtype"].values()) == found["weight_bytes"]
    assert found["weight_bytes_by_dtype"]["INT8"] > found["weight_bytes_by_dtype"]["FLOAT"] > 0


def test_modules_are_in_the_order_of_the_data():
    found = summary("""g (float[2] x) => (y) {
      ["/head/Constant"] k = Constant <value_float = 2.0> ()
      ["/head/Shape"] s = Shape (x)
      ["/stem/Neg"] a = Neg (x)
      ["/head/Mul"] b = Mul (a, k)
      ["/head/Reshape"] y = Reshape (b, s) }""")
    assert [each["path"] for each in found["modules"]] == ["stem", "head"]


def test_repeated_layers_share_a_row():
    page = run("summary", "-", stdin=layers(32)).stdout.decode()
    assert len(page.splitlines()) < 40 and "layers.1 to layers.31  each as layers.0" in page


def test_a_long_formula_is_given_at_sample_sizes_that_run():
    model = unnamed_resnet(blocks=1).SerializeToString()
    page = run("summary", "-", stdin=model).stdout.decode()
    assert "batch=1, height=128, width=128" in page
    sizes = [each for size in ("batch=1", "height=128", "width=128") for each in ("--dim", size)]
    exact = json.loads(run("summary", "-", "--json", *sizes, stdin=model).stdout)
    assert f"{exact['macs']:,} at the sample sizes" in page and f"{exact['peak_bytes']} bytes" in page
    text = """g (float[n, 1, m] x) => (y) <int64[3] to = {0, -1, 50}, float[2, 1, 3] w = ...> {
      a = Conv <strides = [3]> (x, w) b = Reshape (x, to) t = Transpose <perm = [0, 2, 1]> (a)
      c = MatMul (t, a) y = SequenceConstruct (b, c) }"""
    assert "m=150, n=1" in run("summary", "-", stdin=with_header(text)).stdout.decode()


def test_no_formula_makes_a_line_too_wide(tmp_path):
    cuts = "".join(
        f"s{at} = Shape (v{at}) h{at} = Mul (s{at}, k{at % 2})\n"
        f"d{at} = Div (h{at}, k2) v{at + 1} = Slice (v{at}, k0, d{at})\n"
        for at in range(9)
    )
    text = f"""g (float[number_of_points_in_the_first_cloud] v0, float[number_of_points_in_the_second_cloud] u) => (y)
      <int64[1] k0 = {{2}}, int64[1] k1 = {{3}}, int64[1] k2 = {{7}}> {{ {cuts}
      a = Concat <axis = 0> (v9, u, v5) b = Concat <axis = 0> (a, k) y = Concat <axis = 0> (b, b) }}"""
    (tmp_path / "good.onnxtxt").write_text(with_header(text.replace("(a, k)", "(a, a)")))
    (tmp_path / "bad.onnxtxt").write_text(with_header(text.replace("(a, k)", "(a, k0)")))
    for name in ("good.onnxtxt", "bad.onnxtxt"):
        assert (
            "number_of"
            in max(run("inspect", tmp_path / name, "--json", code=None).stdout.decode().split('"'), key=len)[200:]
        )
        for command in (["check"], ["inspect"], ["inspect", "a"], ["summary"], ["convert", "--to", "compact"]):
            done = run(command[0], tmp_path / name, *command[1:], code=(0, 1))
            assert max(map(len, [*(done.stdout.decode() + done.stderr).splitlines(), ""])) <= 200, command


def test_inspect_reads_the_statistics_of_a_weight():
    text = with_header('g (float[4] x) => (y) <float[4] w = {0, 1, 5, nan}> { ["/fc/Add"] y = Add (x, w) }')
    page = run("inspect", "-", "w", "--statistics", stdin=text).stdout.decode()
    assert "min 0, max 5, mean 2\n  NaN 1, zero 1, of 4\n  in the module fc\n" in page
    (found,) = json.loads(run("inspect", "-", "w", "--statistics", "--json", stdin=text).stdout)["values"]
    assert found["statistics"] == {"count": 4, "min": 0, "max": 5, "mean": 2, "nan": 1, "zero": 1}


def rows(model, *arguments):
    done = run("summary", "-", *arguments, stdin=with_header(model), code=(0, 1))
    return [" ".join(line.split()) for line in done.stdout.decode().splitlines()]


OWN = '<ir_version: 10, opset_import: ["" : 21, "own" : 1]>'
PAIRS = "k = Constant <value_ints = [-1, 2]> () r = Reshape (x, k)"


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("g (float[n, m] x) => (y) { y = Relu (x) }", "No limit found on n, m"),
        (OWN + "g (float[n] x) => (y) { y = Relu (x) idle = own.Thing (x) }", "No limit found on n"),
        (OWN + "g (float[n] x) => (float[n] y) { y = own.Thing (x) }",
         "Could not be worked out node 0 (own.Thing) is of an unknown operator"),
        (OWN + f"g (float[n] x) => (y) {{ {PAIRS} y = own.Thing (r) }}",
         "There may be more limits node 2 (own.Thing) is of an unknown operator"),
        ("g (float[] x) => (y) { y = Relu (x) }", "Could not be worked out the input 'x' has no shape"),
        ("g (float[n, 2] x, float[3] w) => (y) { y = Add (x, w) }",
         "Could not be worked out node 0 (Add) has an error"),
        ("g (float[n] x, int64[m] to) => (y) { y = Reshape (x, to) }",
         "Could not be worked out node 0 (Reshape) gives a shape that is not known"),
        (f"""g (float[n] x, bool c) => (y) {{ y = If (c) <then_branch = a () => (s) {{ {PAIRS} s = Size (r) }},
           else_branch = b () => (t) {{ t = Size (x) }}> }}""",
         "Could not be worked out node 0 (If) has a subgraph, which may not run at every size"),
        (f"g (float[n] x) => (r) {{ {PAIRS} }}", None),
        (OWN + "g (float[2] x) => (y) { y = own.Thing (x) }", None),
    ],
)  # fmt: skip
def test_silence_about_the_sizes_is_explained(text, row):
    page = rows(text)
    assert (page[page.index("Valid sizes") + 1] if "Valid sizes" in page else None) == row
    gap = json.loads(run("summary", "-", "--json", stdin=with_header(text), code=(0, 1)).stdout)["requires_unknown"]
    assert row.endswith(gap) if gap else row is None or row.startswith("No limit")


@pytest.mark.parametrize(
    ("names", "arguments"),
    [
        ({}, []),
        ({}, ["--dim", "batch_size=8", "--dim", "past_sequence_length=2", "--dim", "sequence_length=3"]),
        ({"batch": "4"}, []),
        ({"batch": "1"}, []),
        ({"past": "past_{part}_{at}", "present": "present_{part}_{at}"}, []),
        ({"past": "onnx::Concat_{number}", "present": "{part}.{number}"}, []),
    ],
)
def test_a_decoder_s_cache_has_its_bytes_per_token(names, arguments):
    found = summary(decoder(**names), *arguments)
    assert (found["cache_bytes_per_token"], len(found["cache_inputs"])) == (24 * 2 * 2 * 8 * 4, 48)
    assert "Cache per token 3072 bytes (3.0 KiB), in 48 inputs" in rows(decoder(**names), *arguments)


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_only_the_corpus_s_decoders_with_a_cache_have_one(path):
    expected = {"llama_kv_script": 4 * 2 * 8 * 4, "gqa_decoder": 2 * 2 * 16 * 4}.get(path.stem, 0)
    assert summary(path)["cache_bytes_per_token"] == expected


@pytest.mark.parametrize(
    ("inputs", "nodes", "expected"),
    [
        ("float16[2, b, 3, p, 8] past_0, float16[2, b, 3, 1, 8] new", "y = Concat <axis = 3> (past_0, new)", 96),
        ("float[p, b, 3, 8] past_key, float[1, b, 3, 8] new", "y = Concat <axis = 0> (past_key, new)", 96),
        ("float[b, 3, p, 8] past_key, float[b, 3, e, 8] past_encoder_key", "y = Relu (past_key)", 96),
        ("float[b, 3, 99, 8] kept, float[b, 3, 1, 8] new", "y = TensorScatter (kept, new)", 96),
        ("float[b, p, 3] past_values", "y = Relu (past_values)", 0),
        ("float[b, 3, 4, 8] past_state", "y = Relu (past_state)", 0),
        ("float[b, n, 3] a, float[b, m, 3] c", "t = Concat <axis = 1> (a, c) y = Softmax (t)", 0),
    ],
)
def test_the_cache_is_what_grows_with_the_tokens(inputs, nodes, expected):
    text = f'<ir_version: 12, opset_import: ["" : 24]> g (int64[b, s] ids, {inputs}) => (y) {{ {nodes} }}'
    assert summary(text)["cache_bytes_per_token"] == expected


@pytest.mark.parametrize(
    ("tokens", "cache", "expected"),
    [
        ("float[4, 32] x", "4, @, 8", 128),
        ("int64[5, s] ids", "3, 2, 5, 4, @, 8", 768),
        ("int64[s, b] ids", "@, b, 4, 8", 128),
        ("int64[3, b, s] position_ids", "b, 4, @, 8", 128),
    ],
)
def test_the_cache_is_counted_for_one_sequence_wherever_the_batch_is(tokens, cache, expected):
    past, new, axis = cache.replace("@", "p"), cache.replace("@", "1"), cache.split(", ").index("@")
    text = f"g ({tokens}, float[{past}] past_key, float[{new}] k) => (y) {{ y = Concat <axis = {axis}> (past_key, k) }}"
    assert summary(text)["cache_bytes_per_token"] == expected


def test_a_cache_s_inputs_share_a_row():
    row = "past_key_values.0.key to past_key_values.23.value 48 of FLOAT [batch_size, 2, past_sequence_length, 8]"
    assert row in rows(decoder())


def test_the_editor_s_page_names_no_flag(client):
    view = client.view(ROOT / "tests/corpus/llama_kv_script.onnx")
    page = client.request("onnx/summary", view.params())["markdown"].replace("\\", "")
    assert "Sample sizes" in page and "--json" not in page
