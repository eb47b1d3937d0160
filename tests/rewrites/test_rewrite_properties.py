"""Random graphs and ONNX's backend models compute the same after each pass, at several sizes, or are refused.

Verification is off, so each pass must be right by itself, with the runtime's optimiser off and in a default session.
"""

import multiprocessing
import os
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.models import BACKEND, batches
from support.rewriting import attempt, expect_equal, operators
from support.runtime import compute_all, session
from support.subjects import (
    backend_subject,
    copy_of,
    declaring,
    in_functions,
    outcomes,
    random_row,
    random_subject,
    resized,
    shapes_of,
    with_defaults,
)
from support.tool import faults, run

pytestmark = pytest.mark.optimised

IS_EXHAUSTIVE = "ONNX_LSP_EVERYWHERE" in os.environ
GRAPHS = 400 if IS_EXHAUSTIVE else 32
MODELS = BACKEND[:: 1 if IS_EXHAUSTIVE else 37]
# In the everyday sample the models take turns, and each goes through one in this many of the passes.
TURNS = 1 if IS_EXHAUSTIVE else 4
# The share of the rewrites that may be refused is that of the worst batch today. Lower it when a pass learns more.
MOST_REFUSED = {"random": 0.175, "backend": 0.17} if IS_EXHAUSTIVE else {"random": 0.11, "backend": 0.16}
MENDED_FOR_A_SIDE = {
    *("Reshape", "Slice", "Split", "Pad", "Resize", "Expand", "Tile", "Squeeze", "Gather", "TopK"),
    *("AveragePool", "MaxPool", "LpPool"),
}


def shape_flags(shapes):
    return [word for name, shape in shapes.items() for word in ("--shape", f"{name}={','.join(map(str, shape))}")]


@cache
def other_process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def optimiser_fault(model, runs, tolerance):
    """Says how a default session fails, crashes or differs from the runs, if it does."""
    try:
        return other_process().submit(default_session_fault, model, runs, tolerance).result()
    except BrokenProcessPool:
        other_process.cache_clear()
        return "the runtime crashed"


def default_session_fault(model, runs, tolerance):
    try:
        running = session(model, is_optimised=True)
        names = [each.name for each in running.get_outputs()]
        for each in runs:
            expect_equal(dict(zip(names, running.run(None, each.inputs))), each.outputs, tolerance)
    except Exception as error:
        return str(error)[:2000]
    return None


