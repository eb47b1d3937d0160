"""`fmt` gives the printers' layout, keeps comments, and is idempotent."""

import random
import re

import onnx
import pytest
from support.models import CORPUS, SAMPLES, name_of
from support.tool import HEADER, ROOT, run

TEXT = (ROOT / "examples/control_flow.onnxtxt").read_text()


def fmt(text):
    return run("fmt", "-", stdin=text).stdout.decode()


@pytest.mark.parametrize("path", [*CORPUS[::3], ROOT / "examples/control_flow.onnxtxt"], ids=name_of)
@pytest.mark.parametrize("dialect", ["text", "display"])
def test_a_text_on_one_line_unfolds_to_what_we_print(path, dialect):
    printed = re.sub(r"(?m)^# .*\n", "", run("convert", path, "--to", dialect).stdout.decode())
    assert fmt(printed) == printed
    assert fmt(" ".join(printed.split())) == printed


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_samples_keep_every_word(path):
    once = fmt(path.read_text())
    assert fmt(once) == once and "".join(once.split()) == "".join(path.read_text().split())


def test_a_comment_anywhere_is_kept():
    gaps = [found.start() for found in re.finditer(r"(?<=[,(<{=]) ?|\n", TEXT) if found.start() > TEXT.index("<")]
    for seed in range(40):
        text = TEXT
        for at in sorted(random.Random(seed).sample(gaps, 6), reverse=True):
            if text[at] != ">":
                text = text[:at] + random.Random(seed + at).choice([" # c{}\n", "\n# c{}\n"]).format(at) + text[at:]
        once = fmt(text)
        assert re.findall("#.*", once) == re.findall("#.*", text) and fmt(once) == once, once
        assert onnx.parser.parse_model(once) == onnx.parser.parse_model(TEXT)


def test_in_place_with_the_file_s_line_ends(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_bytes(b"\xef\xbb\xbfg(float x)=>(y){y=Neg(x)#why\r\n\r\n\r\nz=Abs(x)}\r\n")
    assert "not formatted" in run("fmt", "--check", path, code=1).stderr
    run("fmt", path)
    assert path.read_bytes() == b"\xef\xbb\xbfg (float x) => (y) {\r\n  y = Neg (x)  #why\r\n\r\n  z = Abs (x)\r\n}\r\n"
    run("fmt", "--check", path)


def test_what_does_not_parse_is_left_alone(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(text := HEADER + "g () => () { y = Neg ( }")
    assert "[syntax]" in run("fmt", path, code=1).stderr and path.read_text() == text
    assert "binary" in run("fmt", CORPUS[0], code=2).stderr
