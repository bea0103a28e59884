"""Function: a kernel called by name, on buffers that the caller brings. Ops use autodiff/apply.py instead."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..tensor.device import module_of, reports_gpu_errors
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoDTensor
from ..tensor.operands import Tensor, data_of, like, require_lod
from ..tensor.sparse import SparseMatrix
from .buffer import ADD_TO, UNSPECIFIED, BufferArg
from .launch import run_into
from .plan import BACKEND, plan_call
from .registry import BACKENDS, REGISTRY, REQUIRED, Arg, Signature


def _known_backend(name: str) -> str:
    if name not in BACKENDS:
        raise InputError(f"backend must be one of {', '.join(BACKENDS)}, got {name!r:.80}.")
    return name


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Run this thread's ops on one backend. By default NumPy data uses "cpu" and CuPy data "gpu".

    "reference" is plain loops. "webgpu" copies NumPy float32 data to any laptop's GPU and back at each call.
    """
    token = BACKEND.set(_known_backend(name))
    try:
        yield
    finally:
        BACKEND.reset(token)


def functions() -> list[str]:
    """The name of every registered Function."""
    return sorted(REGISTRY)


class Function:
    """A kernel chosen by name, with its settings. It writes into buffers that the caller provides.

    >>> x, out = LoDTensor([[1.0], [2.0]], [[0, 2]]), np.full((2, 1), 100.0)
    >>> Function("row_conv").calc([BufferArg(x), BufferArg(np.ones((2, 1)))], [BufferArg(out, ADD_TO)])
    >>> out.ravel().tolist()
    [103.0, 102.0]
    """

    def __init__(self, name: str, backend: str | None = None, **settings: Any) -> None:
        if name not in REGISTRY:
            known = ", ".join(functions())
            raise InputError(f"Function: {name!r:.80} is not registered. These are: {known}.")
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
        names, count = [arg.name for arg in signature.arguments], len(signature.inputs)
        for position in signature.sequences:  # each has the first one's LoD, or is a plain array
            lod = require_lod(self.name, names[0], tensors[0]).lod
            if isinstance(other := tensors[position], LoDTensor) and other.lod != lod:
                raise InputError(
                    f"{self.name}: {names[position]} has the LoD {other.lod}, but must share {lod}."
                )
        arguments = *tensors[:count], *self.settings.values(), *results
        planned = plan_call(signature, arguments, self.backend or BACKEND.get())
        written = [position for position, out in enumerate(results, count) if out is not None]
        for position in written:
            where = f"{self.name}: the output {names[position]}"
            _check_output(where, tensors[position], zip(names, tensors[:position]))
        if written:
            adds = [buffer is not None and buffer.mode is ADD_TO for buffer in outputs]
            run_into(*planned, arguments, adds + [False] * (len(results) - len(adds)))

    @staticmethod
    def sources_of(name: str) -> dict[str, list[tuple[str, str]]]:
        """The source code of a Function's kernels: {backend: [(file name, text), ...]}."""
        found: dict[str, dict[str, str]] = {each: {} for each in REGISTRY[name].sources}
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
        tensors = [None if buffer is None else like(buffer.tensor, buffer.data) for buffer in buffers]
        return tensors + [None] * (len(declared) - len(buffers))


def _check_output(where: str, tensor: Tensor, others: Iterable[tuple[str, Tensor]]) -> None:
    xp = module_of(out := data_of(tensor))
    if xp is np and not out.flags.writeable:
        raise InputError(f"{where} is read-only.")
    if type(tensor) is SparseMatrix and tensor.without_duplicates() is not tensor:
        raise InputError(f"{where} stores an entry twice. Call its .sum_duplicates().")
    for name, other in others:
        data = data_of(other)
        if data is not None and xp.may_share_memory(out, data) and xp.shares_memory(out, data):
            raise InputError(
                f"{where} shares memory with {name}, which it would overwrite "
                "while the kernel still needs it. Give it a buffer of its own."
            )
