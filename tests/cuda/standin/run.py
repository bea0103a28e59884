"""`python -m tests.cuda.standin.run BUILD_FOLDER [pytest arguments]`: pytest, with the stand-in for CuPy."""

import sys
from pathlib import Path

import pytest

from tests.cuda.standin.modules import install

# A machine with a GPU need not have these, so nothing that runs here may import them.
ABSENT = ("streamlit", "plotly", "pandas", "pyarrow", "torch", "lodviz")

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(ABSENT))
    install(Path(sys.argv[1]).resolve())
    sys.exit(pytest.main(sys.argv[2:]))
