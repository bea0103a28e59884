"""Launching CUDA kernels.

CuPy hands a kernel whatever bytes it is given: it checks neither the number of arguments, nor their types,
nor their strides. So `CudaKernel` reads the parameter list from the .cu file, and checks each argument.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...tensor.errors import InputError, InputTypeError

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
EACH_FLOAT = tuple((dtype,) for dtype in FLOATS)
BLOCK = 128
# Enough threads to fill a large card. It is a constant, so that every card splits a sum in the same way.
FULL_CARD = 2**18
OPTIONS = ("--std=c++17",)
# (dtype, columns in a pack): the card's widest load is 16 bytes, and a pack of one fits any array.
PACKS = tuple((dtype, lanes) for dtype in FLOATS for lanes in (1, 16 // dtype.itemsize))
SHIPPED: list[CudaKernel] = []  # Every kernel of the modules imported so far.

_DTYPES: dict[str, np.dtype] = {
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
    "signed char": np.dtype(np.int8),
    "short": np.dtype(np.int16),
    "int": np.dtype(np.int32),
    "long long": np.dtype(np.int64),
    "bool": np.dtype(np.bool_),
}
_C_NAMES: dict[object, str] = {dtype: name for name, dtype in _DTYPES.items()}
_DTYPES["Index"] = _DTYPES["long long"]


@functools.cache
def read_source(path: Path) -> str:
    """The file with its #include lines filled in, so that CuPy's cache of compiled code sees all of it."""

    def included(match: re.Match[str]) -> str:
        next_line = match.string.count("\n", 0, match.end()) + 2
        return f'{read_source(path.parent / match[1])}#line {next_line} "{path.name}"'

    text = path.read_text(encoding="utf-8")
    return f'#line 1 "{path.name}"\n' + re.sub(r'^#include "(.+)"$', included, text, flags=re.MULTILINE)


def lanes_for(width: int, *arrays: Any, most_bytes: int = 16) -> int:
    """Columns in a pack: `most_bytes` of them if every row starts at a multiple of that, else 1.

    Being contiguous is not enough, since a view such as `flat[1:]` may start at any address. Give every
    array of the kernel's type `T` that the caller supplied, outputs too: the launch checks them all.
    """
    lanes = most_bytes // arrays[0].itemsize
    aligned = all(array is None or array.data.ptr % most_bytes == 0 for array in arrays)
    return lanes if aligned and width % lanes == 0 else 1


class CudaKernel:
    """A `__global__` template and its variants. The tests compile them all, and no other may run.

    `kernel[x.dtype, 4]` is `name<float, 4>`. Call that with a thread count and the arguments by name.
    """

    def __init__(self, path: Path, name: str, variants: Iterable[tuple[object, ...]] = EACH_FLOAT) -> None:
        self.path, self.name = path, name
        self.instances = {variant: Instance(self, variant) for variant in variants}
        SHIPPED.append(self)

    def __getitem__(self, variant: Any) -> Instance:
        variant = variant if isinstance(variant, tuple) else (variant,)
        if variant not in self.instances:
            raise InputTypeError(
                f"{self.name} is not shipped for {variant}. Add that to its list of variants."
            )
        return self.instances[variant]

    @functools.cached_property
    def declaration(self) -> tuple[list[str], list[tuple[str, str, str]]]:
        """The names of the template parameters, and (type, "*" or "", name) for each function parameter."""
        pattern = rf"(?:template <([^>]*)>\s*)?__global__[^{{;]*?\b{self.name}\(([^)]*)\)"
        ((template, parameters),) = re.findall(pattern, read_source(self.path))
        return (
            re.findall(r"(\w+)(?:,|$)", template),
            re.findall(r"(\w+)(\*?)(?:\s+__restrict__)?\s+(\w+)\s*(?:,|$)", parameters),
        )


class Instance:
    """One instantiation of a kernel, compiled on first use."""

    def __init__(self, kernel: CudaKernel, variant: tuple[object, ...]) -> None:
        self.kernel = kernel
        self.template_arguments = [_C_NAMES.get(value, str(value)) for value in variant]
        self.expression = f"{kernel.name}<{', '.join(self.template_arguments)}>".removesuffix("<>")

    @functools.cached_property
    def _parameters(self) -> dict[str, tuple[int, np.dtype, int]]:
        """Name -> (position, dtype, alignment in bytes of a pointer or 0 for a value)."""
        names, parameters = self.kernel.declaration
        template = dict(zip(names, self.template_arguments, strict=True))
        table = {}
        for position, (kind, pointer, name) in enumerate(parameters):
            dtype = _DTYPES[template.get(kind, kind)]
            lanes = int(template.get("V", 1)) if kind == "T" else 1
            table[name] = (position, dtype, dtype.itemsize * lanes if pointer else 0)
        return table

    @functools.cached_property
    def _compiled(self) -> Any:
        import cupy

        code = read_source(self.kernel.path)
        module = cupy.RawModule(code=code, options=OPTIONS, name_expressions=[self.expression])
        return module.get_function(self.expression)

    def __call__(self, threads: int, /, *, block: int = BLOCK, **arguments: Any) -> None:
        """Run at least `threads` threads, on the current stream, without waiting for them."""
        self.bind(block, **arguments)(threads)

    def bind(self, block: int = BLOCK, /, **fixed: Any) -> Callable[..., None]:
        """For a loop: check the fixed arguments once, and return a launcher that takes the others."""
        checked = self._fill([None] * len(self._parameters), fixed)
        remaining = self._parameters.keys() - fixed.keys()

        def launch(threads: int, /, **rest: Any) -> None:
            if rest.keys() != remaining:
                raise InputTypeError(
                    f"{self.expression} still needs {sorted(remaining)}, got {sorted(rest)}."
                )
            values = self._fill(checked.copy(), rest)
            # CuPy would turn a grid of no blocks into a grid of one.
            if threads > 0:
                self._compiled((-(-int(threads) // block),), (block,), tuple(values))

        return launch

    def _fill(self, values: list[Any], arguments: dict[str, Any]) -> list[Any]:
        for name, value in arguments.items():
            if name not in self._parameters:
                raise InputTypeError(f"{self.expression} has no parameter {name}.")
            position, dtype, alignment = self._parameters[name]
            if alignment and value is None:
                # A null pointer. Given None itself, CuPy can pass the driver no argument at all.
                values[position] = np.uint64(0)
            elif alignment:
                self._check_array(name, value, dtype, alignment)
                values[position] = value
            elif dtype.kind == "f":
                values[position] = dtype.type(value)
            elif isinstance(value, int | np.integer | np.bool_):
                values[position] = dtype.type(int(value))  # Through int, so that an overflow raises.
            else:
                raise InputTypeError(f"{self.expression}: {name} must be a whole number, got {value!r}.")
        return values

    def _check_array(self, name: str, array: Any, dtype: np.dtype, alignment: int) -> None:
        import cupy

        if not isinstance(array, cupy.ndarray):
            raise InputTypeError(
                f"{self.expression}: {name} must be a CuPy array, got {type(array).__name__}."
            )
        if array.dtype != dtype:
            raise InputTypeError(f"{self.expression}: {name} must be {dtype}, got {array.dtype}.")
        if not array.flags.c_contiguous:
            raise InputError(f"{self.expression}: {name} must be C-contiguous, got strides {array.strides}.")
        if array.data.ptr % alignment:
            raise InputError(f"{self.expression}: {name} must start at a multiple of {alignment} bytes.")
        if array.device.id != cupy.cuda.runtime.getDevice():
            raise InputError(f"{self.expression}: {name} is on GPU {array.device.id}, not the current one.")
