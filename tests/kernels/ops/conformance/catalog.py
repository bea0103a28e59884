"""The cases that the ops declare, ready to run on any backend."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

import kernels as K
from kernels.dispatch.declaration import DECLARED, Draw
from kernels.dispatch.registry import REGISTRY
from kernels.tensor.operands import is_tensor

from .tensors import place, with_values


@dataclass(frozen=True)
class Case:
    """One call. Tensors are on the host until `run` places them."""

    call: Callable
    inputs: dict
    attrs: dict

    def f(self, *tensors):
        result = self.call(**dict(zip(self.inputs, tensors)), **self.attrs)
        return result if isinstance(result, tuple) else (result,)

    def placed(self, backend):
        return [place(tensor, backend) for tensor in self.inputs.values()]

    def changed(self, change):
        return Case(self.call, {k: with_values(t, change) for k, t in self.inputs.items()}, self.attrs)

    def run(self, backend, cotangents=None):
        """The outputs, and the gradients by input name. Cotangents default to fixed random ones."""
        with K.backend(backend):
            outputs, pullback = K.vjp(self.f, *self.placed(backend))
            if cotangents is None:
                rng = np.random.default_rng(1)
                cotangents = [with_values(out, lambda v: rng.standard_normal(v.shape)) for out in outputs]
            return outputs, dict(zip(self.inputs, pullback([place(c, backend) for c in cotangents])))


def unpack(x):
    packed = K.unpack(x)
    return packed.order, packed.batch_sizes, packed.data


def dynamic_rnn(x, W, U, boot, reverse=False):
    def step(x, h):
        h = K.sigmoid(x @ W + h @ U)
        return h, h

    return K.dynamic_rnn(step, x, boot, reverse)


def dynamic_rnn_two(x1, x2, W1, W2, U, boot_h, boot_c):
    def step(x, state):
        c = K.tanh(x[0] @ W1 + state[1])
        h = K.sigmoid(x[1] @ W2 + state[0] @ U) * c
        return (h, c), (h, c)

    return K.dynamic_rnn(step, (x1, x2), (boot_h, boot_c))[0]


# The ops of the recorded cases, taking those cases' names.
RECORDED = {
    "unpack": unpack,
    "dynamic_rnn": dynamic_rnn,
    "dynamic_rnn_two": dynamic_rnn_two,
    "mul": lambda a, b, out0=None, **attrs: K.mul(a, b, out0, **attrs),
}


def cases(lod, width, hidden=3, seed=0):
    """Every op's random cases by name, over one LoD."""
    found = {}
    for op in DECLARED.values():
        for name, call in op.cases(Draw(K.LoD(lod), width, hidden, seed)).items():
            inputs = {k: v for k, v in call.keywords.items() if is_tensor(v) and k not in op.boundaries}
            found[name] = Case(call.func, inputs, {k: v for k, v in call.keywords.items() if k not in inputs})
    return found


def runs_on_webgpu(case):
    with K.call_log() as calls:
        case.run("reference")
    return all("webgpu" in REGISTRY[call.name].sources for call in calls)


DECLARED_BY = {name: op for op in DECLARED.values() for name in op.cases(Draw(K.LoD([[0, 1]]), 1, 1, 0))}
NAMES = list(DECLARED_BY)
NOT_ON_WEBGPU = tuple(name for name, case in cases([[0, 1]], 1).items() if not runs_on_webgpu(case))


def on_every_backend(names=NAMES, not_on_webgpu=NOT_ON_WEBGPU):
    """Run a test for each `name` and `backend`. webgpu gets only the ops that it has kernels for."""
    marks = {"reference": (), "cpu": (), "gpu": pytest.mark.gpu, "webgpu": pytest.mark.webgpu}
    pairs = [
        pytest.param(name, backend, marks=mark)
        for backend, mark in marks.items()
        for name in names
        if not (backend == "webgpu" and name in not_on_webgpu)
    ]
    return pytest.mark.parametrize(("name", "backend"), pairs, indirect=["backend"])


def dtypes_of(backend):
    """The widest last."""
    return ["float32"] if backend == "webgpu" else ["float32", "float64"]
