"""The Function layer: the one door to every kernel.

Compiled kernels check no bounds. So kinds, shapes, dtypes, devices, strides and overlaps are
all settled here, and a kernel only ever sees arguments that it can trust.
"""

import importlib
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import resources
from typing import Any

import numpy as np

from . import scalars
from .arrays import FLOAT32, FLOAT64, SYMBOLIC
from .buffer import ADD_TO, ASSIGN_TO, UNSPECIFIED, BufferArg
from .calls import LOGS, log_call
from .device import Array, common_device, module_of, reports_gpu_errors
from .lod import LoD, wrap
from .registry import BACKENDS, REGISTRY, REQUIRED, Arg, Shape, Signature, kernel_for, solve_shapes
from .sparse import SparseMatrix
from .tensors import Tensor, data_of, require_lod

_BACKEND: ContextVar[str | None] = ContextVar("backend", default=None)


def _known_backend(name: str) -> str:
    if name not in BACKENDS:
        raise ValueError(f"backend must be one of {', '.join(BACKENDS)}, got {name!r:.80}.")
    return name


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Run this thread's ops on one backend. By default NumPy data uses "cpu" and CuPy data "gpu"."""
    token = _BACKEND.set(_known_backend(name))
    try:
        yield
    finally:
        _BACKEND.reset(token)


def functions() -> list[str]:
    """The name of every registered Function."""
    return sorted(REGISTRY)