class Trial:
    """Puts one model through the passes. Each method named `check_…` is true if it had a result to compare."""

    def __init__(self, subject, folder):
        self.name, self.model, self.runs = subject
        self.folder = folder
        self.random = random.Random(self.name)
        self.inputs = self.runs[0].inputs
        self.fixed = declaring(self.model, shapes_of(self.inputs))
        self.context = self.name
        self.original = self.model
        self.counts = Counter()

    def rewrite(self, model, *flags):
        result, _ = attempt(model, self.folder, *flags)
        self.original = model
        self.counts.update(asked=1, refused=result is None)
        texts = [onnx.printer.to_text(each)[:4000] for each in (model, result) if each is not None]
        self.context = "\n".join([f"{self.name} {flags}", *texts])
        if result is not None and "--simplify" in flags:
            assert attempt(result, self.folder, "--simplify")[1]["changes"] == [], self.context
        return result

    def agrees(self, result, runs, tolerance=1e-3, may_lack_kernel=False):
        if result is None or not runs:
            return False
        try:
            running = session(result)
            found = [running.run(None, each.inputs) for each in runs]
        except Exception as error:
            lacks_kernel = "NOT_IMPLEMENTED" in str(error) or "Fp16 is not supported" in str(error)
            assert may_lack_kernel and lacks_kernel, f"{error} {self.context}"
            return False
        names = [each.name for each in running.get_outputs()]
        for each, values in zip(runs, found):
            expect_equal(dict(zip(names, values)), each.outputs, tolerance, f"{each.sizes} {self.context}")
        if fault := optimiser_fault(result, runs, tolerance):
            shared = [each for each in self.runs if any(each.sizes == run.sizes for run in runs)]
            assert optimiser_fault(self.original, shared, tolerance), f"in a default session: {fault} {self.context}"
        return True

    def check_simplify(self):
        return self.agrees(self.rewrite(self.model, "--simplify"), self.runs)

    def check_dim(self):
        if not (sizes := self.runs[-1].sizes):
            return False
        name = self.random.choice(sorted(sizes))
        result = self.rewrite(self.model, "--dim", f"{name}={sizes[name]}", "--simplify")
        assert result is None or name not in {
            dim.dim_param for each in result.graph.input for dim in each.type.tensor_type.shape.dim
        }
        return self.agrees(result, [each for each in self.runs if each.sizes[name] == sizes[name]])

    def check_fixed_shape(self):
        chosen = self.random.choice(self.runs)
        shapes = {name: shape for name, shape in shapes_of(chosen.inputs).items() if shape}
        return self.agrees(self.rewrite(self.model, *shape_flags(shapes), "--simplify"), [chosen])

    def check_freed_batch(self):
        """Two batches that are run as one give what they gave alone."""
        first = next(iter(self.inputs.values()))
        if first.ndim < 2 or first.size == 0:
            return False
        names = [name for name, each in self.inputs.items() if each.ndim == first.ndim and len(each) == len(first)]
        names = names[: self.random.choice([1, len(names)])]
        result = self.rewrite(
            self.fixed, *shape_flags({name: ["rows", *self.inputs[name].shape[1:]] for name in names})
        )
        other = self.inputs | {name: np.flip(self.inputs[name]).copy() for name in names}
        if result is None or (second := outcomes(self.fixed, [other])[0]) is None:
            return False
        both = self.inputs | {name: np.concatenate([self.inputs[name], other[name]]) for name in names}
        (found,) = outcomes(result, [both])
        assert found is not None, self.context
        for name, alone in self.runs[0].outputs.items():
            # The rows may lie along any axis, and an output that does not depend on them is the same for all.
            axes = [axis for axis, size in enumerate(np.shape(alone)) if size != found[name].shape[axis]]
            for expected in [np.concatenate([alone, second[name]], axes[0])] if axes else [alone, second[name]]:
                expect_equal({name: found[name]}, {name: expected}, 1e-3, self.context)
        return self.agrees(result, self.runs[:1])

    def check_freed_side(self):
        """A model that has no node to mend computes what it would if the size were only declared free."""
        name, first = next(iter(self.inputs.items()))
        if first.ndim < 2 or first.shape[-1] < 2:
            return False
        shapes = {name: [*first.shape[:-1], "side"]}
        wider = self.inputs | {name: resized(first, [*first.shape[:-1], 2 * first.shape[-1]])}
        # The runtime's own inference rejects some models once a size is free.
        as_before, outputs = outcomes(declaring(self.fixed, shapes), [self.inputs, wider])
        if as_before is None:
            return False
        result = self.rewrite(self.fixed, *shape_flags(shapes))
        runs = self.runs[:1]
        # The runtime reads past the end of some inputs whose sizes do not fit together.
        is_valid = outputs is not None and not faults(declaring(self.fixed, shapes_of(wider)))
        if is_valid and not MENDED_FOR_A_SIDE & set(operators(self.model)):
            runs.append(runs[0]._replace(inputs=wider, outputs=outputs))
        return self.agrees(result, runs)

    def check_set(self):
        """Sets an input that is the same in all runs, or else one that is made of an initializer."""
        model = copy_of(self.model)
        steady = {
            name: array
            for name, array in self.inputs.items()
            if all(each.inputs[name].shape == array.shape for each in self.runs)
        }
        lifted = [each for each in model.graph.initializer if each.name not in {one.name for one in model.graph.input}]
        runs = self.runs
        if lifted:
            (tensor := onnx.TensorProto()).CopyFrom(self.random.choice(lifted))
            model.graph.initializer.remove(tensor)
            model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        else:
            name = self.random.choice(sorted(steady or self.inputs))
            tensor = numpy_helper.from_array(self.inputs[name], name)
            runs = runs if steady else runs[:1]
        onnx.save_tensor(tensor, file := self.folder / "value.pb")
        runs = [each._replace(inputs={k: v for k, v in each.inputs.items() if k != tensor.name}) for each in runs]
        return self.agrees(self.rewrite(model, "--set", f"{tensor.name}={file}", "--simplify"), runs)

    def check_write_shapes(self):
        """The runtime does not hold a model to its declarations, so they are compared with the values here."""
        if not self.agrees(result := self.rewrite(self.model, "--write-shapes"), self.runs):
            return False
        for each in self.runs:
            values = compute_all(result, each.inputs) | compute_all(self.model, each.inputs)
            for declared in (*result.graph.value_info, *result.graph.output):
                if declared.type.tensor_type.HasField("shape"):
                    shape, dims = values[declared.name].shape, declared.type.tensor_type.shape.dim
                    sizes = [
                        dim.dim_value if dim.HasField("dim_value") else each.sizes.get(dim.dim_param) for dim in dims
                    ]
                    assert len(sizes) == len(shape), (declared.name, self.context)
                    assert all(size in (None, real) for size, real in zip(sizes, shape)), (declared.name, self.context)
        return True

    def check_opset(self):
        opsets = self.random.sample([7, 9, 10, 11, 13, 17, 18, 21, 23], 4 if IS_EXHAUSTIVE else 2)
        results = (self.rewrite(self.model, "--opset", each) for each in opsets)
        return sum(self.agrees(each, self.runs, may_lack_kernel=True) for each in results) > 0

    def check_float16(self):
        """The inputs are rounded first, so that a comparison or a Floor comes out the same in both models."""

        def rounded(array):
            return array.astype(np.float16).astype(array.dtype) if array.dtype == np.float32 else array

        def fits(values):
            floats = [each for each in values if isinstance(each, np.ndarray) and each.dtype == np.float32]
            return all(np.abs(each[np.isfinite(each)]).max(initial=0) < 3e4 for each in floats)

        runs = [each for each in self.runs if fits([*each.inputs.values(), *each.outputs.values()])]
        all_inputs = [{name: rounded(array) for name, array in each.inputs.items()} for each in runs]
        runs = [
            each._replace(inputs=inputs, outputs=outputs)
            for each, inputs, outputs in zip(runs, all_inputs, outcomes(self.model, all_inputs))
        ]
        return self.agrees(self.rewrite(self.model, "--float16"), runs, 2e-2, may_lack_kernel=True)

    def check_inline_functions(self):
        result = self.rewrite(in_functions(self.model), "--inline-functions")
        assert result is None or not result.functions, self.context
        return self.agrees(result, self.runs)

    def check_external_data(self):
        """The weights are the defaults of the inputs, so the run that is fed nothing reads them."""
        largest = max(self.runs, key=lambda each: sum(array.size for array in each.inputs.values()))
        runs = [largest._replace(inputs={}), *self.runs]
        if self.rewrite(with_defaults(self.model, largest.inputs), "--external-data") is None:
            return False
        self.agrees(outside := self.folder / "out.onnx", runs)
        run("rewrite", outside, "-o", inside := self.folder / "inside.onnx", "--embed-data", "--no-verify")
        data = self.folder / "out.onnx.data"
        had_data = data.exists() and data.stat().st_size > 0
        data.unlink(missing_ok=True)
        return self.agrees(inside, runs) and had_data


