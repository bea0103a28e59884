"""The GPU threads page, and whether its picture tells the truth about the shaders."""

import json
import re
import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import kernels as K
from kernels.backends.webgpu.launcher import execute
from lodviz.inputs.sources import Batch, Source
from lodviz.state.links import Link
from lodviz.views.gpu_threads.counts import GATES, OPS, OpSizes
from lodviz.views.gpu_threads.launch import LaunchWindow
from lodviz.views.gpu_threads.page import PAGE

both_layouts = pytest.mark.parametrize("padded", [False, True], ids=["ragged", "padded"])


def tensor(lengths, width):
    return K.LoDTensor.from_lengths(np.ones((np.sum(lengths), width)), [lengths])


def index(key):
    return tuple(json.loads(key[key.index("[") :]))


def runner(launch):
    """A function that runs the launch, with other arrays or fewer blocks. Its result is 0 where unwritten."""
    if not (status := K.webgpu_status()).ok:
        pytest.skip(status.message)
    random = np.random.default_rng(0)
    arrays = {
        name: array
        if isinstance(array, np.ndarray) and array.dtype.kind == "i"
        else random.uniform(0.05, 0.2, array.shape).astype(np.float32)
        for name, array in launch.arrays.items()
    }

    def run(blocks=launch.blocks, **others):
        given = {name: array.copy() for name, array in (arrays | others).items()}
        execute(K.Launches([replace(launch, blocks=blocks, arrays=given)]))
        return given["out"]

    return run, arrays


def cells(mask):
    return set(map(tuple, np.argwhere(mask).tolist()))


@both_layouts
@pytest.mark.parametrize(
    ("op", "lengths"),
    [*((op, [2, 0, 4, 1]) for op in OPS), ("row_conv", [9, 30, 2]), ("sequence_pool", [300, 0, 2])],
)
@pytest.mark.slow
def test_a_planted_nan_reaches_just_what_the_threads_said_to_read_it_write(op, lengths, padded):
    side = LaunchWindow(tensor(lengths, 5), OpSizes(op, 5, 3, 2), 0, padded)
    steps, (run, arrays), source = side.draw()[0][0].steps, runner(side.teams.launch), side.teams.source
    threads = {key: step["reads"] for key, step in steps.items() if key.startswith(f"{side.name}[")}
    inputs = [key for key in steps if key.startswith(f"{side.name}_{source}[")]
    writers = {index(key): step["reads"] for key, step in steps.items() if re.search("_(out|pieces)", key)}
    assert inputs and all(len(each) == 1 for each in writers.values())
    clean = run()
    for key in inputs:
        planted = arrays[source].copy()
        planted[index(key)] = np.nan
        changed = cells(run(**{source: planted}) != clean) & set(writers)
        said = {cell for cell, [writer] in writers.items() if key in threads[writer]}
        if op in GATES:  # after that step, the state carries it to all of the block's threads
            row = index(key)[0]
            assert {cell[0] for cell in changed} == {cell[0] for cell in said if cell[0] >= row}
            changed, said = ({cell for cell in each if cell[0] == row} for each in (changed, said))
        assert changed == said, key
    for blocks in range(1, side.teams.launch.blocks + 1):
        said = {cell for cell, [writer] in writers.items() if index(writer)[0] < blocks and threads[writer]}
        assert cells(run(blocks) != 0) & set(writers) == said


@pytest.mark.parametrize(
    ("f", "arguments"),
    [(K.sequence_pool, ["first"]), (K.sequence_pool, ["last"]), (K.row_conv, [np.ones((3, 2), np.float32)])],
)
def test_a_thread_reads_what_the_reference_loops_read_for_its_cell(f, arguments):
    x = K.LoDTensor(np.ones((6, 2), np.float32), [[0, 2, 2, 6]])
    teams, trace = K.Teams(K.plan_launches(f, x, *arguments)[0]), K.trace(f, x, *arguments)
    for work in map(teams.work, range(teams.launch.busy)):
        ([row], [col]), (rows, _) = work.writes["out"], work.reads["x"]
        assert trace.explain("out", (row, col)).sources.get("x", []) == [(each, col) for each in rows]


@both_layouts
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("lengths", [[2, 0, 3], [600, 256, 0, 7]], ids=str)
def test_the_heading_counts_every_thread_as_the_picture_would_draw_it(op, lengths, padded):
    side = LaunchWindow(tensor(lengths, 2), OpSizes(op, 2, 2, 70), 0, padded)
    blocks, kinds = side.count_threads()
    assert blocks == side.teams.launch.blocks
    works = map(side.teams.work, range(blocks * K.BLOCK))
    assert kinds == Counter(side.state(side.teams, work.team) if work else "idle" for work in works)


def test_the_page_opens_on_the_worked_example_and_follows_its_settings(visit):
    tab = visit("GPU_threads")

    def headings():
        return [half[0].description for half, _ in tab.state.shown.view.figures[0].halves]

    assert headings() == [
        "Ragged: 1 block of 64 threads. 6 working · 58 idle",
        "Padded: 1 block of 64 threads. 6 working · 3 wasted · 55 idle",
    ]
    tab.set("GPU_threads.op", "lstm").set("GPU_threads.hidden", 10)
    assert headings()[1] == "Padded: 3 blocks of 64 threads. 10 working · 20 partly wasted · 162 idle"
    assert tab.query["s.hidden"] == "10"


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(
    ("lengths", "width"),
    [
        ([], 1),
        ([0, 0], 2),
        ([0] * 100_000 + [3], 1),
        ([3, 2], 20_000),
        ([16], 12),
        ([1] * 16, 16),
        ([1] * 50_000 + [100_000] + [1] * 49_999, 3),
    ],
    ids=["no sequence", "empty", "mostly empty", "wide", "one", "single rows", "one long among many"],
)
@pytest.mark.slow
def test_any_batch_gives_a_small_picture_from_little_memory(op, lengths, width):
    source = Source.of_file("x.npz", Batch(tensor(np.array(lengths, np.int64), width)))
    for seq in 0, 2_000_000:
        tracemalloc.start()
        try:
            payload = PAGE.render(replace(PAGE.scenario(source, op=op), seq=seq)).figures[0].payload
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert len(json.dumps(payload)) < 480_000 and peak < 300e6
        assert all(key in payload["steps"] for step in payload["steps"].values() for key in step["reads"])


@pytest.mark.parametrize("op", ["row_conv", "sequence_pool"])
def test_pointing_at_the_heatmap_moves_the_window_to_any_step_and_column(op):
    source = Source.of_file("x.npz", Batch(tensor([40, 90, 7], 30)))
    figure = PAGE.render(replace(PAGE.scenario(source, op=op), seq=1)).figures[0]
    assert 'data-map="x" data-across="row 40 130"' in figure.payload["markup"]
    assert not figure.has_cell("ragged_x", (77, 25))
    payload = figure.pointing_at("x", (77, 25)).payload
    assert payload["point"] == "ragged_x[77,25]"
    assert any(payload["point"] in step["reads"] for step in payload["steps"].values())


def test_a_window_says_so_and_moves_to_the_chosen_sequence(visit):
    view = visit(Link("GPU_threads", Source.of("recordings"), seq=26)).state.shown.view
    assert "window at sequence 26, of 270 sequences and 4,274 rows" in view.blocks[1].markdown
    assert "51,288 working · 32,952 wasted" in view.figures[0].payload["markup"]
    assert "is in sequence 26." in view.figures[0].payload["markup"]
