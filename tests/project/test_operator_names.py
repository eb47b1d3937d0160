"""The code names operators in strings, where the compiler cannot see that one is misspelt."""

import re

import onnx
from onnxruntime.capi import _pybind_state as runtime
from support.tool import ROOT

# A string that is compared with an operator's name, that lists some, or that names a node to make.
NAMING = re.compile(
    r"""(?:\bis_op\(|\bis\(|\bis_among\(op_?,|\b(?:op_?|op_type\(\)) [=!]=|\.(?:become|insert)\(\*?\w+,|set_op_type\()
        [^";]*((?:"[A-Z][^"]*"\s*)+)""",
    re.VERBOSE,
)


def strings_in(path):
    """In the passes, every string of capitalised words counts, so that their tables do too."""
    code = re.sub(r"(?m)^\s*//.*", "", path.read_text())
    code = re.sub(r'"\s+"', "", code)
    if {"editing", "rewrite"} & set(path.relative_to(ROOT).parts):
        return re.findall(r'"((?:[A-Z][A-Za-z0-9]+ ?)+)"', code)
    return [found.strip('" \n') for found in NAMING.findall(code)]


def test_every_operator_that_the_code_names_exists():
    schemas = [*onnx.defs.get_all_schemas_with_history(), *runtime.get_all_operator_schema()]
    known = {each.name for each in schemas}
    # These are parts of names, other words that the passes look for, and an operator that lost its schema.
    known |= (
        {"Arg", "Global", "Loss", "QLinear", "Reduce"} | {"CRD", "None", "NOTSET", "RIGHT", "SAME"} | {"ConstantFill"}
    )
    known |= {"NC", "NCHW", "NHWC"}
    named = {
        (word, path.name)
        for top in ("src", "include", "server")
        for path in (ROOT / top).rglob("*.*")
        for string in strings_in(path)
        for word in string.split()
    }
    assert len({word for word, _ in named}) > 100
    assert sorted(each for each in named if each[0] not in known) == []
