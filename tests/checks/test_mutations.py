"""Valid models, broken in one place each, against onnx.checker and ONNX Runtime. Run with -s for the rates."""

import os
import random
import re
from collections import Counter

import onnx
import pytest
from support.models import BACKEND, CORPUS, name_of, recorded
from support.mutations import MUTATIONS
from support.oracles import checker_rejects, runtime_rejects
from support.tool import faults

pytestmark = pytest.mark.optimised

MUTANTS = int(os.environ.get("ONNX_LSP_MUTANTS", "440"))
NODE_TESTS = [path for path in BACKEND if "/node/" in str(path) and path.stat().st_size < 20_000]
WITH_BODIES = [path for path in NODE_TESTS if re.match("test_(if|loop|scan)", name_of(path))]
EXPORTS = [path for path in CORPUS if name_of(path).endswith("_script")]


def make_mutant(seed):
    generator = random.Random(seed)
    mutate = MUTATIONS[seed % len(MUTATIONS)]
    while True:
        path = generator.choice(generator.choice([NODE_TESTS] * 6 + [WITH_BODIES, EXPORTS]))
        original, model = onnx.load(path), onnx.load(path)
        model.ir_version = max(model.ir_version, 4)
        for position, node in enumerate(model.graph.node):
            node.name = f"n{position}"
        node = generator.choice(model.graph.node)
        changed = mutate(model.graph, node, generator)
        if changed is not False:
            return (
                path,
                original,
                model,
                changed if isinstance(changed, onnx.NodeProto) else node,
                f"seed {seed}: {mutate.__name__} in {name_of(path)}",
            )


def affected(graph, node):
    """A change that the node itself allows is a fault only where its results arrive."""
    names, values = {node.name}, set(node.output)
    for each in graph.node:
        if values & set(each.input) or any(attribute.HasField("g") for attribute in each.attribute):
            names.add(each.name)
            values |= set(each.output)
    return names | values


def is_about(error, names):
    """A fault in a subgraph has the place of the node that holds it, as `in 2.body`."""
    inside = re.match(r"node [^:]* in (\d+)\.", error["message"])
    return bool(names & ({f"n{inside[1]}"} if inside else set(re.findall(r"'([^']*)'", error["message"])[:1])))


@pytest.mark.parametrize("batch", range(2))
def test_we_reject_what_the_checker_rejects(batch):
    counts, misses = Counter(), []
    for seed in range(batch * MUTANTS // 2, (batch + 1) * MUTANTS // 2):
        path, original, model, node, label = make_mutant(seed)
        errors = [each for each in faults(model) if each["severity"] == "error"]
        if checker_rejects(model):
            counts["checker rejects"] += 1
            counts["we do, at the node"] += any(is_about(each, {node.name, *node.output}) for each in errors)
            if not any(is_about(each, affected(model.graph, node)) for each in errors):
                misses.append(f"{label}, {node.name} {node.op_type}: {[each['message'] for each in errors]}")
            continue
        inputs = recorded(path, "input", original.graph.input)
        if runtime_rejects(original, inputs) is False and runtime_rejects(model, inputs):
            counts["only ONNX Runtime rejects"] += 1
            counts["we do too"] += bool(errors)
    print(dict(counts))
    assert misses == []
    assert counts["checker rejects"] > MUTANTS / 4
    assert counts["we do too"] >= counts["only ONNX Runtime rejects"] * 0.75
