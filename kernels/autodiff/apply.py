"""How an op calls its kernel: `apply` converts the arguments, runs it, and notes it on the tape."""

from functools import partial
from typing import Any

from ..dispatch.launch import allocate_and_run, run_into
from ..dispatch.plan import BACKEND, Plan, plan_call
from ..dispatch.registry import Signature
from ..tensor.device import reports_gpu_errors
from ..tensor.lod import LoD, wrap
from ..tensor.operands import as_matrix, data_of, floats, require_lod
from .tape import record


def apply(signature: Signature, *arguments: Any) -> Any:
    """Run a Function on its inputs, followed by its settings. Returns the outputs, as new arrays.

    Arguments that a plan is known for need no converting, since only converted ones get a plan.
    """
    plan, values, lod = plan_call(signature, arguments, BACKEND.get(), False)
    if plan is None:
        arguments = _converted(signature, arguments)
        plan, values, lod = plan_call(signature, arguments, BACKEND.get())
    outputs = allocate_and_run(plan, values, lod, arguments)
    if not plan.traced:
        return outputs
    gradient, count = signature.gradient, len(signature.inputs)
    kept, settings = [values[at] for at in signature.kept], values[count : len(arguments)]
    rule = partial(_backward, plan, kept, settings, lod)
    reads = kept if gradient.uses_values(*settings) else ()
    return record([*map(data_of, arguments[:count])], outputs, rule, reads)


@reports_gpu_errors
def _converted(signature: Signature, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    name, inputs = signature.name, signature.inputs
    settings = signature.checked_settings(arguments[len(inputs) :])
    tensors = {arg.name: tensor for arg, tensor in zip(inputs, arguments)}
    if signature.sequences:
        require_lod(name, inputs[0].name, arguments[0])
    converted = tensors.values() if signature.any_dtype else floats(name, **tensors)
    flat = [as_matrix(t) if arg.flattens and t is not None else t for arg, t in zip(inputs, converted)]
    return *flat, *settings


def _backward(forward: Plan, kept: list[Any], settings: list[Any], lod: LoD | None, *gradients: Any) -> None:
    """`gradients` are those of the outputs, and then a Gradient or None for each input."""
    signature = forward.signature.gradient
    arguments = [*kept, *gradients[: len(signature.inputs) - len(kept)], *settings]
    arguments[0], adds = wrap(arguments[0], lod if signature.sequences else None), []
    targets, repeats = gradients[len(forward.output_shapes) :], []
    for position, target in enumerate(targets):
        buffer, add = None, False
        if target and target in targets[:position]:  # one array given twice: outputs must not share memory
            repeats.append((target, buffer := target.xp.empty(target.shape, target.dtype)))
        elif target:
            buffer, add = target.buffer()
        arguments.append(buffer)
        adds.append(add)
    # Elsewhere the arrays say which device the backward pass belongs on. NumPy arrays cannot say "webgpu".
    backend = BACKEND.get() or ("webgpu" if forward.backend == "webgpu" else None)
    run_into(*plan_call(signature, arguments, backend), arguments, adds)
    for target, buffer in repeats:
        target.add(buffer)
