"""Includes point one way, as docs/architecture.md lays out."""

import re
from collections import Counter

import pytest
from support.tool import ROOT

BELOW = {"support": set()}


def add(layer, *direct):
    BELOW[layer] = set(direct).union(*(BELOW[each] for each in direct))


add("model", "support")
add("storage", "model")
add("print", "model")
add("operators", "model")
add("syntax", "operators")
add("shapes", "operators", "storage")
add("analysis", "shapes")
add("compact", "analysis", "print")
add("rules", "analysis", "syntax")
add("snapshot", "compact", "rules")
add("transform", "snapshot")
add("runtime", "transform")
add("editing", "runtime")
add("report", "runtime")
add("deploy", "report")
add("rewrite", "editing", "deploy")
add("ide", "report", "rewrite", "deploy")


def text_of(layer):
    return "".join(
        path.read_text() for top in ("src", "include/onnx_lsp") for path in (ROOT / top / layer).rglob("*.*")
    )


def test_every_folder_has_its_place_here_and_in_the_manual():
    for top in ("src", "include/onnx_lsp"):
        assert {path.name for path in (ROOT / top).iterdir()} == set(BELOW)
    assert set(re.findall(r"(?m)^\| `src/(\w+)`", (ROOT / "docs/architecture.md").read_text())) == set(BELOW)


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_includes_only_those_below_it(layer):
    assert set(re.findall(r'#include "(?:onnx_lsp/)?(\w+)', text_of(layer))) - BELOW[layer] == {layer}
    assert not re.search(r"#include <(nlohmann|asio)", text_of(layer))


def test_no_folder_but_the_catalog_has_more_than_twenty_sources():
    sizes = Counter(path.parent for top in ("src", "server") for path in (ROOT / top).rglob("*.cpp"))
    assert {folder.name for folder, size in sizes.items() if size > 20} <= {"catalog"}


def test_a_pass_changes_a_model_only_through_its_draft():
    assert "const_cast" not in text_of("rewrite")


def test_support_knows_nothing_of_onnx():
    assert not re.search(r"<onnx/|onnx::", text_of("support"))


def test_a_source_knows_nothing_of_snapshots():
    for name in ("include/onnx_lsp/snapshot/source.h", "src/snapshot/source.cpp"):
        assert "Snapshot" not in (ROOT / name).read_text()


def test_the_commands_and_the_language_server_do_not_include_each_other():
    for own, other in (("cli", "lsp"), ("lsp", "cli")):
        assert not any(f'#include "{other}/' in path.read_text() for path in (ROOT / "server" / own).rglob("*.*"))


@pytest.mark.parametrize("folder", ["lsp", "project", "requests", "runner"])
def test_what_both_hosts_compile_includes_neither(folder):
    text = "".join(path.read_text() for path in (ROOT / "server" / folder).rglob("*.*"))
    assert not re.findall(r'#include ("(?:native|browser|cli)/|<(?:asio|reproc|onnxruntime))', text)


@pytest.mark.parametrize("layer", sorted(BELOW.keys() - {"support"}))
def test_threads_processes_and_the_environment_are_reached_through_support_alone(layer):
    assert not re.findall(r"std::(?:j?thread|async|getenv|system)\b|<(?:unistd|windows|dlfcn|reproc)", text_of(layer))


@pytest.mark.parametrize("layer", sorted(BELOW.keys() - {"support"}))
def test_files_are_reached_through_support_alone(layer):
    text = text_of(layer)
    assert set(re.findall(r"\b(?:fs|filesystem)::(\w+)", text)) <= {"path", "absolute", "file_time_type"}
    assert not re.findall(r"fstream|\bfopen\b|std::cin\b", text)
