"""The manual's code runs, its links lead somewhere, and its reference is complete."""

import re
import sys

import keras
import pytest

from tests.project.public import public_objects
from tests.support.manual import ROOT, code_of, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUN_ELSEWHERE = ("migration.md", "jax.md", "keras_hub.md")


def as_parameter(page):
    needs_converter = any("export_onnx" in code for code in code_of(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.extended] * needs_converter)


@pytest.mark.parametrize(
    "page", [as_parameter(p) for p in PAGES if code_of(p) and p.name not in RUN_ELSEWHERE]
)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)  # It would report to its makers.
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    keras.utils.set_random_seed(0)
    run(page, tmp_path)


def test_the_readme_and_the_manual_agree_on_what_works_where():
    table = re.search(r"(^\|.*\n)+", (ROOT / "docs/jax.md").read_text(), re.MULTILINE)[0]
    assert table in PAGES[0].read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_make_knows_the_targets_on_a_page(page):
    targets = set(re.findall(r"(?:^|`)make ([a-z][a-z-]*)", page.read_text(), re.MULTILINE))
    assert targets <= set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


def test_the_reference_lists_every_public_name_once():
    text = "".join(page.read_text() for page in PAGES)
    listed = re.findall(r"^::: (.*)", text, re.MULTILINE)
    assert sorted(listed) == sorted(public_objects())
