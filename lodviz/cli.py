"""The `lodviz` command."""

import argparse
import os
import runpy
import sys
from pathlib import Path

from lodviz._library import APP

USAGE = """\
usage: lodviz [STREAMLIT FLAGS]   open the app
       lodviz train [--seed N]    train the speaker model and print its test accuracy
       lodviz grade FILE...       mark students' hand-ins, as CSV

--lessons FOLDER adds your own lessons, to the app or to `grade`.

The app listens on localhost only. Other flags go to `streamlit run`, for example:
  --server.port 8600          use another port
  --server.address 0.0.0.0    let other machines connect
  --server.headless true      do not open a browser
"""


def main(argv: list[str] | None = None) -> int | None:
    """Run the command and return its exit status."""
    parser = argparse.ArgumentParser(prog="lodviz", add_help=False, allow_abbrev=False)
    parser.add_argument("--lessons", type=Path, metavar="FOLDER")
    options, argv = parser.parse_known_args(argv)
    if options.lessons:
        if not options.lessons.is_dir():
            parser.error(f"--lessons needs a folder of .md files, but {options.lessons} is not a folder.")
        os.environ["LODVIZ_LESSONS"] = str(options.lessons.resolve())

    if argv[:1] == ["train"]:
        from lodviz.training import command

        return command.main(argv[1:])
    if argv[:1] == ["grade"]:
        from lodviz.lessons import grade

        return grade.main(argv[1:])
    if argv[:1] in (["-h"], ["--help"]):
        print(USAGE, end="")
        return 0
    if argv and not argv[0].startswith("-"):
        print(f"lodviz: there is no command {argv[0]!r}.\n\n{USAGE}", end="", file=sys.stderr)
        return 2
    serve(APP / "app.py", argv)
    return 0


def serve(script: Path, flags: list[str]) -> None:
    """Do what `python -m streamlit run script flags` does, until interrupted."""
    sys.argv = ["streamlit", "run", str(script), *flags]
    runpy.run_module("streamlit", run_name="__main__")
