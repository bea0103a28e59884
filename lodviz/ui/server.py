"""Start Streamlit's server in this process."""

from pathlib import Path

from streamlit.web import cli


def serve(script: Path, flags: list[str]) -> None:
    """Do what `streamlit run script flags` does, until interrupted."""
    cli.main(["run", str(script), *flags], prog_name="streamlit")
