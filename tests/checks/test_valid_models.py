"""Valid models, in each of their three forms, against the upstream printers and parser."""

import json
import re

import onnx
import onnx_ir
import pytest
from support.models import BACKEND, CORPUS, SAMPLES, batches, name_of, structure
from support.tool import faults, run

# The warnings that are true of these models.
TRUE_WARNINGS = {
    # The exporter declared the sequence length that it traced, 7, where the model gives `seq`.
    "lstm_dynamo": {"fixed-dimension"},
}


# Upstream's fault: onnx.parser reads floats with stof, which throws on one that is subnormal.
HAVE_SUBNORMALS = {"light_densenet121"}


def upstream_forms(path, model, folder):
    yield path
    (text := folder / f"{name_of(path)}.onnxtxt").write_text(onnx.printer.to_text(model))
    yield text
    try:
        dump = str(onnx_ir.from_proto(model))
    except onnx_ir.serde.SerdeError:
        # Upstream's fault: onnx_ir 0.1.12 does not have the 2-bit dtypes.
        assert "int2" in name_of(path).lower()
        return
    (display := folder / f"{name_of(path)}.onnxir").write_text(dump)
    yield display


@pytest.mark.parametrize("paths", batches(BACKEND + CORPUS))
def test_each_form_has_no_fault_and_the_same_structure(client, paths, tmp_path):
    names = {}
    for path in paths:
        model = onnx.load(path)
        for form in upstream_forms(path, model, tmp_path):
            names[str(form)] = name_of(path)
            ours = client.request("onnx/text", {"uri": form.as_uri()})["text"]
            if name_of(path) in HAVE_SUBNORMALS:
                ours = re.sub(r"\d(\.\d+)?e-(3[89]|4\d)", "0.0", ours)
            assert structure(onnx.parser.parse_model(ours).graph) == structure(model.graph), form
    found = json.loads(run("check", "--json", *names, code=(0, 1)).stdout)["diagnostics"]
    assert [
        (names[each["file"]], each["file"].rsplit(".")[-1], each["message"])
        for each in found
        if each["severity"] in ("error", "warning") and each["code"] not in TRUE_WARNINGS.get(names[each["file"]], ())
    ] == []


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_our_view_reads_back(path):
    view = run("convert", path).stdout.decode()
    assert faults(view) == []
    text = run("convert", "-", "--to", "text", stdin=view).stdout.decode()
    assert structure(onnx.parser.parse_model(text).graph) == structure(onnx.load(path).graph)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_samples_have_no_fault(path):
    assert faults(path) == []
