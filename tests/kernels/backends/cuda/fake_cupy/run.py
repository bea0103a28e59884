"""Runs pytest with the fake CuPy. Its arguments are a build folder, then pytest's."""

import sys
from pathlib import Path

import pytest

from tests.kernels.backends.cuda.fake_cupy.modules import install

# A machine with a GPU need not have these, so nothing that runs here may import them.
ABSENT = ("streamlit", "plotly", "pandas", "pyarrow", "msgspec", "torch", "lodviz")

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(ABSENT))
    install(Path(sys.argv[1]).resolve())
    sys.exit(pytest.main(sys.argv[2:]))
