"""The manual's commands print what its pages show, and its links lead somewhere."""

import re

import onnx
import onnxruntime
import pytest
from support.manual import CODE_BLOCK, TUTORIAL, code_blocks, follow_commands, shown_commands
from support.tool import ROOT, run

EXTENSION_PAGE = ROOT / "editors/vscode/README.md"
PAGES = [ROOT / "README.md", EXTENSION_PAGE, *sorted((ROOT / "docs").glob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if shown_commands(page)], ids=name_of)
def test_commands_print_what_the_page_shows(page, tmp_path):
    follow_commands(page, tmp_path)


def test_the_tutorial_repairs_a_fault_that_stops_onnx_runtime(tmp_path, monkeypatch):
    follow_commands(TUTORIAL, tmp_path)
    monkeypatch.chdir(tmp_path)
    (script,) = code_blocks(TUTORIAL, "python")
    exec(script, {})

    onnx.checker.check_model("model.onnx", full_check=True)
    complaint = "The input tensor cannot be reshaped to the requested shape"
    assert complaint in TUTORIAL.read_text()
    with pytest.raises(onnxruntime.capi.onnxruntime_pybind11_state.RuntimeException, match=complaint):
        exec(script.replace("fixed.onnx", "model.onnx"), {})


def test_the_tutorial_s_steps_in_an_editor_make_the_same_repair(client, tmp_path):
    follow_commands(TUTORIAL, tmp_path)
    page, model = TUTORIAL.read_text(), tmp_path / "model.onnx"

    view = client.view(model)
    (pinned,) = view.diagnostics()
    assert f"`{pinned['message']}`" in page
    type_line = view.hover('%"poo|led"').splitlines()[1]
    assert f"`{type_line}`" in page

    opened = client.request("onnx/text", {"uri": model.as_uri()})
    text = client.open(opened["text"], opened["uri"])
    size = text.cursor("{|1, 8}")
    text.edit((size, size, "-"))
    (stale,) = text.diagnostics()
    assert f"`{text.slice(stale['range'])}`" in page
    (fix,) = text.request("codeAction", range=stale["range"], context={"diagnostics": [stale]})
    assert f"`{fix['title']}`" in page
    text.apply(fix["edit"]["changes"][text.uri])
    assert text.diagnostics() == []

    client.request("onnx/save", text.params(uri=model.as_uri()))
    assert run("diff", model, tmp_path / "fixed.onnx").stdout == b""


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """Returns the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    # Packaging copies docs/images beside the extension's page.
    folder = ROOT / "docs" if page == EXTENSION_PAGE and path.startswith("images/") else page.parent
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def relative_links(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [link for link in links if "://" not in link]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_and_anchors_resolve(page):
    assert [link for link in relative_links(page) if not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    linked = {link.partition("#")[0] for link in relative_links(ROOT / "README.md")}
    assert {name_of(page) for page in (ROOT / "docs").glob("*.md")} <= linked
