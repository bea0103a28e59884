"""PyTorch's versions of the operators, to compare with. Imported only if it is installed."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from ..ops.sequence_attention.op import HEAD_WIDTH
from .implementations import Direction, Implementation, Inputs, Results, by_name
from .layouts import BUCKET, Layout, Piece, Placement, pieces

RECURRENT = ("rnn", "gru", "lstm")


class TorchForm(NamedTuple):
    """One way to write an operator on a piece."""

    call: Callable[..., Any]  # (x, *weights) -> out
    axes: tuple[int, int, int] = (0, 1, 2)  # how (sequences, steps, width) lie in memory
    margins: Callable[[int], tuple[int, int]] = lambda taps: (0, 0)  # zero steps before and after x
    packed: bool = False  # a ragged piece is stored by step, as in a PackedSequence


def _as_image(x: Any, kernel: Any, groups: int) -> Any:
    """A convolution along axis 1 in the channels-last layout, which only conv2d keeps."""
    out = functional.conv2d(x.unsqueeze(1).permute(0, 3, 1, 2), kernel.unsqueeze(2), groups=groups)
    return out.permute(0, 2, 3, 1).squeeze(1)


def _convolutions(
    kernel: Callable[[Any], Any], depthwise: bool, before: Callable[[int], int]
) -> list[TorchForm]:
    def margins(taps: int) -> tuple[int, int]:
        return before(taps), taps - 1 - before(taps)

    def groups(filter: Any) -> int:
        return filter.shape[1] if depthwise else 1

    return [
        TorchForm(lambda x, w: _as_image(x, kernel(w), groups(w)), margins=margins),
        TorchForm(lambda x, w: functional.conv1d(x, kernel(w), groups=groups(w)), (0, 2, 1), margins),
    ]


def _causal_self_attention(x: Any) -> Any:
    width = HEAD_WIDTH if x.shape[2] % HEAD_WIDTH == 0 else x.shape[2]
    heads = x.unflatten(2, (-1, width)).transpose(1, 2)
    out = functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    return out.transpose(1, 2).flatten(2)


# Where there are two forms, which is faster depends on the machine. Both are timed, and the better counts.
FORMS = {
    "row_conv": _convolutions(lambda w: w.T.unsqueeze(1), True, lambda taps: 0),
    "sequence_conv": _convolutions(
        lambda w: w.reshape(-1, w.shape[1], w.shape[1]).permute(2, 1, 0), False, lambda taps: taps // 2
    ),
    "mul": [TorchForm(torch.matmul)],
    "sequence_attention": [TorchForm(_causal_self_attention)],
    "sequence_pool": [TorchForm(lambda x: x.sum(1))],
    "sequence_softmax": [TorchForm(lambda x: x.softmax(1))],
}


def layouts(op: str) -> tuple[Layout, ...]:
    """Ragged is a PackedSequence, one long convolution with zeros between the sequences, or embedding_bag."""
    ragged = op in (*RECURRENT, "row_conv", "sequence_conv", "sequence_pool")
    padded = op in RECURRENT or op in FORMS
    offered = {"ragged": ragged, "padded": padded, "bucketed": padded, "loop": op == "sequence_attention"}
    return tuple(layout for layout in get_args(Layout) if offered[layout])


def implementations(
    inputs: Inputs, device: str, layout: Layout, bucket: int = BUCKET
) -> Iterator[Implementation]:
    """`device` is "cpu" or "cuda"."""
    op, parts = inputs.workload.op, pieces(inputs.lod, layout, bucket)
    if op not in RECURRENT:
        forms = FORMS[op]
        if (op, layout) == ("sequence_pool", "ragged"):
            rows = torch.arange(inputs.lod.rows, device=device)
            starts = torch.tensor(inputs.lod.offsets[:-1].copy(), device=device)
            forms = [TorchForm(lambda x: functional.embedding_bag(rows, x.squeeze(0), starts, mode="sum"))]
        weights = [torch.from_numpy(weight).to(device).requires_grad_() for weight in inputs.weights]
        for form in forms:
            yield _implementation(inputs, device, parts, form, weights)
        return

    net = getattr(torch.nn, op.upper())(inputs.workload.width, inputs.workload.sizes.hidden)
    net.load_state_dict(dict(zip(net.state_dict(), map(torch.from_numpy, inputs.weights), strict=True)))
    net.to(device)  # which also joins the weights into the one block that cuDNN wants
    batch_sizes = torch.tensor(inputs.lod.batch_sizes.tolist())  # these stay on the host

    def call(x: Any, *weights: Any) -> Any:
        # cuDNN saves for a backward pass whenever the module is training, whether or not gradients are on.
        net.training = torch.is_grad_enabled()
        return net(PackedSequence(x, batch_sizes))[0].data if layout == "ragged" else net(x)[0]

    form = TorchForm(call, (1, 0, 2), packed=True)
    yield _implementation(inputs, device, parts, form, list(net.parameters()))


def _placement(piece: Piece, form: TorchForm, margins: tuple[int, int], gap: int) -> Placement:
    """`margins` are zero steps at both ends, and `gap` those between the sequences of a ragged piece."""
    if form.packed and not piece.padded:
        return piece.placement("steps")
    count, seq = len(piece.sequences), piece.real.row_ids
    if piece.padded:
        steps = piece.longest + sum(margins)
        places = seq * steps + piece.real.positions
    else:
        count, steps = 1, piece.real.rows + (count - 1) * gap + sum(margins)
        places = seq * gap + np.arange(piece.real.rows)
    return Placement(piece.rows, places + margins[0], count * steps, form.axes, count)


def _implementation(
    inputs: Inputs, device: str, parts: list[Piece], form: TorchForm, weights: list[Any]
) -> Implementation:
    op, margins = inputs.workload.timed, form.margins(inputs.workload.taps)
    ins = [_placement(piece, form, margins, gap=sum(margins)) for piece in parts]
    if op.writes == "sequences":
        outs = [piece.placement("sequences") for piece in parts]
    else:
        outs = [_placement(piece, form, (0, 0), gap=sum(margins)) for piece in parts]
    xs = [torch.from_numpy(each.spread(inputs.x, op.fill)).to(device).requires_grad_() for each in ins]
    grad_outs = [torch.from_numpy(each.spread(inputs.grad_out)).to(device) for each in outs]

    def run(direction: Direction) -> Results:
        with torch.set_grad_enabled(direction == "both"):
            results = [form.call(x, *weights) for x in xs]
        if direction == "forward":
            return Results(results)
        # A sum's gradient comes back as a view that repeats one row. Ours is written out, so this is too.
        grads = torch.autograd.grad(results, xs + weights, grad_outs)
        return Results(results, tuple(g.contiguous() if 0 in g.stride() else g for g in grads))

    return Implementation(run, lambda results: by_name(results, lambda t: t.numpy(force=True), ins, outs))


def settings() -> Any:
    """A context in which cuDNN looks for its best algorithm, and keeps to float32 as we do."""
    return torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False)
