"""Make `from lodviz import kernels` give our library, even where `kernels` is another package.

Hugging Face has a `kernels` too, which transformers installs and cannot do without. So ours is
installed at the end of `sys.path` (a wheel keeps it in lodviz/_site), and theirs wins `import kernels`.
Ours is then loaded as `lodviz.kernels`. Everywhere else, `lodviz.kernels` is a second name for `kernels`.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).resolve().parent
HOME = _PACKAGE / "_site" if (_PACKAGE / "_site").is_dir() else _PACKAGE.parent
# Where app.py, pages/ and .streamlit/ are: inside an installed package, or beside it in a checkout.
APP = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
_OURS = HOME / "kernels" / "__init__.py"


def _import_kernels_gives_ours() -> bool:
    if "kernels" in sys.modules:
        file = getattr(sys.modules["kernels"], "__file__", None)
    else:
        file = getattr(importlib.util.find_spec("kernels"), "origin", None)
    return file is not None and Path(file).resolve() == _OURS


# The one name that the library is loaded under. Loaded twice, it would have two LoDTensor classes.
NAME = "kernels" if _import_kernels_gives_ours() else "lodviz.kernels"


class _Finder:
    """An import hook for `lodviz.kernels` and the modules in it. It touches no other name."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name == NAME == "lodviz.kernels":
            return importlib.util.spec_from_file_location(name, _OURS)
        if NAME == "kernels" and f"{name}.".startswith("lodviz.kernels.") and not name.endswith("__main__"):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(module.__name__.removeprefix("lodviz."))


sys.meta_path.insert(0, _Finder())
