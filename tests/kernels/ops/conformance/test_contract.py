"""What every op promises, on every backend."""

import inspect
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import kernels as K
from kernels.autodiff.pullback import export
from kernels.dispatch.declaration import DECLARED
from kernels.dispatch.registry import REGISTRY, kernel_for

from .catalog import DECLARED_BY, NAMES, Case, cases, dtypes_of, on_every_backend
from .tensors import assert_same, dense, place, with_values

SMALL = cases([[0, 2, 2, 7, 8]], width=2)
LAYOUTS = {
    "nested": cases([[0, 2, 2], [0, 1, 4], [0, 0, 3, 4, 6]], width=4, hidden=2),
    "wide": cases([[0, 4, 5]], width=37, hidden=5),
    "all empty": cases([[0, 0, 0]], width=2),
    "no sequences": cases([[0]], width=2),
    "no columns": cases([[0, 2, 3]], width=0),
    "no hidden units": cases([[0, 2, 3]], width=2, hidden=0),
}
ISOLATED = [name for name in NAMES if DECLARED_BY[name].isolated]
OPS = [op for op in vars(K).values() if inspect.isfunction(op) and op.__module__.startswith("kernels.ops.")]


def home_of(op):
    """Its folder or its file."""
    return op.__module__.split(".")[2]


def small(name, backend):
    return SMALL[name].changed(lambda values: values.astype(dtypes_of(backend)[-1]))


def assert_same_run(actual, expected, what):
    for position, pair in enumerate(zip(actual[0], expected[0], strict=True)):
        assert_same(*pair, f"{what}: output {position}")
    for name in expected[1]:
        assert_same(actual[1][name], expected[1][name], f"{what}: grad_{name}")


def test_every_registered_function_and_public_op_has_cases():
    with K.call_log() as calls:
        for case in SMALL.values():
            case.run("reference")
    assert {call.name for call in calls} == set(K.functions())
    declared = [op for op in OPS if K.declaration_of(op) in DECLARED_BY.values()]
    assert {home_of(op) for op in OPS} == {home_of(op) for op in declared}


@pytest.mark.parametrize("name", DECLARED)
def test_a_declaration_names_only_the_ops_own_arguments_and_results(name):
    op, parameters = DECLARED[name], set(inspect.signature(getattr(K, name)).parameters)
    assert {*op.weights, *op.boundaries} <= parameters
    assert set(op.per_sequence) <= parameters | set(op.results)


@pytest.mark.parametrize("name", K.functions())
def test_a_functions_sources_are_its_whole_folder_and_every_kernel_that_it_launches(name):
    signature = REGISTRY[name]
    files = {path for backend in signature.sources for path in signature.files(backend)}
    folder = Path(import_module(signature.package).__file__).resolve().parent
    declared = [each for each in REGISTRY.values() if each.package == signature.package]
    shown = {path for each in declared for backend in each.sources for path in each.files(backend)}
    public = {Path(inspect.getfile(inspect.unwrap(op))).resolve() for op in OPS}
    assert {path.name for path in set(folder.glob("*.*")) - shown - public} <= {"__init__.py", "op.py"}
    used = vars(import_module(f"{signature.package}.gpu"))
    for helper, file in {"fold_rows": "fold.cu", "fold_with": "fold.cu", "places_of": "rows.cu"}.items():
        assert helper not in used or file in {path.name for path in files}


def test_the_source_shown_includes_headers_and_shared_kernels():
    assert "cells.cuh" in dict(K.Function.sources_of("gru")["gpu"])
    assert {"fold.cu", "fold.cuh"} <= set(dict(K.Function.sources_of("sequence_pool")["gpu"]))
    assert {"kernel.wgsl", "sequence_pool/kernel.wgsl"} <= set(dict(K.Function.sources_of("gru")["webgpu"]))


def test_every_function_has_kernels_that_take_all_its_outputs():
    for signature in REGISTRY.values():
        assert {"reference", "cpu", "gpu"} <= set(signature.sources)
        for name in signature.sources:
            parameters = inspect.signature(kernel_for(signature, name)).parameters
            assert {arg.name for arg in signature.outputs} <= set(parameters)


# Central differences need float64. webgpu's gradients are held to the reference's, which are checked here.
@pytest.mark.parametrize("name", NAMES)
def test_gradients_match_central_differences(name, backend):
    case = cases([[0, 2, 2, 3]], width=2, hidden=2)[name] if backend == "gpu" else SMALL[name]
    assert K.gradcheck(case.f, *case.placed(backend))


@on_every_backend()
def test_awkward_layouts_match_the_reference_and_keep_the_dtype(name, backend):
    for layout, found in LAYOUTS.items():
        for dtype in dtypes_of(backend):
            case = found[name].changed(lambda values, dtype=dtype: values.astype(dtype))
            outputs, grads = run = case.run(backend)
            assert {t.dtype.name for t in (*outputs, *grads.values())} == {dtype}
            assert_same_run(run, case.run("reference"), f"{layout}, {dtype}")
            # Outside vjp nothing is saved for a backward pass, which is another path through a kernel.
            for plain, traced in zip(case.f(*case.placed(backend)), outputs):
                assert_same(plain, traced, f"{layout}, {dtype}: without vjp")


