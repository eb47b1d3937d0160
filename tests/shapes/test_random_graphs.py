"""Formulas against what ONNX Runtime computes, on random graphs and at several sizes."""

import os
import random
from collections import Counter

import onnx
import pytest
from score_shapes import evaluate
from support.random_graphs import RandomGraph
from support.tool import faults, inspect, requires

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


def test_no_size_that_runs_is_ruled_out_and_most_that_fail_are():
    counts = Counter()
    for seed in range(max(GRAPHS, 400)):
        generator = random.Random(seed)
        graph = RandomGraph(generator).grow(12)
        if not graph.nodes:
            continue
        # Here the runtime alone is the judge, even of a pool that is wider than its input.
        graph.pools = []
        model, session = graph.model(), graph.session()
        conditions = requires(model)
        # Past a Squeeze that names no axes, the rank itself depends on the sizes, and little is known.
        has_ranks = not any(node.op_type == "Squeeze" and len(node.input) == 1 for node in graph.nodes)
        for sizes in ({**graph.sizes, name: size} for name in "abc" for size in (1, 2, 3, 4, 5, 7, 8, 12, 13)):
            is_ruled_out = any(evaluate(each, sizes) == 0 for each in conditions)
            if graph.run(sizes, session) is None:
                counts[is_ruled_out] += has_ranks
            else:
                assert not is_ruled_out, f"seed {seed} runs at {sizes}: {conditions}\n{onnx.printer.to_text(model)}"
    assert counts[True] >= 0.9 * counts.total() > 300, counts
