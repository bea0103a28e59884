"""The unrolled network step by step: sort, run a batch that shrinks, unsort, and send the gradient back."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from lodviz.figure.lanes import Lane, LaneCell, Network, Tiles
from lodviz.figure.style.text import count, listed
from lodviz.figure.tracing.animation import Scripted, script_frame
from lodviz.views.recurrent.batch import CellSpec


def _labels(network: Network, lanes: Sequence[Lane | LaneCell]) -> list[str]:
    return [network.labels[lane.seq] for lane in lanes]


def animation(spec: CellSpec, tiles: Tiles, weight_gradients: Sequence[str]) -> list[Scripted]:
    """No frames if there is no step to take."""
    network = tiles.network
    if not network.steps:
        return []
    batches = [[cell for cell in network.cells if cell.step == step] for step in network.steps]
    frames = [*_sorting(tiles), *_forward(spec, tiles, batches), *_backward(spec, tiles, batches)]
    if spec.weights:
        said = (
            "Every step of every sequence used the same weights, so a weight's gradient sums over them all."
        )
        frames.append(script_frame(said, weight_gradients))
    return frames


def _sorting(tiles: Tiles) -> Iterator[Scripted]:
    network = tiles.network
    lanes = sorted(network.lanes, key=lambda lane: lane.seq)
    some = f"{len(lanes)} of " * network.partial + count(network.labels.total, "sequence")
    yield script_frame(
        f"{some}, of length {listed([f'{lane.length:,}' for lane in lanes])}. "
        "A step needs the one before it, but the same step of every sequence can run as one batch.",
        unsorted=True,
    )
    sizes = [f"{size:,}" for size in network.batch_sizes]
    yield script_frame(
        f"Sort longest first: {', '.join(_labels(network, network.lanes))}. "
        + (
            "Reversed, each starts from its own last row. "
            if network.reverse
            else "Each column is one batch. "
        )
        + f"Batch sizes: {', '.join(sizes if len(sizes) <= 8 else [*sizes[:2], '…', sizes[-1]])}."
    )
    if not network.steps.start:
        yield script_frame(
            "The boot states move with their lanes, or a sequence would start from another one's state.",
            focus=tiles.keys(state for lane in lanes for state in lane.before),
        )


def _computing_frame(tiles: Tiles, caption: str, batch: list[LaneCell], names: Sequence[str]) -> Scripted:
    """A frame that makes these values of each cell. One cell with gates is opened while it works."""
    network = tiles.network
    shown = [cell for cell in batch if cell.seq in tiles.detailed and network.chosen in (None, cell.seq)][:1]
    # The line under the picture explains a frame's first number, so that must be the open cell's.
    keys = tiles.keys(cell.vectors[name] for cell in (*shown, *batch) for name in names)
    gated = len(network.lines) > len(network.states)
    return script_frame(caption, keys, opens=shown[0].place if gated and shown else None)


def _batch_in_words(network: Network, step: int, batch: list[LaneCell]) -> str:
    ended = _labels(network, [lane for lane in network.lanes if lane.length == step])
    size = network.batch_sizes[step - network.steps.start]
    who = listed(_labels(network, batch)) if size == len(batch) else count(size, "sequence")
    if not ended:
        return f"the batch is {who}"
    have = "has" if len(ended) == 1 else "have"
    return f"{listed(ended)} {have} {'ended' if step else 'no rows'}, so the batch shrinks to {who}"


def _forward(spec: CellSpec, tiles: Tiles, batches: list[list[LaneCell]]) -> Iterator[Scripted]:
    network = tiles.network
    phases = [list(names) for _, names in groupby(spec.lines, lambda name: name in spec.states)]
    for step, batch in zip(network.steps, batches):
        caption = f"Step {step:,}: {_batch_in_words(network, step, batch)}. "
        source = f"x and the {'previous' if step else 'boot'} state"
        for names in phases:
            made = [*names, *["out"] * (names is phases[-1])]
            yield _computing_frame(tiles, f"{caption}From {source}, compute {listed(names)}.", batch, made)
            caption, source = f"Step {step:,}, continued. ", "those"
    if finals := tiles.keys(state for lane in network.lanes for state in lane.after):
        empty = " An empty sequence keeps its boot state." * any(not lane.length for lane in network.lanes)
        yield script_frame(
            f"A final state comes from the sequence's own last step, not the batch's.{empty}", finals
        )
    yield script_frame(
        "Undo the sort: each output goes back to where its x was, so out has x's LoD.", unsorted=True
    )


def _backward(spec: CellSpec, tiles: Tiles, batches: list[list[LaneCell]]) -> Iterator[Scripted]:
    network, source = tiles.network, spec.upstream.removeprefix("grad_")
    given = [cell.vectors["grad_out"] for cell in network.cells if "grad_out" in cell.vectors]
    yield script_frame(
        f"Now backward, sorted again. {spec.upstream} says how much the loss changes "
        f"with each number of {source}.",
        tiles.keys([*given, *(gradient for lane in network.lanes for gradient in lane.arriving)]),
    )
    lengths = {lane.seq: lane.length for lane in network.lanes}
    names = [
        f"grad_{name}" for name in (*reversed(list(spec.lines)), *(f"{s}.prev" for s in spec.states), "x")
    ]
    for step, batch in reversed(list(zip(network.steps, batches))):
        joined = _labels(network, [cell for cell in batch if lengths[cell.seq] == step + 1])
        carried = _labels(network, [cell for cell in batch if lengths[cell.seq] > step + 1])
        caption = f"Back at step {step:,}: "
        if joined:
            caption += (
                f"{listed(joined)} {'joins' if len(joined) == 1 else 'join'} with {spec.upstream} alone. "
            )
        if carried:
            caption += f"For {listed(carried)}, gradient comes back from step {step + 1:,}"
            caption += " and adds to grad_out. " if source == "out" else ". "
        yield _computing_frame(tiles, caption.strip(), batch, names)