CHECKS = [name for name in vars(Trial) if name.startswith("check_")]


def expect_each_pass(subjects, folder, most_refused, needed=CHECKS):
    """A refusal is no failure, so each pass must also be seen to give results."""
    trials = [Trial(each, folder) for each in subjects if each is not None]
    turns = [(trial, check) for at, trial in enumerate(trials) for check in CHECKS[at % TURNS :: TURNS]]
    compared = Counter(check for trial, check in turns if getattr(trial, check)())
    assert set(compared) >= set(needed) and compared.total() > 0.6 * len(turns), compared
    counts = sum((trial.counts for trial in trials), Counter())
    print(f"refused {counts['refused']} of {counts['asked']}")
    assert counts["refused"] <= most_refused * counts["asked"], counts
    assert sum(len(trial.runs) > 1 for trial in trials) > len(trials) / 2


@pytest.mark.parametrize("seeds", batches(range(GRAPHS), 8 if IS_EXHAUSTIVE else 1))
def test_random_graphs(seeds, tmp_path):
    """Few of them keep their samples apart, so freeing a batch has graphs of its own, below."""
    expect_each_pass(map(random_subject, seeds), tmp_path, MOST_REFUSED["random"], set(CHECKS) - {"check_freed_batch"})


@pytest.mark.parametrize("paths", batches(MODELS, 16 if IS_EXHAUSTIVE else 1))
def test_backend_models(paths, tmp_path):
    expect_each_pass(map(backend_subject, paths), tmp_path, MOST_REFUSED["backend"])


def test_a_batch_of_one_is_freed_in_a_random_graph(tmp_path):
    subjects = [each for each in map(random_row, range(2 * GRAPHS)) if each is not None]
    assert sum(Trial(each, tmp_path).check_freed_batch() for each in subjects) > len(subjects) / 6
