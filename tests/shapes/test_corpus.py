"""Real exports against what ONNX Runtime computed, and the small cases whose comments say what to find."""

import pytest
import run_cases
from score_shapes import score
from support.tool import EXECUTABLE, ROOT, inspect

pytestmark = pytest.mark.optimised


@pytest.mark.parametrize("strip", [True, False])
def test_every_shape_in_the_corpus_is_exact(strip):
    assert set(score(inspect, ROOT / "tests/corpus", strip=strip)) == {"exact"}


@pytest.mark.parametrize("case", sorted((ROOT / "tests/cases").iterdir()), ids=lambda path: path.stem)
def test_case(case):
    assert list(run_cases.faults(EXECUTABLE, case)) == []
