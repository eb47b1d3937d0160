"""Each built-in rule is tried on graphs that are made from its own pattern, with verification off."""

import random

import numpy as np
import onnx
import pytest
from onnx import helper
from support.agreement import expect_outputs, random_inputs
from support.pattern_graphs import FOLDER, Builder, Either, Input, read_rules
from support.rewriting import attempt
from support.runtime import compute
from support.tool import IS_SANITIZED, run

OPSET = 23
LOWEST = float(np.finfo(np.float32).min)
LAYERS = read_rules("layers")[0]
TEXTS = {stem: read_rules(stem) for stem in ("simplify", "fuse")}
NAMES = {rule.name for _, rules in TEXTS.values() for rule in rules}


def either(*choices):
    return Either(choices)


# Some of the choices break a rule's conditions, and the rule must then leave the graph right.
X = Input((2, 4, 3, 8))
WINDOW = {
    "x": Input((1, 2, 6, 7)),
    "all": either(
        [0, 0, 1, 0, 0, 0, 1, 2], [0, 0, 1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0, 0, 0], [0, 0, -1, 0, 0, 0, 3, 0]
    ),
    "own": either(None, [1, 0, 0, 1]),
    "kernel": [3, 3],
    "strides": either(None, [2, 1]),
    "counts": either(0, 1),
    "Relu": {"X": Input((1, 2, 6, 7))},
    "Conv": {"W": Input((3, 2, 3, 3)), "dilations": either(None, [1, 2])},
}
NORM = {
    "x": X,
    "axes": either([-1], [3], [-1], [-2], np.zeros(0)),
    "epsilon": either(1e-5, 0.5),
    "weight": either(Input((8,)), Input((8,)), Input((3, 1))),
    "bias": either(Input((8,)), Input((8,)), Input((4, 1, 1))),
    "Cast": {"to": onnx.TensorProto.FLOAT},
}
ANGLES = np.random.default_rng(0).random((1, 1, 3, 4))
ROTARY = {
    "x": X,
    "before": Input((2, 3, 4, 8)),
    "narrow": Input((1, 1, 3, 4, 1)),
    "start": either(4, -4),
    "Split": {"num_outputs": 2},
    "_first_half.Slice": {"ends": [4]},
    "Slice": {"ends": [8]},
}
HEADS = {"q": X, "k": Input((2, 4, 5, 8)), "v": Input((2, 4, 5, 8)), "scale": either(None, 0.25)}
MASKS = {
    "mask": either(Input((2, 1, 3, 5)), Input((2, 1, 1, 5)), Input((3, 5))),
    "bias": Input((1, 4, 3, 5)),
    "keep": Input((2, 1, 3, 5), np.bool_),
    "drop": Input((1, 1, 3, 5), np.bool_),
}
SCORES = {
    "times": either(0.5, 0.5, -1),
    "over": 3,
    "floor": either(LOWEST, LOWEST, -1),
    "low": either(-1e9, LOWEST, -np.inf, -1e4, -2),
    "zero": either(0, 0, 1),
}
RUNTIME = {
    "roles": ["query", "key", "value", "bias", "key_padding_mask", "attention_bias", "past_key", "past_value"],
    "heads": 4,
}
GUARDED = {"Q": Input((2, 3, 32)), "K": Input((2, 5, 32)), "V": Input((2, 5, 32)), "q_num_heads": 4, "kv_num_heads": 4}
CACHE = {"k": X, "v": X, "past_key": Input((2, 4, 2, 8)), "past_value": Input((2, 4, 2, 8))}
SPLITS = {
    "_was_split.Transpose": {"data": Input((2, 3, 4, 8))},
    "_one_row.Reshape": {"data": Input((2, 32)), "shape": [2, 4, 1, 8]},
    "_one_row.Unsqueeze": {"data": Input((2, 4, 8)), "axes": [2]},
}
EXAMPLES = {
    "no_op": [
        {
            "x": either(Input((2, 3)), Input((2, 3)), Input((2, 3), np.bool_)),
            "order": either([0, 1], [1, 0]),
            "Concat": {"axis": 1},
            "Pad": {"pads": [0, 0, 0, 0], "mode": either("edge", None)},
            "Cast": {"to": either(1, 6)},
            "CastLike": {"target_type": either(Input((1,)), Input((1,), np.int32))},
            "Expand": {"shape": either([3], [2, 1, 1])},
            "Flatten": {"axis": either(0, 1)},
            "Reshape": {"shape": either([2, 3], [3, 2])},
            "Split": {"num_outputs": either(1, 2)},
            "Tile": {"repeats": either([1, 1], [1, 2])},
            "Slice": {"starts": [0], "ends": either([9], [1])},
            "Where": {"X": either(Input((3,)), Input((4, 1, 1))), "Y": Input((3,))},
        }
    ],
    "reciprocal": [{"x": X, "y": Input((8,))}],
    "pad_into_window": [WINDOW],
    **{
        name: [{"x": X, "alpha": either(1.702, [1.0] * 7 + [2.0])}]
        for name in ["gelu", "silu", "hard_swish", "hard_sigmoid", "mish"]
    },
    "layer_norm": [
        NORM,
        NORM | {"axes": [-2, -1], "weight": Input((3, 8)), "bias": Input((3, 8))},
        NORM | {"weight": Input((1, 1, 8)), "bias": Input((1, 1, 8))},
    ],
    "rms_norm": [NORM, NORM | {"weight": either(Input((1, 1, 8)), Input((1, 3, 8)), Input((1, 1, 1, 1, 8)))}],
    "rotary": [
        ROTARY | {"cos": np.tile(np.cos(ANGLES), 2), "sin": either(np.tile(np.sin(ANGLES), 2), Input((1, 1, 3, 8)))},
        ROTARY | {"cos": Input((2, 1, 3, 4)), "sin": Input((2, 1, 3, 4))},
        ROTARY
        | {
            "Tile": {"repeats": [1, 1, 1, 1, 2]},
            "Expand": {"shape": [2]},
            "_doubled.Reshape": {"shape": [1, 1, 3, 8]},
            "Reshape": {"shape": [2, 4, 3, 8]},
        },
    ],
    "attention": [
        HEADS | MASKS | SCORES | {"keys": Input((2, 4, 8, 5)), "Cast": NORM["Cast"]},
        SCORES
        | {"q": Input((2, 3, 8)), "keys": Input((2, 8, 5)), "v": Input((2, 5, 6)), "Cast": NORM["Cast"]}
        | {"mask": Input((2, 3, 5)), "bias": Input((5,)), "keep": Input((2, 3, 5), np.bool_)},
    ],
    "grouped_heads": [
        HEADS
        | {"k": Input((2, 2, 1, 5, 8)), "v": Input((2, 2, 1, 5, 8)), "mask": either(None, Input((2, 1, 3, 5)))}
        | {"Expand": {"shape": [2, 2, 2, 5, 8]}, "Reshape": {"shape": [2, 4, 5, 8]}}
        | {"Tile": {"repeats": either([1, 1, 2, 1, 1], [1, 2, 1, 1, 1])}}
    ],
    "attention_cache": [
        HEADS | CACHE | RUNTIME | {"q": q, "mask": either(None, Input((2, 1, 3, 5)))} for q in (X, Input((2, 3, 32)))
    ],
    "attention_heads": [HEADS | SPLITS | RUNTIME | {"q": Input((2, 3, 32))}],
    "attention_guard": [
        RUNTIME
        | {"a": 0, "b": either(LOWEST, -np.inf), "Where": {"condition": Input((2, 1, 3, 5), np.bool_)}}
        | {"Expand": {"shape": [2, 4, 3, 5]}, "Attention": GUARDED, "Reshape": {"shape": [2, 3, 4, 8]}}
        | {"MultiHeadAttention": {"query": GUARDED["Q"], "key": GUARDED["K"], "value": GUARDED["V"], "num_heads": 4}}
    ],
}


