"""The call log: an opt-in record of every Function that runs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from ..tensor.lod import LoD, wrap
from ..tensor.operands import data_of, like, untraced
from .buffer import ADD_TO, ASSIGN_TO, UNSPECIFIED, ArgType, BufferArg
from .plan import Plan
from .registry import Arg


@dataclass(frozen=True)
class Call:
    """One finished call. Arguments are keyed by name, and absent ones are left out."""

    name: str
    backend: str
    settings: dict[str, Any]
    inputs: dict[str, BufferArg]
    outputs: dict[str, BufferArg]  # the caller's buffers, which later calls may have added to
    results: dict[str, Any]  # a copy of each output as this call left it

    def __str__(self) -> str:
        def listed(args: dict[str, BufferArg]) -> list[str]:
            return [f"{name}: {repr(arg).removeprefix('BufferArg')}" for name, arg in args.items()]

        inputs = listed(self.inputs) + [f"{name}={value!r}" for name, value in self.settings.items()]
        return f"{self.name}[{self.backend}]({', '.join(inputs)}) -> {', '.join(listed(self.outputs))}"


LOGS: ContextVar[tuple[list[Call], ...]] = ContextVar("logs", default=())


@contextmanager
def call_log() -> Iterator[list[Call]]:
    """Collect this thread's kernel calls in a list. The log keeps their arrays alive, so keep runs small.

    >>> import kernels as K
    >>> with call_log() as calls:
    ...     _ = K.mul([[1.0, 2.0]], [[3.0], [4.0]])
    >>> calls[0].name, calls[0].outputs["out"]
    ('mul', BufferArg(dense, shape=(1, 1), float64, ASSIGN_TO))
    """
    calls: list[Call] = []
    token = LOGS.set((*LOGS.get(), calls))
    try:
        yield calls
    finally:
        LOGS.reset(token)


def log_call(plan: Plan, arguments: Sequence[Any], lod: LoD | None, adds: Sequence[bool]) -> None:
    signature, named = plan.signature, dict(zip(plan.signature.keywords, map(untraced, arguments)))

    def buffers(args: tuple[Arg, ...], modes: Iterable[ArgType]) -> dict[str, BufferArg]:
        return {
            arg.name: BufferArg(wrap(data_of(tensor), lod) if arg.kind == "sequence" else tensor, mode)
            for arg, mode in zip(args, modes)
            if (tensor := named[arg.name]) is not None
        }

    inputs = buffers(signature.inputs, repeat(UNSPECIFIED))
    outputs = buffers(signature.outputs, [ADD_TO if add else ASSIGN_TO for add in adds])
    results = {key: like(arg.tensor, arg.data.copy()) for key, arg in outputs.items()}
    settings = {key: named[key] for key in signature.settings}
    for calls in LOGS.get():
        calls.append(Call(signature.name, plan.backend, settings, inputs, outputs, results))
