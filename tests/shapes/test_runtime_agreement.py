"""Mutated one-node models, judged by us and by a run in ONNX Runtime. Run with -s for the rates."""

import os
import re
from collections import Counter

import onnx
import pytest
from support.operand_mutations import make_mutant
from support.oracles import runtime_rejects, runtime_shapes
from support.tool import faults, inspect

pytestmark = pytest.mark.optimised

MUTANTS = int(os.environ.get("ONNX_LSP_OPERAND_MUTANTS", "500"))
FIRST_SEED = int(os.environ.get("ONNX_LSP_FIRST_SEED", "0"))
# The rest are mostly valid nodes that ONNX Runtime has no kernel for, and faults in data that we do not follow.
LEAST_AGREEMENT = 0.92
# The specification forbids these, and ONNX Runtime runs them because it does not look.
UNCHECKED_BY_RUNTIME = re.compile(
    "|".join(
        [
            "do not agree on the (head|input) size",
            "'[WR]' .* LSTM needs",
            "'V' .* Attention needs",
            "'(weight|w)' .*Loss needs",
            "'(batch|time)_axis' must be at least 0",
            "CenterCropPad takes no negative size",
            "is not a dtype",
        ]
    )
)


def is_beyond_runtime(mutant):
    """ONNX Runtime 1.26 has no inverse of a one-sided DFT, and does not look at the axes of an empty reduction."""
    flags = {each.name for each in mutant.model.graph.node[0].attribute if each.i}
    return flags >= {"inverse", "onesided"} or "empty_set" in mutant.source


def errors_of(model):
    return [each["message"] for each in faults(model) if each["severity"] == "error"]


def contradicts(claimed, real):
    return claimed is not None and (
        len(claimed) != len(real) or any(isinstance(size, int) and size != other for size, other in zip(claimed, real))
    )


def test_we_refuse_what_onnx_runtime_refuses_and_nothing_that_it_runs():
    counts, false_claims, runs = Counter(), [], {}
    for mutant in map(make_mutant, range(FIRST_SEED, FIRST_SEED + MUTANTS)):
        outcome = runtime_shapes(mutant.model, mutant.inputs)
        if outcome is None or is_beyond_runtime(mutant):
            continue
        if outcome.refusal is None:
            errors = errors_of(onnx.shape_inference.infer_shapes(mutant.model))
            counts["it runs"] += 1
            counts["we refuse it"] += bool(errors)
            values = inspect(mutant.model)
            wrong = [name for name, shape in outcome.result.items() if contradicts(values[name]["shape"], shape)]
            unfounded = [each for each in errors if not UNCHECKED_BY_RUNTIME.search(each)]
            false_claims += [f"{mutant.label}: {each}" for each in wrong + unfounded]
            continue
        if mutant.source not in runs:
            runs[mutant.source] = runtime_rejects(mutant.original, mutant.original_inputs) is False
        if runs[mutant.source]:
            counts["it is refused"] += 1
            counts["we refuse it too"] += bool(errors_of(mutant.model))
    print(dict(counts))
    assert false_claims == []
    assert counts["it is refused"] > MUTANTS / 4
    assert counts["we refuse it too"] >= LEAST_AGREEMENT * counts["it is refused"]
