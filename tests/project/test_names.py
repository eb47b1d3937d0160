"""Many sources are compiled as one unit, in which one's private function could take another's calls."""

import re
from collections import defaultdict

import pytest
from support.tool import ROOT

# clang-format starts what a namespace declares in the first column.
DECLARATIONS = [
    r"(?m)^(?:struct|class|enum class|enum) (\w+)\b(?!::)",
    r"(?m)^(?:inline )?(?:constexpr|const|thread_local) [^(=;]*?(\w+)(?: =|\{|\[|;)",
    r"(?m)^(?!struct|class|enum|using|template)[A-Za-z\[][^(=;\n]*?[ &*](\w+)\(",
]
ALIAS = r"(?m)^using (\w+) =\s+([^;]+);"


def meanings(code, path):
    """Gives each name with what it stands for. Two aliases of one type mean the same."""
    return [(name, str(path.relative_to(ROOT))) for pattern in DECLARATIONS for name in re.findall(pattern, code)] + [
        (name, meaning.removeprefix("onnx::")) for name, meaning in re.findall(ALIAS, code)
    ]


@pytest.mark.parametrize("top", ["src", "server"])
def test_a_name_in_an_anonymous_namespace_means_nothing_else(top):
    private, public = defaultdict(set), defaultdict(set)
    for path in (ROOT / top).rglob("*.cpp"):
        for code in re.findall(r"(?s)\nnamespace \{\n(.*?)\n\}  // namespace\n", path.read_text()):
            for name, meaning in meanings(code, path):
                private[name].add(meaning)
    for path in [*(ROOT / "include").rglob("*.h"), *(ROOT / top).rglob("*.h")]:
        outermost = re.sub(r"(?s)\nnamespace (?!onnx_lsp \{)(\S+) \{.*?\}  // namespace \1", "", path.read_text())
        for name, meaning in meanings(outermost, path):
            public[name].add(meaning)
    assert private and public
    assert {name: each for name in private if len(each := private[name] | public[name]) > 1} == {}
