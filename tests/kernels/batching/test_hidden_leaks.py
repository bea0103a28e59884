"""Leaks that an ordinary batch does not show, results that are not flat, and what counts as rounding."""

import numpy as np
import pytest

import kernels as K

X = K.LoDTensor([1.0, 2.0, 3.0, 4.0, 5.0], [[0, 3, 5]])
TYPES = ["f8", "f4", "i8"]


def sums(x):
    return np.bincount(x.lod.row_ids, x.data, x.lod.sequences)


def floored(decades):
    def f(x):
        levels = np.log10(x.data * x.data + 1e-10)
        return np.maximum(levels, levels.max() - decades)

    return f


def ceiling(x):
    levels = np.log10(x.data * x.data + 1e-30)
    return np.minimum(levels, levels.min() + 8)


def guesses_its_range(x):
    return x.data / (255 if x.data.max() > 1000 else 1)


def softmax_less_the_batchs_maximum(x):
    weights = np.exp(x.data - x.data.max())
    return weights / np.bincount(x.lod.row_ids, weights)[x.lod.row_ids]


def rounded_up(multiple):
    return lambda x: sums(x) / (-(-x.lod.lengths.max() // multiple) * multiple)


def restarts_where_the_position_falls(x):
    starts = np.flatnonzero(np.r_[True, np.diff(x.lod.positions) < 0])
    return np.concatenate([part.cumsum() for part in np.split(x.data, starts[1:])])


def switches_after(rows):
    return lambda x: x.data * (1.01 if x.lod.lengths.max() > rows else 1)


def relative_lengths(dtype, whole=np.floor):
    def f(x):
        padded, lengths = K.sequence_pad(x)
        longest = dtype(padded.shape[1])
        kept = whole(lengths.astype(dtype) / longest * longest)
        return ((padded + 1) * (np.arange(padded.shape[1]) < kept[:, None])).sum(axis=1)

    return f


HIDDEN = {
    "a floor 80 dB below the loudest": (floored(8), "neighbour"),
    "a floor 120 dB below the loudest": (floored(12), "neighbour"),
    "a ceiling above the quietest": (ceiling, "neighbour"),
    "a guess at the range": (guesses_its_range, "neighbour"),
    "one maximum for every softmax": (softmax_less_the_batchs_maximum, "neighbour"),
    **{f"padded to a multiple of {n}": (rounded_up(n), "padding") for n in (8, 64, 1024)},
    "one row joins the next sequence": (restarts_where_the_position_falls, "neighbour"),
    **{f"a switch after {n} rows": (switches_after(n), "padding") for n in (32, 512, 4096)},
    "float32 lengths fall short": (relative_lengths(np.float32), "padding"),
    "float64 lengths fall short": (relative_lengths(np.float64), "padding"),
    "float32 lengths overshoot": (relative_lengths(np.float32, np.ceil), "padding"),
}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", HIDDEN)
def test_a_leak_that_needs_an_unusual_neighbour_is_found(name, dtype):
    f, cause = HIDDEN[name]
    report = K.check_batching(f, X.with_data(X.data.astype(dtype)))
    assert [finding.cause for finding in report.findings][:1] == [cause], report


def test_the_report_says_beside_what_a_result_changed():
    def masked_sum(x):
        padded, lengths = K.sequence_pad(x)
        longest = padded.shape[1]
        return np.array(
            [row[: int(np.float32(n) / longest * longest)].sum() for row, n in zip(padded, lengths.tolist())]
        )

    assert "37 rows of a sequence added to the batch: row 0 of its result is 3 " in K.check_batching(
        masked_sum, X
    )
    assert "beside values scaled by 10000" in K.check_batching(floored(8), X)


def test_the_report_says_the_longest_length_that_it_tried():
    report = K.check_batching(switches_after(512), X)
    assert report.longest == 521 and "up to 521 rows" in report
    report = K.check_batching(switches_after(5000), X)
    assert report.ok and "up to 4,099 rows" in report
    assert not K.check_batching(switches_after(5000), X, longest=5001)
    assert K.check_batching(switches_after(32), X, longest=32).longest == 32


def test_a_length_that_f_cannot_take_is_a_note():
    report = K.check_batching(lambda x: x.data + np.arange(512)[x.lod.positions], X)
    assert report.ok and report.longest == 263 and "521 rows, where f raised IndexError" in report.notes[0]
    report = K.check_batching(lambda x: K.sequence_pad(x)[0][:, :100], X)
    assert report.ok and "131 rows" in report.notes[0]


@pytest.mark.slow
def test_a_wide_result_stops_the_long_probes_and_says_so():
    report = K.check_batching(lambda x: np.zeros((len(x.data), 2**19), "i1"), X)
    assert report.ok and report.longest == 47 and "longest=67" in report


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rounding_that_grows_with_the_neighbours_is_no_leak(dtype, seed):
    def backward_totals(x):
        totals = np.r_[x.data[::-1].cumsum()[::-1], 0]
        return totals[x.lod.offsets[:-1]] - totals[x.lod.offsets[1:]]

    def attention(x):
        same = x.lod.row_ids == x.lod.row_ids[:, None]
        scores = np.outer(x.data, x.data) + np.where(same, 0, -1e9).astype(dtype)
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return weights @ x.data / weights.sum(axis=1)

    def overflows_when_loud(x):
        return (np.arange(len(x))[:, None] == x.lod.row_ids) @ np.exp(x.data)

    x = X.with_data(np.random.default_rng(seed).uniform(0, 3, 5).astype(dtype))
    for f in (backward_totals, attention, overflows_when_loud):
        report = K.check_batching(f, x, longest=300)
        assert report.ok, report


def test_lengths_that_are_passed_along_stay_true():
    def mean(x, lengths):
        return (K.sequence_pad(x)[0] + 1).cumsum(axis=1)[np.arange(len(x)), lengths - 1]

    report = K.check_batching(mean, X, X.lod.lengths)
    assert report.ok and not report.notes, report


def padded(x, **options):
    """A right result, with rubbish in its padding."""
    return K.sequence_pad(x, float(len(x.data)), **options)[0]


SHAPES = {
    "sequences, longest, width": padded,
    "1, rows, width": lambda x: x.data[None],
    "1, width, rows": lambda x: x.data.T[None],
    "sequences, width, longest": lambda x: padded(x).transpose(0, 2, 1),
    "longest, sequences, width": lambda x: padded(x).transpose(1, 0, 2),
    "sequences times longest": lambda x: padded(x).reshape(-1, x.shape[1]),
    "left": lambda x: padded(x, side="left"),
    "shifted": lambda x: padded(x)[:, 1:],
    "a multiple of 8": lambda x: K.sequence_pad(x, length=-(-int(x.lod.lengths.max()) // 8) * 8)[0],
    "layers, sequences, width": lambda x: np.stack([K.sequence_pool(x, "sum")] * 2),
}


@pytest.mark.parametrize("lengths", [[3, 2], [2, 2], [2], [1, 1], [4, 0, 9]], ids=str)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_a_result_may_be_padded_or_packed_along_any_axis(shape, lengths):
    x = K.LoDTensor.from_lengths(np.random.default_rng(0).normal(size=(sum(lengths), 2)), lengths)
    report = K.check_batching(SHAPES[shape], x, longest=70)
    assert report.ok and ("on the left" in report) == (shape == "left"), report
    report = K.check_batching(lambda x: SHAPES[shape](x - x.data.sum()), x)
    assert report.findings[0].cause == "neighbour", report


def test_rtol_and_atol_replace_the_measured_rounding():
    def f(x):
        return x.data * (1 + 1e-3 * (len(x) > 1))

    assert not K.check_batching(f, X) and not K.check_batching(f, X, rtol=1e-4, atol=1e-4)
    assert K.check_batching(f, X, rtol=2e-3) and K.check_batching(f, X, atol=0.01)
    rounds = X.with_data(np.array([0.1, 0.2, 0.3, 0.4, 0.5]))

    def totals(x):
        return np.diff(np.r_[0, x.data.cumsum()][x.lod.offsets])

    assert K.check_batching(totals, rounds) and not K.check_batching(totals, rounds, atol=0)


@pytest.mark.parametrize(
    "options",
    [
        {"rtol": -1},
        {"atol": np.nan},
        {"atol": "0"},
        {"longest": 0},
        {"causal": "no"},
        {"watch": sums},
        {"level": 1},
        {"lookahead": -1},
        {"shortest": 0},
    ],
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises((ValueError, TypeError), match=f"check_batching: {next(iter(options))}"):
        K.check_batching(sums, X, **options)


def each(f):
    return lambda x: np.concatenate([f(seq) for seq in x])


AHEAD = {
    "a window": lambda x: K.row_conv(x, [1.0, 10.0]),
    "a far tap": lambda x: K.row_conv(x, [1.0, *[0.0] * 20, 1.0]),
    "a mean": each(lambda seq: seq - seq.sum() / max(len(seq), 1)),
    "a maximum": each(lambda seq: seq / seq.max()),
    "its length": each(lambda seq: seq / len(seq)),
    "chunks": each(lambda seq: np.array([seq[: row // 4 * 4 + 4].sum() for row in range(len(seq))])),
    "padded": lambda x: K.sequence_pad(K.sequence_reverse(x))[0],
}


@pytest.mark.parametrize("x", [X, K.LoDTensor([3.0, 1.0], [0, 1, 2])], ids=["small", "one row each"])
@pytest.mark.parametrize("name", AHEAD)
def test_a_row_that_reads_a_later_one_is_found_only_when_asked(name, x):
    assert K.check_batching(AHEAD[name], x, longest=50)
    report = K.check_batching(AHEAD[name], x, causal=True)
    assert [finding.cause for finding in report.findings] == ["future"], report


def test_the_report_says_how_far_ahead_a_row_reads():
    x = K.LoDTensor(np.arange(1.0, 11), [0, 2, 10])
    [finding] = K.check_batching(lambda x: K.row_conv(x, [1.0, 1.0, 1.0]), x, causal=True).findings
    assert (finding.sequence, finding.row) == (
        1,
        0,
    ) and "as far as row 2: row 0 of its result is 12" in finding.summary


def test_a_causal_function_passes_and_one_that_leaks_both_ways_gets_both_findings():
    report = K.check_batching(lambda x: (each(np.cumsum)(x), sums(x)), X, causal=True)
    assert report.ok and "no row read ahead" in report and "result[1]" in report.notes[0]
    nested = K.LoDTensor(X.data, [[0, 2, 3], [0, 2, 3, 5]])
    assert K.check_batching(each(lambda seq: seq.data.cumsum()), nested, causal=True, level=0)
    causes = {
        finding.cause for finding in K.check_batching(lambda x: x.data.cumsum(), X, causal=True).findings
    }
    assert causes == {"neighbour"}
    report = K.check_batching(lambda x: x.data - x.data.mean(), X, causal=True)
    assert {finding.cause for finding in report.findings} == {"neighbour", "future"}
    with pytest.raises(ValueError, match="a row for each row"):
        K.check_batching(sums, X, causal=True)
