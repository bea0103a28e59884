"""Start Streamlit's server in this process."""

import importlib
import threading
import time
from pathlib import Path

from streamlit import runtime
from streamlit.web import cli


def serve(script: Path, flags: list[str]) -> None:
    """Do what `streamlit run script flags` does, until interrupted."""
    threading.Thread(target=_import_ahead, daemon=True).start()
    cli.main(["run", str(script), *flags], prog_name="streamlit")


def _import_ahead() -> None:
    """Streamlit imports pandas to send the first picture. Do that while the browser is still loading."""
    while not runtime.exists():
        time.sleep(0.05)
    importlib.import_module("pandas")
