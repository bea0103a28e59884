"""What each Function takes and gives, and where its kernel for each backend is.

An op declares a Signature in its op.py. Its kernels are the functions called `entry` in the
reference.py, cpu.py and gpu.py beside it, imported when first used. A kernel is given the
keywords it names, out of:

- each input and output: C-contiguous and of one dtype, or None if optional and absent;
- each setting;
- `lod`, and `offsets`, its innermost level on the host;
- `add_<output>`: True for ADD_TO.

Reference kernels add into their outputs, which are cleared first for ASSIGN_TO. The others
assign, unless they name `add_<output>`; for ADD_TO they get scratch memory that is added after.
"""

import functools
import importlib
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

BACKENDS = ("reference", "cpu", "gpu")
REQUIRED = inspect.Parameter.empty
Shape = tuple[int, ...]


class Arg(NamedTuple):
    """One argument. In `shape`, such as "rows 3*hidden", a name means the same size everywhere."""

    name: str
    shape: str
    kind: str = "dense"  # or "sequence", or "dense or sparse"
    optional: bool = False

    def gradient(self, optional: bool = True) -> "Arg":
        return Arg(f"grad_{self.name}", self.shape, self.kind, optional)


class Setting(NamedTuple):
    check: Callable[[str, str, Any], Any]  # (function, name, value) -> the value to use
    default: Any = REQUIRED


class Kernel(NamedTuple):
    run: Callable[..., None]
    parameters: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Signature:
    name: str
    package: str | None
    entry: str
    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    settings: Mapping[str, Setting] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)  # settings that callers cannot change
    sizes: Callable[..., dict[str, int]] | None = None  # sizes that the settings decide
    check: Callable[..., None] | None = None  # any rule that shapes cannot state
    any_dtype: bool = False  # it only moves values, so integers pass too


REGISTRY: dict[str, Signature] = {}


def register(signature: Signature) -> Signature:
    REGISTRY[signature.name] = signature
    return signature


def register_gradient(forward: Signature, reads: tuple[str, ...], **changes: Any) -> Signature:
    """Declare "<name>_grad": from what it `reads` and the outputs' gradients to the inputs'."""
    known = {arg.name: arg for arg in forward.inputs + forward.outputs}
    results = [arg for arg in forward.outputs if not arg.optional]
    fields: dict[str, Any] = {
        "name": f"{forward.name}_grad",
        "entry": "backward",
        "inputs": (
            *(
                known[name]._replace(optional=known[name] in forward.inputs and known[name].optional)
                for name in reads
            ),
            *(arg.gradient(optional=len(results) > 1) for arg in results),
        ),
        "outputs": tuple(arg.gradient() for arg in forward.inputs),
    }
    return register(replace(forward, **fields | changes))


@functools.cache
def kernel_for(signature: Signature, backend: str) -> Kernel:
    run = getattr(importlib.import_module(f"{signature.package}.{backend}"), signature.entry)
    return Kernel(run, tuple(inspect.signature(run).parameters))


@functools.lru_cache(maxsize=4096)
def solve_shapes(
    signature: Signature, shapes: tuple[Shape | None, ...], given: tuple[tuple[str, int], ...]
) -> tuple[Shape, ...]:
    """Check `shapes` (the inputs', then any outputs') and return the shape each output must have."""
    sizes = dict(given)
    present = [(arg, s) for arg, s in zip(signature.inputs + signature.outputs, shapes) if s is not None]
    source: dict[str, str] = {}
    for arg, shape in present:
        dims = arg.shape.split()
        if len(shape) != len(dims):
            raise ValueError(
                f"{signature.name}: {arg.name} has shape {shape}, but must be ({', '.join(dims)})."
            )
        for dim, size in zip(dims, shape):
            if dim.isidentifier() and dim not in sizes:
                sizes[dim], source[dim] = size, arg.name
    for arg, shape in present:
        for dim, size in zip(arg.shape.split(), shape):
            # A size that only ever appears in a product, as width does in "context_length*width".
            factor, _, name = dim.rpartition("*")
            if name not in sizes:
                sizes[name], source[name] = (
                    size // (int(factor) if factor.isdigit() else sizes[factor]),
                    arg.name,
                )

    def expected(arg: Arg) -> Shape:
        return tuple(
            math.prod(int(factor) if factor.isdigit() else sizes[factor] for factor in dim.split("*"))
            for dim in arg.shape.split()
        )

    for arg, shape in present:
        if shape != expected(arg):
            names = arg.shape.replace("*", " ").split()
            why = [f"{source[n]} has {n} {sizes[n]}" for n in names if source.get(n, arg.name) != arg.name]
            raise ValueError(
                f"{signature.name}: {arg.name} has shape {shape}, but must be "
                f"({', '.join(arg.shape.split())}) = {expected(arg)}"
                + (f", because {' and '.join(why)}." if why else ".")
            )
    return tuple(map(expected, signature.outputs)) if len(shapes) == len(signature.inputs) else ()
