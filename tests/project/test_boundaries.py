"""What the import contracts in pyproject.toml cannot check."""

import inspect
import re
import subprocess
import sys

import streamlit

from tests import ROOT


def test_kernels_imports_itself_relatively_so_that_it_works_under_another_name():
    absolute = re.compile(r"^\s*(?:from|import) kernels\b", re.MULTILINE)
    assert not [file for file in (ROOT / "kernels").rglob("*.py") if absolute.search(file.read_text("utf-8"))]


def test_importing_the_packages_loads_nothing_slow_or_optional():
    code = "import sys, kernels, lodviz; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert not {"numba", "cupy", "torch", "wgpu", "streamlit", "plotly", "pandas"} & set(
        loaded.stdout.split()
    )


def test_the_app_uses_only_streamlits_documented_names():
    """Those are its commands, which are not modules, and the few modules that its manual describes."""
    documented_modules = {"components", "column_config", "typing"}
    for file in (ROOT / "lodviz").rglob("*.py"):
        source = file.read_text("utf-8")
        assert not re.search(r"^\s*(from streamlit\b|import streamlit\.)", source, re.MULTILINE), file
        for name in set(re.findall(r"\bst\.(\w+)", source)) - documented_modules:
            assert name[0] != "_" and not inspect.ismodule(getattr(streamlit, name)), (file, name)
