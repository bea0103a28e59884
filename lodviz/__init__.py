"""See how variable-length batches work: `show` draws a tensor or an operator, `read` loads your data.

`from lodviz import kernels` gives the library, even where `import kernels` gives Hugging Face's.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _library

if TYPE_CHECKING:
    import kernels

    from .figure.notebook import show
    from .inputs.readers.files import read

__all__ = ["kernels", "read", "show"]

# Loaded on first use: the command starts without waiting for NumPy or pandas.
_HOMES = {"read": ".inputs.readers.files", "show": ".figure.notebook"}


def __getattr__(name: str) -> Any:
    if name == "kernels":
        return import_module(_library.NAME)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if "IPython" in sys.modules:
    import_module(".figure.notebook", __name__).display_tensors_as_grids()
