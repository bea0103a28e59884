"""The Function layer: the one door to every kernel.

Compiled kernels check no bounds. So kinds, shapes, dtypes, devices, strides and overlaps are
all settled here, and a kernel only ever sees arguments that it can trust.
"""

import importlib
import inspect
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..tensor import scalars
from ..tensor.device import Array, common_device, module_of, reports_gpu_errors
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoD, LoDTensor, wrap
from ..tensor.operands import Tensor, data_of, require_lod
from ..tensor.sparse import SparseMatrix
from .buffer import ADD_TO, ASSIGN_TO, UNSPECIFIED, BufferArg
from .calls import LOGS, log_call
from .plan import Plan, plan_call
from .registry import BACKENDS, LAUNCHERS, REGISTRY, REQUIRED, Arg, Signature

_BACKEND: ContextVar[str | None] = ContextVar("backend", default=None)


def _known_backend(name: str) -> str:
    if name not in BACKENDS:
        raise InputError(f"backend must be one of {', '.join(BACKENDS)}, got {name!r:.80}.")
    return name


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Run this thread's ops on one backend. By default NumPy data uses "cpu" and CuPy data "gpu".

    "reference" is plain loops. "webgpu" carries NumPy float32 data to any laptop's GPU and back at each call.
    """
    token = _BACKEND.set(_known_backend(name))
    try:
        yield
    finally:
        _BACKEND.reset(token)


def chosen_backend() -> str | None:
    """The backend that a `with backend(...)` around this call has asked for."""
    return _BACKEND.get()


def left_to_numpy() -> bool:
    """Whether an op that is one NumPy call on the CPU may skip its Function: no other backend, and no log."""
    return _BACKEND.get() in (None, "cpu") and not LOGS.get()


def functions() -> list[str]:
    """The name of every registered Function."""
    return sorted(REGISTRY)


class Function:
    """A registered kernel with its settings.

    >>> x, out = LoDTensor([[1.0], [2.0]], [[0, 2]]), np.full((2, 1), 100.0)
    >>> Function("row_conv").calc([BufferArg(x), BufferArg(np.ones((2, 1)))], [BufferArg(out, ADD_TO)])
    >>> out.ravel().tolist()
    [103.0, 102.0]
    """

    __slots__ = ("backend", "name", "settings", "signature")

    def __init__(self, name: str, backend: str | None = None, **settings: Any) -> None:
        if name not in REGISTRY:
            raise InputError(
                f"Function: {name!r:.80} is not registered. These are: {', '.join(functions())}."
            )
        self.name, self.backend = name, backend and _known_backend(backend)
        self.signature: Signature = REGISTRY[name]
        self.settings = {}
        for key, (check, default) in self.signature.settings.items():
            if (value := settings.pop(key, default)) is REQUIRED:
                raise InputTypeError(f"{name}: the setting {key} is required.")
            self.settings[key] = check(name, key, value)
        if settings:
            known = ", ".join(self.signature.settings) or "none"
            raise InputTypeError(
                f"{name}: there is no setting {', '.join(settings)}. Its settings are: {known}."
            )

    @reports_gpu_errors
    def calc(self, inputs: Sequence[BufferArg | None], outputs: Sequence[BufferArg | None]) -> None:
        """Write into the caller's buffers. An optional argument is None, or left off the end."""
        signature = self.signature
        results = self._unbox("output", signature.outputs, outputs)
        tensors = self._unbox("input", signature.inputs, inputs) + results
        plan, lod, values = self._prepare(tensors)
        adds = [False] * len(results)
        scratch = []
        for index, buffer in enumerate(outputs):
            if buffer is None:
                continue
            position = len(signature.inputs) + index
            self._check_output(position, tensors)
            adds[index] = buffer.mode is ADD_TO
            out, written = buffer.data, data_of(values[position])
            kernel_adds = (
                plan.backend == "reference" or f"add_{signature.outputs[index].name}" in plan.parameters
            )
            if adds[index] and not kernel_adds:
                values[position] = written = module_of(out).empty_like(written)
            elif plan.backend == "reference" and not adds[index]:
                written[...] = 0
            if written is not out:
                scratch.append((out, written, adds[index] and not kernel_adds))
        if any(buffer is not None for buffer in outputs):
            self._launch(plan, lod, values, adds)
            for out, written, add_after in scratch:
                if add_after:
                    out += written
                else:
                    out[...] = written
            if LOGS.get():
                self._log(plan, lod, tensors, adds)

    @reports_gpu_errors
    def allocate_and_calc(self, inputs: Sequence[Tensor], optional: bool = False) -> list[Array]:
        """What ops use: new arrays for the outputs, the `optional` ones only if asked for."""
        plan, lod, values = self._prepare(inputs)
        new: Any = np.empty
        if plan.backend == "gpu":
            new = module_of(data_of(inputs[0])).empty
        elif plan.backend == "reference":
            scalars.check_room(math.prod(plan.output_shapes[0]) if plan.dtype.hasobject else 0)
            new = np.zeros
        outputs, adds = [], []
        for arg, shape in zip(self.signature.outputs, plan.output_shapes):
            outputs.append(None if arg.optional and not optional else new(shape, plan.dtype))
            adds.append(False)
        self._launch(plan, lod, values + outputs, adds)
        if LOGS.get():
            self._log(plan, lod, [*inputs, *outputs], adds)
        return outputs

    def sources(self) -> dict[str, list[tuple[str, str]]]:
        """The real source of this Function's kernels: {backend: [(file name, text), ...]}."""
        return self.sources_of(self.name)

    @staticmethod
    def sources_of(name: str) -> dict[str, list[tuple[str, str]]]:
        """The same by name, for a Function that cannot be made without its settings."""
        found: dict[str, dict[str, str]] = {each: {} for each in REGISTRY[name].backends}
        for each, files in found.items():
            for path in REGISTRY[name].files(each):
                label = f"{path.parent.name}/{path.name}" if path.name in files else path.name
                files[label] = path.read_text("utf-8")
        return {each: list(files.items()) for each, files in found.items()}

    def _unbox(self, role: str, declared: tuple[Arg, ...], buffers: Sequence[Any]) -> list[Tensor]:
        if len(buffers) > len(declared):
            names = ", ".join(arg.name for arg in declared)
            raise InputError(
                f"{self.name}: got {len(buffers)} {role}s, but it takes {len(declared)}: {names}."
            )
        for arg, buffer in zip(declared, buffers):
            if buffer is None:
                continue
            if not isinstance(buffer, BufferArg):
                raise InputTypeError(
                    f"{self.name}: {arg.name} must be a BufferArg, got {type(buffer).__name__}."
                )
            if role == "output" and buffer.mode is UNSPECIFIED:
                raise InputError(f"{self.name}: the output {arg.name} needs a mode, ASSIGN_TO or ADD_TO.")
        return [None if b is None else b.tensor for b in buffers] + [None] * (len(declared) - len(buffers))

    def _prepare(self, tensors: Sequence[Tensor]) -> tuple[Plan, LoD | None, list[Any]]:
        """Check the arguments. Returns the plan, their LoD, and their values as a kernel takes them."""
        signature = self.signature
        lod = self._shared_lod(tensors) if signature.sequences else None
        sizes: Any = () if lod is None else lod.sizes
        if signature.sizes:
            sizes += tuple(signature.sizes(**self.settings).items())
        layouts: list[Any] = []
        values: list[Any] = []
        for tensor in tensors:
            if tensor is None:
                layouts.append(None)
                values.append(None)
                continue
            kind = type(tensor)
            data = tensor if kind is np.ndarray else tensor.data if kind is LoDTensor else data_of(tensor)
            layouts.append(
                (kind, type(data), tensor.shape if kind is SparseMatrix else data.shape, data.dtype)
            )
            flags = data.flags
            if not flags.c_contiguous or (type(data) is np.ndarray and not flags.aligned):
                data = data.copy(order="C")
            values.append(tensor.with_data(data) if kind is SparseMatrix else data)
        plan = plan_call(signature, tuple(layouts), sizes, self.backend or _BACKEND.get())
        if plan.backend == "gpu":
            common_device(self.name, self._arrays(tensors))
        return plan, lod, values

    def _arrays(self, tensors: Sequence[Tensor]) -> dict[str, Array]:
        return {arg.name: data_of(t) for arg, t in zip(self.signature.arguments, tensors) if t is not None}

    def _shared_lod(self, tensors: Sequence[Tensor]) -> LoD:
        """The first sequence argument's LoD. The others have the same one, or are plain arrays."""
        arguments, positions = self.signature.arguments, self.signature.sequences
        if type(first := tensors[positions[0]]) is not LoDTensor:
            require_lod(self.name, arguments[positions[0]].name, first)
        lod = first.lod
        for position in positions[1:]:
            if (
                position < len(tensors)
                and isinstance(other := tensors[position], LoDTensor)
                and other.lod is not lod
                and other.lod != lod
            ):
                raise InputError(
                    f"{self.name}: {arguments[position].name} has the LoD {other.lod}, but must share {lod}."
                )
        return lod

    def _check_output(self, position: int, tensors: list[Tensor]) -> None:
        arguments, tensor = self.signature.arguments, tensors[position]
        out, where = data_of(tensor), f"{self.name}: the output {arguments[position].name}"
        xp = module_of(out)
        if xp is np and not out.flags.writeable:
            raise InputError(f"{where} is read-only.")
        if type(tensor) is SparseMatrix and tensor.without_duplicates() is not tensor:
            raise InputError(f"{where} stores an entry twice. Call its .sum_duplicates().")
        for arg, other in zip(arguments, tensors[:position]):
            if (
                other is not None
                and xp.may_share_memory(out, data := data_of(other))
                and xp.shares_memory(out, data)
            ):
                raise InputError(
                    f"{where} shares memory with {arg.name}, which it would overwrite "
                    "while the kernel still needs it. Give it a buffer of its own."
                )

    def _launch(self, plan: Plan, lod: LoD | None, values: list[Any], adds: list[bool]) -> None:
        signature = self.signature
        offsets = None if lod is None else lod.offsets
        values = [*values, *adds, *self.settings.values(), *signature.constants.values(), lod, offsets, None]
        if plan.backend != "reference":
            launches = plan.kernel(*plan.pick(values))
            if plan.backend in LAUNCHERS:
                LAUNCHERS[plan.backend](launches)
            return
        with np.errstate(all="ignore"):  # the compiled kernels make NaN and infinity quietly too
            plan.kernel(*plan.pick(values))
        if plan.dtype.hasobject:
            self._annotate(dict(zip(signature.keywords, values)))

    def _annotate(self, given: dict[str, Any]) -> None:
        """For `explain`: add the terms that a boundary blocked, and name the outputs' cells."""
        module = importlib.import_module(f"{self.signature.package}.reference")
        if blocked := getattr(module, f"blocked_{self.signature.entry}", None):
            for term in blocked(**{key: given[key] for key in inspect.signature(blocked).parameters}):
                term.add()
        for arg in self.signature.outputs:
            if given[arg.name] is not None:
                scalars.note_outputs(f"{self.name}.{arg.name}", data_of(given[arg.name]))

    def _log(self, plan: Plan, lod: LoD | None, tensors: list[Tensor], adds: list[bool]) -> None:
        modes = [UNSPECIFIED] * len(self.signature.inputs) + [ADD_TO if add else ASSIGN_TO for add in adds]
        inputs: dict[str, BufferArg] = {}
        outputs: dict[str, BufferArg] = {}
        for arg, tensor, mode in zip(self.signature.arguments, tensors, modes):
            if tensor is not None:
                tensor = wrap(data_of(tensor), lod) if arg.kind == "sequence" else tensor
                (inputs if mode is UNSPECIFIED else outputs)[arg.name] = BufferArg(tensor, mode)
        log_call(self.name, plan.backend, self.settings, inputs, outputs)
