"""The manual is true: its examples run, its links lead somewhere, and its limits are the code's."""

import os
import re
import runpy
import subprocess
import sys

import pytest

from lodviz.inputs import limits
from tests import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@each_of([page for page in PAGES if SNIPPET.search(page.read_text("utf-8"))])
@pytest.mark.slow
def test_a_pages_examples_run_in_order_in_an_empty_folder(page, tmp_path):
    code = "\n".join(SNIPPET.findall(page.read_text("utf-8")))
    for optional in re.findall(r"^(?:import|from) (torch|awkward)\b", code, re.MULTILINE):
        pytest.importorskip(optional)
    (tmp_path / "examples.py").write_text(code, "utf-8")
    run = subprocess.run(
        [sys.executable, "examples.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    # `print(...)  # text` in these pages promises that very output.
    if page.name in ("README.md", "tutorial.md", "operators.md"):
        assert run.stdout.splitlines() == re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)


def test_the_api_reference_is_what_the_docstrings_give():
    written = runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == written, "run make docs"


@each_of([*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"])
def test_a_pages_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page_of_the_manual():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_limit_is_stated_with_its_value():
    table = (ROOT / "docs/limits.md").read_text("utf-8")
    stated = {name: value for value, name in re.findall(r"\| ([0-9,]+)[^|]* \| `([A-Z_]+)` \|", table)}
    assert stated == {name: f"{value:,}" for name, value in vars(limits).items() if type(value) is int}
