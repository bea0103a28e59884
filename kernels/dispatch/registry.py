"""What each Function takes and gives, and where its kernel for each backend is.

An op declares a Signature in its op.py. For each backend in its `sources`, the kernel is the function
called `entry` in the reference.py, cpu.py, gpu.py or webgpu.py beside it, imported when first used.
A kernel is given the arguments it names, out of:

- each input and output: C-contiguous and of one dtype, or None if optional and absent;
- each setting;
- `lod`, and `offsets`, its innermost level on the host;
- `add_<output>`: True for ADD_TO.

Reference kernels add into their outputs, which are cleared first for ASSIGN_TO. The others
assign, unless they name `add_<output>`; for ADD_TO they get scratch memory that is added after.
Those of webgpu.py do no work themselves: they yield launches for the launcher to run.
"""

import functools
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..tensor.errors import InputError
from .interrupts import uninterrupted

BACKENDS = ("reference", "cpu", "gpu", "webgpu")
# A backend whose kernels yield launches puts here what runs them.
LAUNCHERS: dict[str, Callable[[Any], None]] = {}
REGISTRY: dict[str, "Signature"] = {}  # every Signature that has been made, by name
REQUIRED = inspect.Parameter.empty


class Arg(NamedTuple):
    """One argument. In `shape`, such as "rows 3*hidden", a name means the same size everywhere."""

    name: str
    shape: str
    kind: str = "dense"  # or "sequence", "dense or sparse", or "rows": dense, with rows like a sequence's
    optional: bool = False

    @property
    def flattens(self) -> bool:
        """Whether an op takes rows of any shape here, and gives the kernel each as one flat row."""
        return self.kind in ("sequence", "rows") and len(self.dims) == 2

    @property
    def dims(self) -> list[str]:
        return self.shape.split()

    def gradient(self, optional: bool = True) -> "Arg":
        return Arg(f"grad_{self.name}", self.shape, self.kind, optional)


class KernelSetting(NamedTuple):
    check: Callable[[str, str, Any], Any]  # (function, name, value) -> the value to use
    default: Any = REQUIRED


@dataclass(frozen=True, eq=False)
class Signature:
    name: str
    package: str | None
    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    # Each backend's files, the kernel first. One that is shared is named from the top of the package, as in
    # "backends/cuda/fold.cu". Headers are not listed: their #include lines find them.
    sources: Mapping[str, str]
    entry: str = "forward"
    settings: Mapping[str, KernelSetting] = field(default_factory=dict)
    constants: tuple[Any, ...] = ()  # the kernel's first arguments, if it serves several Functions
    sizes: Callable[..., dict[str, int]] | None = None  # what the settings, or their own `sizes`, decide
    derive: Callable[..., dict[str, int]] | None = None  # sizes that follow from others; may refuse them
    any_dtype: bool = False  # it only moves values, so integers pass too
    uses_values: Callable[..., bool] = lambda *settings: True  # False if a gradient needs only the shapes

    def __post_init__(self) -> None:
        REGISTRY[self.name] = self

    @functools.cached_property
    def arguments(self) -> tuple[Arg, ...]:
        return self.inputs + self.outputs

    def files(self, backend: str) -> list[Path]:
        [own], top = sys.modules[self.package or ""].__path__, Path(__file__).parents[1]
        paths = [(top if "/" in name else Path(own)) / name for name in self.sources[backend].split()]
        paths = [path.resolve() for path in paths]
        for path in paths:  # which grows as headers are found
            for name in re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE):
                if (header := (path.parent / name).resolve()) not in paths:
                    paths.append(header)
        return paths

    @functools.cached_property
    def sequences(self) -> tuple[int, ...]:
        """The positions of the arguments that share one LoD. If there are any, the first is 0."""
        return tuple(position for position, arg in enumerate(self.arguments) if arg.kind == "sequence")

    @functools.cached_property
    def keywords(self) -> tuple[str, ...]:
        """All that a kernel may name, in the order in which a call lists the values."""
        inputs, outputs = ([arg.name for arg in args] for args in (self.inputs, self.outputs))
        modes = (f"add_{name}" for name in outputs)
        return (*inputs, *self.settings, *outputs, *modes, "lod", "offsets", "")

    @functools.cached_property
    def gradient(self) -> "Signature":
        return REGISTRY[f"{self.name}_grad"]

    @functools.cached_property
    def kept(self) -> list[int]:
        """The positions, among the keywords, of what the gradient reads."""
        return [self.keywords.index(arg.name) for arg in self.gradient.inputs if arg.name in self.keywords]

    def checked_settings(self, values: Sequence[Any]) -> list[Any]:
        pairs = zip(self.settings.items(), values, strict=True)
        return [setting.check(self.name, key, value) for (key, setting), value in pairs]


def register_gradient(forward: Signature, reads: tuple[str, ...], **changes: Any) -> Signature:
    """Declare "<name>_grad": from what it `reads` and the outputs' gradients to the inputs'."""
    # An optional output is one that the forward pass saves for the backward pass, where it is required.
    known = {arg.name: arg._replace(optional=False) for arg in forward.outputs}
    known |= {arg.name: arg for arg in forward.inputs}
    results = [arg for arg in forward.outputs if not arg.optional]
    inputs = *(known[name] for name in reads), *(arg.gradient(optional=len(results) > 1) for arg in results)
    outputs = tuple(arg.gradient() for arg in forward.inputs)
    name = f"{forward.name}_grad"
    return replace(forward, name=name, entry="backward", inputs=inputs, outputs=outputs, **changes)


@functools.cache
def kernel_for(signature: Signature, backend: str) -> Callable[..., Any]:
    if backend not in signature.sources:
        others = [
            name for name, each in REGISTRY.items() if backend in each.sources and each.entry == "forward"
        ]
        raise InputError(
            f'{signature.name}: there is no "{backend}" kernel for it, and nothing falls back. '
            f"These have one: {', '.join(sorted(others))}."
        )
    with uninterrupted():  # a library left half imported stays broken until Python ends
        run = getattr(importlib.import_module(f"{signature.package}.{backend}"), signature.entry)
    return functools.partial(run, *signature.constants) if signature.constants else run
