"""Includes point one way."""

import re

import pytest
from support.tool import ROOT

BELOW = {
    "model": set(),
    "syntax": {"model"},
    "print": {"model"},
    "shapes": {"model"},
    "analysis": {"model", "shapes"},
    "ide": {"model", "syntax", "print", "shapes", "analysis"},
}


@pytest.mark.parametrize("layer", sorted(path.name for path in (ROOT / "src").iterdir()))
def test_a_layer_includes_only_those_below_it(layer):
    files = [*(ROOT / "src" / layer).rglob("*.cpp"), *(ROOT / "include/onnx_lsp" / layer).glob("*.h")]
    text = "".join(path.read_text() for path in files)
    assert set(re.findall(r'#include "(?:onnx_lsp/)?(\w+)', text)) - BELOW[layer] == {layer}
    assert not re.search(r"#include <(nlohmann|asio)", text)