def model_of(graph):
    imports = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=11, opset_imports=imports)


def inputs_of(model):
    """Most of a mask is false, so that some rows are masked whole."""
    generator, arrays = np.random.default_rng(0), random_inputs(model)
    return {name: generator.random(each.shape) < 0.35 if each.dtype == bool else each for name, each in arrays.items()}


def graphs_of(rule, definitions, count):
    """Joins into one model those of some random graphs that ONNX Runtime runs, in a default session too."""
    chance, joined = random.Random(0), onnx.GraphProto()
    for number in range(count):
        example = chance.choice(EXAMPLES[rule.name])
        graph = Builder(LAYERS | definitions, example, chance, OPSET, f"g{number}").build(rule)
        try:
            model = model_of(graph)
            expect_outputs(model, inputs := inputs_of(model), compute(model, inputs))
        except Exception:
            continue
        joined.MergeFrom(graph)
    assert joined.output, "no example fits the pattern"
    return model_of(joined)


@pytest.mark.parametrize(
    ("stem", "position"),
    [(stem, at) for stem, (_, rules) in TEXTS.items() for at in range(len(rules))],
    ids=[f"{rule.name}-{at}" for _, rules in TEXTS.values() for at, rule in enumerate(rules)],
)
def test_a_rule_keeps_what_the_graphs_of_its_pattern_compute(tmp_path, stem, position):
    definitions, rules = TEXTS[stem]
    rule = rules[position]
    model = graphs_of(rule, definitions, 20 if IS_SANITIZED else 60)
    expected = compute(model, inputs := inputs_of(model))
    alone = [f"--skip={each}" for each in sorted(NAMES - {rule.name} | {"affine", "merge_moves"})]
    ways = [["--simplify"]] if stem == "simplify" else [["--fuse"], ["--fuse", "--target", "onnxruntime"]]
    changes = []
    for flags in [*(way + alone for way in ways), *ways]:
        result, report = attempt(model, tmp_path, *flags)
        assert result is not None, report
        expect_outputs(result, inputs, expected)
        changes += [each["change"].split(":")[0] for each in report["changes"] if flags not in ways]
    assert rule.name in changes


@pytest.mark.parametrize("stem", TEXTS)
def test_a_user_can_copy_a_built_in_text(stem):
    assert run("check", FOLDER / f"{stem}.onnxrules").stderr == ""
