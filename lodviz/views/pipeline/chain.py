"""Running a pipeline's stages, forward and back. Pooling and nesting traces its levels as stages too."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K
from lodviz.figure.tracing.parts import RunPart
from lodviz.views.pipeline.stages import Stage

PER_ROW = ("linear", "tanh", "sigmoid", "relu", "lod_reset")
MIX_COLUMNS = ("context", "rnn", "gru", "lstm", "linear")


class StageCall(NamedTuple):
    """A stage in a run. `before` names its input and that input's gradient, and `after` its output's."""

    stage: Stage
    weights: dict[str, Any]
    before: tuple[str, str]
    after: tuple[str, str]


def apply(stage: Stage, pooled: list[Any], x: Any, *weights: Any) -> Any:
    """One stage. `pooled` holds what each pool took in, until an expand undoes it."""
    match stage.name:
        case "row_conv":
            return K.row_conv(x, *weights)
        case "lod_reset" if stage.word == "every":
            return K.lod_reset(x, target_lod=[*range(0, x.shape[0], *stage.integers), x.shape[0]])
        case "lod_reset":
            return K.lod_reset(x, target_lod=stage.integers)
        case "context":
            return K.context_projection(x, *stage.integers)
        case "rnn" | "gru" | "lstm":
            return getattr(K, stage.name)(x, *weights, reverse=stage.word == "reverse")[0]
        case "pool":
            pooled.append(x)
            return K.sequence_pool(x, stage.word)
        case "expand":
            before, rows = pooled.pop(), x.data if isinstance(x, K.LoDTensor) else x
            return before.with_data(K.sequence_expand(rows, before))
        case "softmax":
            return K.sequence_softmax(x)
        case "reverse":
            return K.sequence_reverse(x)
        case "linear":
            return K.mul(x, *weights)
    return {"tanh": K.tanh, "sigmoid": K.sigmoid, "relu": K.relu}[stage.name](x)


def copied(tensor: Any) -> Any:
    """lod_reset shares its input's memory. A copy lets a trace tell the two tensors apart."""
    return tensor.with_data(tensor.data + 0) if isinstance(tensor, K.LoDTensor) else tensor + 0


def chain(stages: list[Stage], x: K.LoDTensor, grad_out: Any, **weights: np.ndarray) -> dict[str, Any]:
    """Stage n makes y<n>, with the weights whose names end in n. The chain rule is the second loop."""
    results, way_back, y = {}, [], x
    pooled: list[K.LoDTensor] = []
    for place, stage in enumerate(stages, start=1):
        own = [name for name in weights if name.endswith(str(place))]
        y, pullback = K.vjp(partial(apply, stage, pooled), y, *(weights[name] for name in own))
        y = results[f"y{place}"] = copied(y)
        way_back.append((pullback, [f"y{place - 1}" if place > 1 else "x", *own]))
    grad = grad_out
    for pullback, names in reversed(way_back):
        grad, *of_weights = map(copied, pullback(grad))
        results |= {f"grad_{name}": each for name, each in zip(names, [grad, *of_weights])}
    return results


def stage_part(call: StageCall, tensors: Mapping[str, Any]) -> RunPart:
    """Stages may regroup rows, so in a large batch each is traced by itself, from the run's own numbers."""
    stage, weights, before, after = call
    (x, grad_x), (y, grad_y) = before, after
    per_sequence = {"pool": after, "expand": before}.get(stage.name, ())
    ragged = tensors[y if stage.name == "expand" else x]
    offsets = ragged.lod.offsets if isinstance(ragged, K.LoDTensor) else [0, len(ragged)]
    given = {name: K.data_of(tensors[name]) for name in (x, grad_y) if name in tensors}
    given |= {name: K.LoDTensor(given[name], [offsets]) for name in given.keys() - set(per_sequence)}

    def both_ways(**named: Any) -> dict[str, Any]:
        def forward(x: Any) -> Any:
            if stage.name == "lod_reset":  # it changes no value
                return x
            return apply(stage, [named.get(grad_y)], x, *map(named.get, weights))  # expand reads its offsets

        out, pullback = K.vjp(forward, named[x])
        back = {grad_x: copied(pullback(K.data_of(named[grad_y]))[0])} if grad_y in named else {}
        return {y: copied(out)} | back

    reach = 0 if stage.name in PER_ROW else None
    if stage.name == "row_conv":
        reach = len(stage.numbers) - 1
    elif stage.name == "context":
        reach = max(-stage.integers[1], sum(stage.integers) - 1)
    return RunPart(
        both_ways, given | weights, [y, grad_x], per_sequence, reach, stage.name not in MIX_COLUMNS
    )
