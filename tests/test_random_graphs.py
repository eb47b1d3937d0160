"""Formulas against what ONNX Runtime computes, on random graphs and at several sizes."""

import os
import random
from collections import Counter

import onnx
import pytest
from score_shapes import evaluate
from support.random_graphs import RandomGraph
from support.tool import faults, inspect

pytestmark = pytest.mark.optimised

GRAPHS = int(os.environ.get("ONNX_LSP_RANDOM_GRAPHS", "160"))


def claims(value, array):
    if value["shape"] is None:
        yield None, array.shape
        return
    yield len(value["shape"]), array.ndim
    yield from zip(value["shape"], array.shape)
    if value["value"] and value["dtype"] == "INT64":
        yield from zip(value["value"], array.flat)


@pytest.mark.parametrize("batch", range(4))
def test_formulas_hold_wherever_the_graph_runs(batch):
    counts = Counter()
    for seed in range(batch, GRAPHS, 4):
        generator = random.Random(seed)
        graph = RandomGraph(generator).grow(12)
        if not graph.nodes:
            continue
        model, session = graph.model(), graph.session()
        context = f"seed {seed}\n{onnx.printer.to_text(model)}"
        assert [each["message"] for each in faults(model) if each["severity"] == "error"] == [], context
        values = inspect(model)
        others = [{name: generator.choice([1, 1, 2, 3, 4, 7, 16]) for name in "abc"} for _ in range(8)]
        for sizes in [graph.sizes, dict.fromkeys("abc", 1), *others]:
            for name, array in (graph.run(sizes, session) or {}).items():
                for claimed, real in claims(values[name], array) if not isinstance(array, list) else ():
                    size = evaluate(claimed, sizes)
                    assert size in (None, real), (
                        f"{name} is {values[name]['type']} {values[name]['value']}, "
                        f"ran as {array.shape} at {sizes}, {context}"
                    )
                    counts[size is not None] += 1
    assert counts[True] > 0.95 * counts.total() > 1000
