"""Compares what `check --target` says, and what `rewrite --target` writes, with the real target."""

import json
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from targets.models import EXECUTABLE, Case
from targets.oracles import Answer, Oracle


@dataclass
class Agreement:
    count: int = 0
    # Each is a model's name, with what we say and what the target does.
    differences: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def share(self) -> float:
        return 1 - len(self.differences) / self.count

    @property
    def false_errors(self) -> list[str]:
        return [name for name, ours, _ in self.differences if ours == "refused"]


@dataclass
class Repairs:
    """The names of the models that the target does not take, and of those that it takes once repaired."""

    needed: list[str] = field(default_factory=list)
    right: list[str] = field(default_factory=list)
    # The target gives other outputs than expected for these, though ONNX's reference gives the expected ones.
    miscomputed: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)


def outcomes_of(name: str, cases: list[Case]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for at, case in enumerate(cases):
            Path(folder, f"{at}.onnx").write_bytes(case.model.SerializeToString())
        said = subprocess.run([EXECUTABLE, "check", folder, "--target", name, "--json"], capture_output=True).stdout
    outcomes = ["taken"] * len(cases)
    for each in json.loads(said)["diagnostics"]:
        at = int(Path(each["file"]).stem)
        if each["code"].startswith("target-") and outcomes[at] != "refused":
            outcomes[at] = "refused" if each["severity"] == "error" else "doubted"
        elif each["code"] == "cpu-fallback" and outcomes[at] == "taken":
            outcomes[at] = "cpu"
    return outcomes


def agreement_of(name: str, cases: list[Case], answers: Iterable[Answer]) -> Agreement:
    pairs = zip(cases, outcomes_of(name, cases), answers)
    differences = [(case.name, ours, real.outcome) for case, ours, real in pairs if ours != real.outcome]
    return Agreement(len(cases), [each for each in differences if each[1:] != ("doubted", "refused")])


def are_close(found: Any, expected: Any) -> bool:
    found, expected = np.ravel(found), np.ravel(expected)
    if found.shape != expected.shape or expected.dtype.kind in "iubO":
        return bool(np.array_equal(found, expected))
    tolerance = 1e-3 if expected.itemsize > 2 else 2e-2
    # ONNX Runtime masks with the lowest float where the standard has an infinity, and a repair follows the runtime.
    lowest = float(np.finfo(np.float32).min)
    found, expected = (np.maximum(each.astype(float), lowest) for each in (found, expected))
    return bool(np.allclose(found, expected, tolerance, tolerance / 10, equal_nan=True))


def repaired(name: str, model: Any) -> Any:
    """Gives None unless the model is changed."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.onnx")).write_bytes(model.SerializeToString())
        done = subprocess.run(
            [EXECUTABLE, "rewrite", path, "-o", path, "--target", name, "--json"], capture_output=True
        )
        return onnx.load(path) if done.returncode == 0 and json.loads(done.stdout)["changes"] else None


def computes(model: Any, case: Case) -> bool | None:
    """Whether ONNX's reference gives the expected outputs, or None if it cannot run the model."""
    try:
        with np.errstate(all="ignore"):
            found = ReferenceEvaluator(model).run(list(case.expected), case.inputs)
    except Exception:
        return None
    return all(map(are_close, found, case.expected.values()))


def repairs_of(oracle: Oracle, cases: Iterable[Case], outcome: str) -> Repairs:
    """Takes models that have this outcome as they are. One that was refused need only load and run."""
    repairs = Repairs()
    for case in cases:
        repairs.needed.append(case.name)
        if (result := repaired(oracle.name, case.model)) is None:
            continue
        if case.expected and computes(result, case) is False and computes(case.model, case):
            repairs.wrong.append(case.name)
        elif case.expected and (answer := oracle.ask(result, case.inputs, case.expected)).outcome not in (
            "refused",
            outcome,
        ):
            is_right = all(are_close(answer.outputs[name], each) for name, each in case.expected.items())
            (repairs.right if is_right else repairs.miscomputed).append(case.name)
    return repairs
