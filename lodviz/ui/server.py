"""Start Streamlit's server in this process."""

import runpy
import sys
from pathlib import Path


def serve(script: Path, flags: list[str]) -> None:
    """Do what `python -m streamlit run script flags` does, until interrupted."""
    sys.argv = ["streamlit", "run", str(script), *flags]
    runpy.run_module("streamlit", run_name="__main__")
