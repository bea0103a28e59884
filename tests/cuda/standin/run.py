"""`python -m tests.cuda.standin.run BUILD_FOLDER [pytest arguments]`: pytest, with the stand-in for CuPy."""

import sys
from pathlib import Path

import pytest

from tests.cuda.standin.modules import install

if __name__ == "__main__":
    install(Path(sys.argv[1]).resolve())
    sys.exit(pytest.main(sys.argv[2:]))