@on_every_backend()
def test_strided_inputs_give_the_same_result_and_are_left_unchanged(name, backend):
    def strided(tensor):
        if hasattr(tensor, "tocsr"):
            return place(tensor.copy(), backend)
        doubled = place(np.repeat(np.asarray(tensor), 2, axis=-1), backend)[..., ::2]
        return tensor.with_data(doubled) if isinstance(tensor, K.LoDTensor) else doubled

    case = small(name, backend)
    for prepare in (strided, lambda tensor: place(with_values(tensor, np.copy), backend)):
        given = Case(case.call, {key: prepare(tensor) for key, tensor in case.inputs.items()}, case.attrs)
        assert_same_run(given.run(backend), case.run("reference"), name)
        for key, tensor in case.inputs.items():
            np.testing.assert_array_equal(dense(given.inputs[key]), dense(tensor))


@on_every_backend()
def test_assign_ignores_a_dirty_buffer_and_add_keeps_it(name, backend):
    with K.call_log() as calls:
        small(name, backend).run("reference")
    for call in {(call.name, *call.outputs): call for call in calls}.values():
        settings = call.settings | ({"scale_t": 1.0} if call.name == "mul" else {})

        def calc(where, modes, call=call, settings=settings):
            """Write only the outputs in `modes`, over NaN for ASSIGN_TO and over 3 for ADD_TO."""
            signature, outputs = REGISTRY[call.name], {}
            for key, mode in modes.items():
                dirt = np.nan if mode is K.ASSIGN_TO else 3.0
                dirty = with_values(export(call.results[key]), lambda v, dirt=dirt: np.full_like(v, dirt))
                outputs[key] = place(dirty, where)
            inputs = {key: K.BufferArg(place(export(arg.tensor), where)) for key, arg in call.inputs.items()}
            K.Function(call.name, where, **settings).calc(
                [inputs.get(arg.name) for arg in signature.inputs],
                [
                    K.BufferArg(outputs[a.name], modes[a.name]) if a.name in modes else None
                    for a in signature.outputs
                ],
            )
            return outputs

        expected = calc("reference", dict.fromkeys(call.outputs, K.ASSIGN_TO))
        assert all(np.isfinite(dense(tensor)).all() for tensor in expected.values())
        trials = [dict.fromkeys(call.outputs, mode) for mode in (K.ASSIGN_TO, K.ADD_TO)]
        if len(call.outputs) > 1:
            trials.append({key: (K.ASSIGN_TO, K.ADD_TO)[i % 2] for i, key in enumerate(call.outputs)})
            trials += [{key: K.ASSIGN_TO} for key in call.outputs if call.name.endswith("_grad")]
        for modes in trials:
            for key, actual in calc(backend, modes).items():
                old = 3.0 * (modes[key] is K.ADD_TO)
                assert_same(actual, with_values(expected[key], lambda v, old=old: v + old), f"{key}, {modes}")


def rows_of(tensor, seq):
    return dense(tensor[seq] if isinstance(tensor, K.LoDTensor) else tensor[seq : seq + 1])


def run_with_ones(case, backend):
    return case.run(backend, [with_values(out, np.ones_like) for out in case.f(*case.placed(backend))])


@on_every_backend(ISOLATED)
def test_each_sequence_alone_gives_its_part_of_the_batch(name, backend):
    case = small(name, backend)
    outputs, grads = run_with_ones(case, backend)
    per_sequence = DECLARED_BY[name].per_sequence
    own = [key for key, t in case.inputs.items() if isinstance(t, K.LoDTensor) or key in per_sequence]
    assert not set(own) & set(DECLARED_BY[name].weights)
    shares = dict.fromkeys(case.inputs.keys() - own, 0)
    for seq in range(len(case.inputs[own[0]])):
        inputs = case.inputs | {key: case.inputs[key][seq : seq + 1] for key in own}
        alone, alone_grads = run_with_ones(Case(case.call, inputs, case.attrs), backend)
        for part, whole in [*zip(alone, outputs), *((alone_grads[key], grads[key]) for key in own)]:
            assert_same(rows_of(part, 0), rows_of(whole, seq), f"sequence {seq}")
        shares = {key: total + dense(alone_grads[key]) for key, total in shares.items()}
    for key, total in shares.items():
        assert_same(grads[key], total, f"grad_{key}")


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
@on_every_backend(ISOLATED)
def test_nan_and_infinity_propagate_and_stay_in_their_own_sequence(name, poison, backend):
    case = small(name, backend)
    first = next(iter(case.inputs))
    x = with_values(case.inputs[first], np.copy)
    x[2][[0, 2, -1], 0] = poison
    poisoned = Case(case.call, case.inputs | {first: x}, case.attrs)
    (clean, clean_grads), (outputs, grads) = case.run(backend), poisoned.run(backend)
    for actual, expected in zip(outputs, poisoned.run("reference")[0]):
        assert_same(actual, expected)
    assert not np.isnan(poison) or np.isnan(rows_of(outputs[0], 2)).any()
    for seq in (0, 1, 3):
        for actual, expected in [*zip(outputs, clean), (grads[first], clean_grads[first])]:
            assert_same(rows_of(actual, seq), rows_of(expected, seq), f"sequence {seq}")
