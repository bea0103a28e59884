"""`python -m lodviz` is the `lodviz` command."""

from lodviz.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
