"""The tables of the targets that run here agree with the real things. `./dev targets compare` has every model."""

import os

import pytest
from support.rewriting import as_model, rewritten
from support.runtime import compute, make_inputs
from targets.comparing import agreement_of, are_close, repairs_of
from targets.models import backend_cases, corpus_cases
from targets.oracles import Oracle

pytestmark = pytest.mark.optimised
STEP = 1 if "ONNX_LSP_EVERYWHERE" in os.environ else 7


@pytest.mark.parametrize("name", ["webgpu", "openvino", "opencv"])
def test_a_table_agrees_with_its_target_and_no_repair_is_wrong(name):
    cases = [*backend_cases(STEP), *corpus_cases(STEP)]
    with Oracle(name) as oracle:
        answers = [oracle.ask(each.model, each.inputs) for each in cases]
        agreement = agreement_of(name, cases, answers)
        assert agreement.false_errors == []
        assert agreement.share >= 0.98, agreement.differences
        refused = [case for case, answer in zip(cases, answers) if answer.outcome == "refused"]
        repairs = repairs_of(oracle, refused, "refused")
    assert repairs.wrong == []
    assert repairs.right


def test_the_real_provider_takes_every_node_once_old_clips_are_repaired(tmp_path):
    model = as_model("""<ir_version: 8, opset_import: ["" : 10]> g (float[2, 4] x) => (float[2, 4] y) {
      a = Add (x, x)  b = Clip <min = 0.0, max = 1.0> (a)  y = Mul (b, x) }""")
    inputs = make_inputs(model, {})
    expected = compute(model, inputs)
    with Oracle("webgpu") as oracle:
        assert oracle.ask(model, inputs).on_cpu == ["Clip"]
        answer = oracle.ask(rewritten(model, tmp_path, "--target", "webgpu"), inputs, expected)
    assert answer.outcome == "taken" and are_close(answer.outputs["y"], expected["y"])
