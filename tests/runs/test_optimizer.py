"""Faults that only the runtime's own optimiser brings about are found, and put down to its pass."""

import json

from support.agreement import with_opset
from support.tool import ran, run

REFUSED = with_opset(
    14, "g (double[3] x) => (y) <double low = {-1}, double high = {1}> { a = Relu (x) y = Clip (a, low, high) }"
)
CHANGED = with_opset(
    17,
    """g (float[2, 2] x) => (y) <float[2, 2] w = {1, 2, 3, 4}, float[2] b = {0.5, -0.5}> {
      t = Transpose <perm = [0, 1]> (x) a = MatMul (t, w) y = Add (a, b) }""",
)
SOUND = "g (float[2] x) => (y) { a = Identity (x) y = Neg (a) }"


def test_an_optimised_run_is_compared_with_a_plain_one():
    assert ran(CHANGED)["optimized"] is None
    found = ran(CHANGED, "--optimization", "all")["optimized"]
    assert found["differs"] and found["passes"] == ["MatMulAddFusion"] and "the output 'y'" in found["message"]
    said = run("run", "-", "--optimization", "basic", stdin=REFUSED, code=1).stdout.decode()
    assert "does not load" in said and "FuseReluClip" in said
    found = ran(SOUND, "--optimization", "all")["optimized"]
    assert not found["differs"] and "the outputs agree" in found["message"]


def test_the_target_check_loads_a_default_session():
    done = run("check", "-", "--target", "onnxruntime", "--json", stdin=REFUSED, code=1)
    (fault,) = json.loads(done.stdout)["diagnostics"]
    assert fault["code"] == "target-limit" and "default session" in fault["message"]
    assert "FuseReluClip" in fault["message"]
    run("check", "-", "--target", "onnxruntime", stdin=CHANGED)
