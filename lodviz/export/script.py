"""Write a run as a Python script: the real source of its function, then its arguments as literals."""

import ast
import dataclasses
import inspect
import math
import symtable
import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import resolve_name
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure.tracing.run import Run

DOCUMENTED = {("lodviz.inputs.formulas", "read_step")}  # what a script may import, besides the library
_TEMPLATE = '''\
"""{title}, exported from lodviz. Running this prints every number of the page's run."""

from __future__ import annotations

{imports}


{definitions}


def print_whole(name, result):
    """Every number, exactly. A plain print would round them, and shorten a large tensor."""
    print(f"{{name}}:")
    if isinstance(result, K.Packed):
        result = result.data
    if isinstance(result, K.LoDTensor):
        print("  offsets:", result.lod.tolist())
        for seq, (start, end) in enumerate(zip(result.lod.offsets, result.lod.offsets[1:])):
            print(f"  sequence {{seq}}:", result.data[start:end].tolist())
    else:
        array = result.toarray() if hasattr(result, "toarray") else np.asarray(result)
        for line in array.tolist() if array.ndim > 1 else [array.tolist()]:
            print(" ", line)


results = {function}(
{arguments})

if __name__ == "__main__":
    for name, result in (results if isinstance(results, dict) else {{"out": results}}).items():
        print_whole(name, result)
'''


def script(title: str, run: Run) -> str:
    """The script's text. Whatever a visitor typed appears in it only inside string literals."""
    if "<" in run.f.__qualname__:
        raise K.InputTypeError(
            f"{run.f.__qualname__} cannot be written in a script. Define it at the top of a module."
        )
    writer = _Writer()
    writer.name_of(run.f)
    arguments = "".join(f"    {name}={writer.literal(value)},\n" for name, value in run.arguments.items())
    return _TEMPLATE.format(
        title=title,
        imports="\n".join(sorted(writer.imports, key=lambda line: (line.startswith("from"), line))),
        definitions="\n\n\n".join(writer.definitions),
        function=run.f.__name__,
        arguments=arguments,
    )


@cache
def _top_level(module: ModuleType) -> dict[str, tuple[ast.stmt, str]]:
    """Each name that a module binds, with its statement and that statement's text."""
    source = inspect.getsource(module)
    found: dict[str, tuple[ast.stmt, str]] = {}
    for statement in ast.parse(source).body:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        text = "\n".join(source.split("\n")[first - 1 : statement.end_lineno])
        found |= dict.fromkeys(_names_bound_by(statement), (statement, text))
    return found


class _Writer:
    """Copies what a function needs from the app's source, so that a later release cannot break a script."""

    def __init__(self) -> None:
        self.imports = {"import numpy as np", "from lodviz import kernels as K"}
        self.definitions: list[str] = []
        self._seen: dict[str, Any] = {"K": K}

    def name_of(self, thing: Any) -> str:
        self._define(thing.__name__, sys.modules[thing.__module__])
        return thing.__name__

    def _define(self, name: str, module: ModuleType) -> None:
        value, (statement, text) = getattr(module, name), _top_level(module).get(name, (None, ""))
        if name in self._seen:
            if self._seen[name] is not value:
                raise TypeError(f"A script would need two things named {name}. Rename one.")
            return
        if isinstance(statement, ast.ImportFrom):
            source = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
            if source.partition(".")[0] == "lodviz" and (source, name) not in DOCUMENTED:
                return self._define(name, sys.modules[source])
            alias = next(alias for alias in statement.names if name == (alias.asname or alias.name))
            self.imports.add(ast.unparse(ast.ImportFrom(source, [alias], 0)))
        self._seen[name] = value
        if statement is None:  # a plain import
            self.imports.add(
                f"import {name}" if value.__name__ == name else f"import {value.__name__} as {name}"
            )
        elif not isinstance(statement, ast.ImportFrom):
            for needed in _globals_read_by(text):
                if needed in vars(module) and not needed.startswith("__"):
                    self._define(needed, module)
            if text not in self.definitions:
                self.definitions.append(text)

    def literal(self, value: Any) -> str:
        """An expression that makes `value` again, exactly."""
        if isinstance(value, np.generic):
            return self.literal(value.item())
        if isinstance(value, float) and not math.isfinite(value):
            return repr(value).replace("nan", "np.nan").replace("inf", "np.inf")
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if isinstance(value, K.LoDTensor):
            return f"K.LoDTensor({self.literal(value.data)}, {value.lod.tolist()})"
        if isinstance(value, K.LoD):
            return f"K.LoD({value.tolist()})"
        if isinstance(value, np.ndarray):
            if value.size == 0:
                return f"np.zeros({value.shape}, dtype={value.dtype.name!r})"
            if value.ndim > 1 and value.size > 12:
                rows = "".join(f"        {self.literal(row)},\n" for row in value.tolist())
                return f"np.array([\n{rows}    ], dtype={value.dtype.name!r})"
            return f"np.array({self.literal(value.tolist())}, dtype={value.dtype.name!r})"
        if getattr(value, "format", None) in ("csr", "csc"):
            self.imports.add("import scipy.sparse")
            parts = self.literal((value.data, value.indices, value.indptr))
            return f"scipy.sparse.{type(value).__name__}({parts}, shape={tuple(map(int, value.shape))})"
        if type(value) in (list, tuple):
            items = ", ".join(map(self.literal, value))
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{self.literal(k)}: {self.literal(v)}" for k, v in value.items()) + "}"
        if isinstance(value, FunctionType) and "<" not in value.__qualname__:
            return self.name_of(value)
        if dataclasses.is_dataclass(value):
            fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value) if each.init}
            return f"{self.name_of(type(value))}(**{self.literal(fields)})"
        raise K.InputTypeError(
            f"A {type(value).__name__} cannot be written in a script. Pass the text or the numbers that it "
            "is made from, and make it inside the function."
        )


def _names_bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.ImportFrom):
        return [alias.asname or alias.name for alias in statement.names]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    return []


def _globals_read_by(source: str) -> list[str]:
    """The module-level names that some code reads, annotations aside."""
    scopes = [symtable.symtable(f"from __future__ import annotations\n{source}", "<script>", "exec")]
    for scope in scopes:
        scopes.extend(scope.get_children())
    symbols = [symbol for scope in scopes for symbol in scope.get_symbols()]
    return [symbol.get_name() for symbol in symbols if symbol.is_global() and symbol.is_referenced()]