class Function:
    """A registered kernel with its settings.

    >>> from kernels import LoDTensor
    >>> x, out = LoDTensor([[1.0], [2.0]], [[0, 2]]), np.full((2, 1), 100.0)
    >>> Function("row_conv").calc([BufferArg(x), BufferArg(np.ones((2, 1)))], [BufferArg(out, ADD_TO)])
    >>> out.ravel().tolist()
    [103.0, 102.0]
    """

    __slots__ = ("backend", "name", "settings", "signature")

    def __init__(self, name: str, backend: str | None = None, **settings: Any) -> None:
        if name not in REGISTRY:
            raise ValueError(
                f"Function: {name!r:.80} is not registered. These are: {', '.join(functions())}."
            )
        self.name, self.backend = name, backend and _known_backend(backend)
        self.signature: Signature = REGISTRY[name]
        self.settings = {}
        for key, (check, default) in self.signature.settings.items():
            value = settings.pop(key, default)
            if value is REQUIRED:
                raise TypeError(f"{name}: the setting {key} is required.")
            self.settings[key] = check(name, key, value)
        if settings:
            known = ", ".join(self.signature.settings) or "none"
            raise TypeError(f"{name}: there is no setting {', '.join(settings)}. Its settings are: {known}.")

    @reports_gpu_errors
    def calc(self, inputs: Sequence[BufferArg | None], outputs: Sequence[BufferArg | None]) -> None:
        """Write into the caller's buffers. An optional argument is None, or left off the end."""
        tensors = self._unbox("input", self.signature.inputs, inputs)
        results = self._unbox("output", self.signature.outputs, outputs)
        arrays, lod, _ = self._check(tensors + results)
        adds = {}
        for arg, buffer in zip(self.signature.outputs, outputs):
            if buffer is not None:
                self._check_output(arg.name, buffer, arrays)
                adds[arg.name] = buffer.mode is ADD_TO
        if adds:
            self._run(tensors + results, arrays, lod, adds)

    @reports_gpu_errors
    def allocate_and_calc(self, inputs: list[Tensor], optional: bool) -> list[Array]:
        """What ops use: new arrays for the outputs, the `optional` ones only if asked for."""
        arrays, lod, shapes = self._check(inputs)
        first = next(iter(arrays.values()))
        empty = np.empty if type(first) is np.ndarray else module_of(first).empty
        outputs, adds = [], {}
        for (name, _, _, may_skip), shape in zip(self.signature.outputs, shapes):
            if optional or not may_skip:
                arrays[name], adds[name] = empty(shape, first.dtype), False
            outputs.append(arrays.get(name))
        self._run(inputs + outputs, arrays, lod, adds)
        return outputs

    def sources(self) -> dict[str, list[tuple[str, str]]]:
        """The real source of this Function's kernels: {backend: [(file name, text), ...]}."""
        files = sorted(resources.files(self.signature.package or "").iterdir(), key=lambda file: file.name)
        chosen = {name: [f for f in files if f.name.startswith(name) and f.is_file()] for name in BACKENDS}
        chosen["gpu"][:0] = [file for file in files if file.name.endswith(".cu")]
        return {name: [(f.name, f.read_text("utf-8")) for f in found] for name, found in chosen.items()}

    def _unbox(self, role: str, declared: tuple[Arg, ...], buffers: Sequence[Any]) -> list[Tensor]:
        if len(buffers) > len(declared):
            names = ", ".join(arg.name for arg in declared)
            raise ValueError(
                f"{self.name}: got {len(buffers)} {role}s, but it takes {len(declared)}: {names}."
            )
        for arg, buffer in zip(declared, buffers):
            if buffer is None:
                continue
            if not isinstance(buffer, BufferArg):
                raise TypeError(f"{self.name}: {arg.name} must be a BufferArg, got {type(buffer).__name__}.")
            if role == "output" and buffer.mode is UNSPECIFIED:
                raise ValueError(f"{self.name}: the output {arg.name} needs a mode, ASSIGN_TO or ADD_TO.")
        return [None if b is None else b.tensor for b in buffers] + [None] * (len(declared) - len(buffers))

    def _check(self, tensors: list[Tensor]) -> tuple[dict[str, Array], LoD | None, tuple[Shape, ...]]:
        """Kinds, LoDs, dtypes and shapes. Returns the arrays by name, the LoD and the output shapes."""
        signature, name = self.signature, self.name
        arrays: dict[str, Array] = {}
        shapes: list[Shape | None] = []
        lod = dtype = None
        for (key, _, kind, optional), tensor in zip(signature.inputs + signature.outputs, tensors):
            if tensor is None:
                if not optional:
                    raise ValueError(f"{name}: {key} is missing.")
                shapes.append(None)
                continue
            if kind == "sequence" and lod is None:
                lod = require_lod(name, key, tensor).lod
            data = tensor
            if type(tensor) is not np.ndarray:
                data = data_of(tensor)
                if type(tensor) is SparseMatrix:
                    if kind != "dense or sparse":
                        raise TypeError(f"{name}: {key} cannot be sparse. Use its .toarray().")
                elif (
                    kind == "sequence" and data is not tensor and tensor.lod is not lod and tensor.lod != lod
                ):
                    raise ValueError(f"{name}: {key} has the LoD {tensor.lod}, but must share {lod}.")
            if dtype is None:
                dtype = self._check_dtype(key, data.dtype)
            elif data.dtype is not dtype and data.dtype != dtype:
                raise TypeError(f"{name}: {key} is {data.dtype}, but {next(iter(arrays))} is {dtype}.")
            arrays[key] = data
            shapes.append(tensor.shape)
        sizes = () if lod is None else (("rows", lod.rows), ("sequences", lod.sequences))
        if signature.sizes:
            sizes += tuple(signature.sizes(**self.settings).items())  # type: ignore[assignment]
        output_shapes = solve_shapes(signature, tuple(shapes), sizes)
        if signature.check:
            signature.check(*tensors, **self.settings)
        return arrays, lod, output_shapes

    def _check_dtype(self, key: str, dtype: np.dtype) -> np.dtype:
        if dtype in (FLOAT32, FLOAT64) or (dtype == SYMBOLIC and scalars.BUDGET.get()):
            return dtype
        if self.signature.any_dtype and dtype.kind in "fiub" and dtype.isnative:
            return dtype
        raise TypeError(f"{self.name}: {key} must be float32 or float64 in native byte order, got {dtype}.")

    def _check_output(self, key: str, buffer: BufferArg, arrays: dict[str, Array]) -> None:
        out = arrays[key]
        xp = module_of(out)
        if xp is np and not out.flags.writeable:
            raise ValueError(f"{self.name}: the output {key} is read-only.")
        if buffer.kind == "sparse" and buffer.tensor.without_duplicates() is not buffer.tensor:
            raise ValueError(
                f"{self.name}: the output {key} stores an entry twice. Call its .sum_duplicates()."
            )
        for other, array in arrays.items():
            comparable = other != key and type(array) is type(out)
            if comparable and xp.may_share_memory(out, array) and xp.shares_memory(out, array):
                raise ValueError(
                    f"{self.name}: the output {key} shares memory with {other}, which it would "
                    "overwrite while the kernel still needs it. Give it a buffer of its own."
                )

    def _choose_backend(self, arrays: dict[str, Array]) -> str:
        device = "cpu"
        for array in arrays.values():
            if type(array) is not np.ndarray:
                device = common_device(self.name, arrays)
                break
        if array.dtype.hasobject:
            return "reference"
        chosen = self.backend or _BACKEND.get() or device
        if (chosen == "gpu") != (device == "gpu"):
            other = "gpu" if chosen == "gpu" else "cpu"
            raise ValueError(
                f'{self.name}: the "{chosen}" backend was asked for, but the data is on the {device}. '
                f'Nothing is moved silently: use x.to("{other}").'
            )
        return chosen

    def _run(
        self, tensors: list[Tensor], arrays: dict[str, Array], lod: LoD | None, adds: dict[str, bool]
    ) -> None:
        signature, chosen = self.signature, self._choose_backend(arrays)
        kernel, parameters = kernel_for(signature, chosen)
        given = {**self.settings, **signature.constants, "lod": lod}
        scratch = []
        for (key, _, _, _), tensor in zip(signature.inputs + signature.outputs, tensors):
            if tensor is None:
                continue
            array = data = arrays[key]
            flags = data.flags
            if not (flags.c_contiguous and (chosen == "gpu" or flags.aligned)):
                data = data.copy(order="C")
            if key in adds:
                add = given[f"add_{key}"] = adds[key]
                add_after = add and chosen != "reference" and f"add_{key}" not in parameters
                if add_after:
                    data = module_of(data).empty_like(data)
                elif chosen == "reference" and not add:
                    data[...] = 0
                if data is not array:
                    scratch.append((array, data, add_after))
            given[key] = tensor.with_data(data) if type(tensor) is SparseMatrix else data
        if lod is not None:
            given["offsets"] = lod.offsets

        keywords = {key: given.get(key) for key in parameters}
        if chosen == "reference":
            with np.errstate(all="ignore"):  # the compiled kernels make NaN and infinity quietly too
                kernel(**keywords)
            if data.dtype.hasobject:
                self._annotate(given, adds)
        else:
            kernel(**keywords)

        for array, data, add_after in scratch:
            if add_after:
                array += data
            else:
                array[...] = data
        if LOGS.get():
            self._log(chosen, tensors, lod, adds)

    def _annotate(self, given: dict[str, Any], outputs: dict[str, bool]) -> None:
        """For `explain`: add the terms that a boundary blocked, and name the outputs' cells."""
        module = importlib.import_module(f"{self.signature.package}.reference")
        if blocked := getattr(module, f"blocked_{self.signature.entry}", None):
            keywords = {key: given.get(key) for key in inspect.signature(blocked).parameters}
            for term in blocked(**keywords):
                term.add()
        for key in outputs:
            scalars.note_outputs(f"{self.name}.{key}", data_of(given[key]))

    def _log(self, chosen: str, tensors: list[Tensor], lod: LoD | None, adds: dict[str, bool]) -> None:
        inputs, outputs = {}, {}
        for arg, tensor in zip(self.signature.inputs + self.signature.outputs, tensors):
            if tensor is None:
                continue
            tensor = wrap(data_of(tensor), lod) if arg.kind == "sequence" else tensor
            if arg.name in adds:
                outputs[arg.name] = BufferArg(tensor, ADD_TO if adds[arg.name] else ASSIGN_TO)
            else:
                inputs[arg.name] = BufferArg(tensor)
        log_call(self.name, chosen, self.settings, inputs, outputs)
