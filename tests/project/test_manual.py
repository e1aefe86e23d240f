"""The manual's code runs, its links lead somewhere, and its reference is current."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def as_parameter(page):
    needs_converter = any("export_onnx" in code for code in code_of(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.extended] * needs_converter)


# test_migration.py runs its own page.
@pytest.mark.parametrize(
    "page", [as_parameter(p) for p in PAGES if code_of(p) and p.name != "migration.md"]
)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code in code_of(page):
        exec(compile(code, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "api_reference.py"))
    assert script["PAGE"].read_text() == script["render"](), "run python docs/api_reference.py"
