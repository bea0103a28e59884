"""Where the lessons are: ours in the package, and a lecturer's in a folder."""

import os
import re
from functools import lru_cache
from pathlib import Path

from lodviz import kernels as K
from lodviz.inputs.settings import quoted
from lodviz.lessons import markdown
from lodviz.lessons.markdown import Lesson

# Ours, in the order of the list. The ids appear in links, so they never change.
LESSONS = (
    "offsets",
    "row-conv",
    "conv-gradients",
    "lod-reset",
    "unrolling",
    "pooling",
    "windows",
    "gradients",
    "mistakes",
    "attention",
    "gpu-threads",
    "write-kernels",
)
ID = r"[A-Za-z0-9_-]{1,60}"
FOLDER = "LODVIZ_LESSONS"  # the environment variable that `--lessons` sets
EXAMPLE = Path(__file__).with_name("example.md")


def own_files() -> list[Path]:
    """The lecturer's files, by name. Editors keep their backups in hidden ones."""
    files = Path(folder).glob("*.md") if (folder := os.environ.get(FOLDER)) else []
    return sorted(file for file in files if not file.name.startswith("."))


def ids() -> list[str]:
    """The lecturer's lessons, then ours. `load` may find a mistake in one of the lecturer's."""
    return [*(file.stem for file in own_files() if file.stem not in LESSONS), *LESSONS]


def load(name: str) -> Lesson:
    """A lesson as its file is now."""
    if name in LESSONS:
        return _read(EXAMPLE.with_name("course") / f"{name}.md")
    for file in own_files():
        if file.stem == name:
            return load_own(file)
    raise K.InputError(f"There is no lesson {quoted(name)}. The lessons are: {', '.join(ids())}.")


def load_own(file: Path) -> Lesson:
    if file.stem in LESSONS:
        raise K.InputError(f"{file.name}: lodviz has a lesson of this name already. Rename the file.")
    if not re.fullmatch(ID, file.stem):
        raise K.InputError(
            f"{file.name}: the name goes into links, so use up to 60 of A-Z, a-z, 0-9, _ and -."
        )
    return _read(file)


def _read(file: Path) -> Lesson:
    try:
        return _parse(file.name, file.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise K.InputError(f"{file.name} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise K.InputError(f"{file.name}, line {line}: Save this file as UTF-8 text.") from error


_parse = lru_cache(maxsize=128)(markdown.read)
