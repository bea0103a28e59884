"""Running a planned call: into new arrays, or into arrays that the caller brings."""

import importlib
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..tensor import scalars
from ..tensor.device import Array, common_device, module_of, reports_gpu_errors
from ..tensor.lod import LoD
from ..tensor.operands import data_of
from .calls import LOGS, log_call
from .plan import Plan, as_kernels_need
from .registry import LAUNCHERS


def allocate_and_run(plan: Plan, values: list[Any], lod: LoD | None, arguments: Sequence[Any]) -> list[Array]:
    """Takes what `plan_call` gave for `arguments`. Returns the new outputs, and appends them to `values`."""
    count = len(values)
    allocate = reports_gpu_errors(module_of(data_of(values[0])).empty) if plan.backend == "gpu" else np.empty
    for shape in plan.output_shapes:
        values.append(shape and allocate(shape, plan.dtype))
    _launch(plan, values, lod, plan.assign_all)
    if LOGS.get():
        log_call(plan, [*arguments, *values[count:]], lod, plan.assign_all)
    return values[count:]


def run_into(
    plan: Plan, values: list[Any], lod: LoD | None, arguments: Sequence[Any], adds: Sequence[bool]
) -> None:
    """The same for `arguments` that end with the outputs. `adds` says of each whether to add to it."""
    given, scratch = values.copy(), []
    for position, (add, kernel_adds) in enumerate(zip(adds, plan.can_add), len(values) - len(adds)):
        if (out := values[position]) is None:
            continue
        if add and not kernel_adds:
            given[position] = module_of(out).empty(out.shape, out.dtype)
        elif plan.must_copy:
            given[position] = as_kernels_need(out)
        if given[position] is not out:
            scratch.append((data_of(out), data_of(given[position]), add and not kernel_adds))
    _launch(plan, given, lod, adds)
    for out, written, add_after in scratch:
        if add_after:
            out += written
        else:
            out[...] = written
    if LOGS.get():
        log_call(plan, arguments, lod, adds)


def _launch(plan: Plan, values: list[Any], lod: LoD | None, adds: Sequence[bool]) -> None:
    if plan.must_copy:
        values = list(map(as_kernels_need, values))
    given = [*values, *adds, lod, None if lod is None else lod._offsets, None]
    if plan.backend == "cpu":
        plan.kernel(*plan.pick(given))
    else:
        _launch_elsewhere(plan, given)


@reports_gpu_errors
def _launch_elsewhere(plan: Plan, given: list[Any]) -> None:
    signature, named = plan.signature, dict(zip(plan.signature.keywords, given))
    if plan.backend == "gpu":
        arrays = {arg.name: data_of(named[arg.name]) for arg in signature.arguments}
        common_device(signature.name, {name: array for name, array in arrays.items() if array is not None})
    outputs = {arg.name: data_of(named[arg.name]) for arg in signature.outputs if named[arg.name] is not None}
    for name, out in outputs.items():
        if plan.backend == "reference" and not named[f"add_{name}"]:
            out[...] = 0
    with np.errstate(all="ignore"):  # the compiled kernels make NaN and infinity quietly too
        launches = plan.kernel(*plan.pick(given))
    if plan.backend in LAUNCHERS:
        LAUNCHERS[plan.backend](launches)
    if plan.dtype.hasobject:
        # For `explain`: add the terms that a boundary blocked, and name the outputs' cells.
        module = importlib.import_module(f"{signature.package}.reference")
        if blocked := getattr(module, f"blocked_{signature.entry}", None):
            for term in blocked(**{key: named[key] for key in inspect.signature(blocked).parameters}):
                term.add()
        for name, out in outputs.items():
            scalars.note_outputs(f"{signature.name}.{name}", out)
