import numpy as np
import pytest

import kernels as K

X = K.LoDTensor([1.0, 2.0, 3.0, 4.0, 5.0], [[0, 3, 5]])
TAPS = [1.0, 10.0]


def batch(lengths, *shape, dtype=np.float64, seed=0):
    rows = np.random.default_rng(seed).normal(size=(np.sum(lengths, dtype=int), *shape))
    return K.LoDTensor.from_lengths(rows.astype(dtype), [lengths])


def joined(x):
    return K.lod_reset(x, [0, len(x.data)])


def cell(rows, h=0.0, bias=0.0):
    return np.array([h := 2 * h + row + bias for row in rows])


def padding_stops_being_zero(x):
    padded, lengths = K.sequence_pad(x)
    padded = np.pad(padded + 1, ((0, 0), (0, 1)))
    return K.sequence_unpad(padded[:, :-1] + 10 * padded[:, 1:], lengths)


def mean_over_padding(x):
    return K.sequence_pad(x)[0].mean(axis=1)


def last_column_as_final_state(x):
    return np.array([cell(row)[-1] for row in K.sequence_pad(x)[0]])


def reversed_rnn_starts_in_padding(x):
    padded, lengths = K.sequence_pad(x)
    return K.sequence_unpad(np.array([cell(row[::-1], bias=1)[::-1] for row in padded]), lengths)


def window_crosses_a_boundary(x):
    return K.row_conv(joined(x), TAPS).data


def gradient_crosses_a_boundary(x):
    return K.vjp(window_crosses_a_boundary, x)[1](np.ones(x.shape))[0]


def state_carries_over(x):
    return cell(x.data)


def token_mean(x):
    """Each sequence's share of the loss, scaled so that alone it is its own mean."""
    return K.sequence_pool(x, "sum") / len(x.data) * len(x)


def sort_applied_twice(x):
    return K.sequence_pool(x[x.lod.order], "sum")[x.lod.order]


def sort_not_undone(x):
    return K.sequence_reverse(x[x.lod.order]).data


def positions_run_on(x):
    return x.data + np.arange(len(x.data))


def batch_statistics(x):
    return x.data - x.data.mean()


MISTAKES = {
    padding_stops_being_zero: "padding",
    mean_over_padding: "padding",
    last_column_as_final_state: "padding",
    reversed_rnn_starts_in_padding: "padding",
    window_crosses_a_boundary: "neighbour",
    gradient_crosses_a_boundary: "order",  # it gains the other tap, whatever the neighbour's values
    state_carries_over: "neighbour",
    token_mean: "batch",
    sort_applied_twice: "order",
    sort_not_undone: "order",
    positions_run_on: "order",
    batch_statistics: "neighbour",
}
BATCHES = {
    "small": X,
    "equal lengths": batch([3, 3, 3]),
    "one sequence": batch([4]),
    "one row each": batch([1, 1, 1]),
    "unsorted": batch([1, 3, 2]),
    "float32": batch([4, 2, 5, 1, 3], dtype=np.float32),
    "integers": K.LoDTensor([1, 2, 3, 4, 5], [[0, 3, 5]]),
}


@pytest.mark.parametrize("name", BATCHES)
@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda f: f.__name__)
@pytest.mark.slow
def test_each_mistake_is_caught_and_named_even_on_a_batch_that_hides_it(mistake, name):
    report = K.check_batching(mistake, BATCHES[name])
    assert not report.ok and not report
    assert report.findings[0].cause == MISTAKES[mistake], report
    assert len(report.findings[0].example) <= 3


def test_the_report_names_the_sequence_the_row_the_cause_and_a_smallest_example():
    report = K.check_batching(window_crosses_a_boundary, X)
    assert report.splitlines()[:4] == [
        "Result of sequence 0 depends on the values of sequence 1: "
        "row 2 of its result is 43 in x, but 3 alone.",
        "  Smallest example:",
        "    LoDTensor([1, 4], [[0, 1, 2]]) gives [41] for its sequence 0",
        "    LoDTensor([1], [[0, 1]]) gives [1]",
    ]
    finding = report.findings[0]
    assert (finding.sequence, finding.row, finding.other, finding.example.tolist()) == (0, 2, 1, [[1], [4]])


def test_a_failed_assert_shows_the_whole_report():
    report = K.check_batching(mean_over_padding, X)
    with pytest.raises(AssertionError) as failure:
        assert report.ok, report
    assert all(line.strip() in str(failure.value) for line in report.splitlines())
    with pytest.raises(AssertionError, match=r"sequence 1 depends on padding.* is 3 in x, but 4\.5 alone"):
        assert report


def test_an_empty_sequence_that_steals_a_neighbour_is_caught():
    report = K.check_batching(lambda x: x.data[x.lod.offsets[1:] - 1], K.lod_reset(X, [0, 3, 3, 5]))
    finding = report.findings[0]
    assert (finding.cause, finding.sequence, finding.other) == ("neighbour", 1, 0), report


def test_boot_states_that_are_not_reordered_are_caught():
    def finals(x, boot, sort_boot):
        order = x.lod.order
        found = [cell(x[int(seq)], h)[-1] for seq, h in zip(order, boot[order] if sort_boot else boot)]
        return np.array(found)[np.argsort(order)]

    x, boot = X[[1, 0]], np.array([10.0, 100.0])
    assert K.check_batching(lambda x, boot: finals(x, boot, True), x, boot)
    report = K.check_batching(lambda x, boot: finals(x, boot, False), x, boot)
    assert "is 413 in x, but 53 alone" in report


def test_outer_offsets_read_as_rows_are_caught():
    x = K.LoDTensor(X.data, [[0, 2, 3], [0, 2, 3, 5]])
    assert not K.check_batching(lambda x: np.add.reduceat(x.data, x.lod[0][:-1]), x)


RIGHT = {
    "conv": lambda x: K.row_conv(x, np.ones((3, 2))),
    "pool": lambda x: K.sequence_pool(x, "mean"),
    "plain rows": lambda x: K.sequence_reverse(x).data,
    "tuple": lambda x: (K.sequence_pool(x, "max"), {"rows": x * 2, "none": None}),
    "lengths": lambda x: x.lod.lengths,
    "list": lambda x: [np.asarray(seq)[::2] for seq in x],
    "running totals": lambda x: np.diff(np.r_[0, x.data[:, 0].cumsum()][x.lod.offsets]),
    "through float32": lambda x: np.diff(np.r_[0, x.data[:, 0].cumsum(dtype="f4")][x.lod.offsets]) / 3.1,
}


@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.parametrize(
    "x",
    [
        batch([2, 0, 1], 2),  # as many rows as sequences
        batch([0, 5, 0], 2),
        batch([1], 2),
        batch([7, 3, 9, 1] * 30, 2, dtype=np.float32),
        K.LoDTensor(batch([6], 2).data, [[0, 2, 2, 3], [0, 2, 3, 6]]),  # as many outer sequences as inner
        K.LoDTensor([[1, np.nan], [2, 3], [4, 5]], [[0, 1, 3]]),
    ],
)
def test_a_right_function_passes(name, x):
    report = K.check_batching(RIGHT[name], x)
    spreads_nan = np.isnan(x.data[:, 0]).any() and "totals" in name
    assert report.ok != spreads_nan, report


def test_a_result_for_each_outer_sequence_may_read_all_of_it():
    x = K.LoDTensor(X.data, [[0, 2, 3], [0, 2, 3, 5]])
    assert K.check_batching(lambda x: K.sequence_pool(K.sequence_pool(x, "max"), "sum"), x)


def test_a_nan_that_spreads_through_a_mask_is_a_leak():
    def masked_sum(x):
        return (np.arange(len(x))[:, None] == x.lod.row_ids) @ x.data

    assert K.check_batching(masked_sum, X)
    assert "is nan in x, but 9 alone" in K.check_batching(masked_sum, X.with_data([np.nan, 2, 3, 4, 5]))


@pytest.mark.parametrize("seed", range(4))
def test_float32_rounding_raises_no_alarm(seed):
    random = np.random.default_rng(seed)
    x = batch(random.integers(1, 60, 20), 64, dtype=np.float32, seed=seed)
    shapes = [(96, 64), (96, 32), (96,), (96,)]
    weights = [random.normal(size=shape, scale=0.3).astype(np.float32) for shape in shapes]
    report = K.check_batching(lambda x: (K.gru(x, *weights), x.data @ weights[0].T @ weights[1]), x)
    assert report.ok, report


@pytest.mark.parametrize(("dtype", "share"), [("f4", 1e-4), ("f4", 1e-7), ("f8", 1e-10), ("f8", 1e-14)])
def test_a_faint_leak_is_caught(dtype, share):
    x = batch([4, 6, 3], 8, dtype=dtype)
    report = K.check_batching(lambda x: np.tanh(x.data) + share * np.roll(x.data, 1, axis=0), x)
    assert report.findings[0].cause == "neighbour", report


def test_a_leak_shows_in_a_batch_of_zeros_and_beside_a_huge_sequence():
    assert not K.check_batching(window_crosses_a_boundary, X * 0)
    assert not K.check_batching(mean_over_padding, X.with_data(np.array([1e9, 1e9, 1e9, 4, 5], "f4")))


def test_token_ids_stay_in_the_vocabulary():
    table = np.random.default_rng(0).normal(size=(4, 3))
    x = K.LoDTensor([3, 1, 0, 3, 2], [[0, 3, 5]])
    report = K.check_batching(lambda x: K.sequence_pool(x.with_data(table[x.data]), "mean"), x)
    assert report.ok and not report.notes


@pytest.mark.parametrize("size", [1.0, 1e-6])
def test_a_random_function_is_called_random(size):
    random = np.random.default_rng(0)
    report = K.check_batching(lambda x: x.data + size * random.normal(size=x.shape), X)
    assert [finding.cause for finding in report.findings] == ["random"] and "f is random" in report


def test_f_may_change_its_input_and_reuse_its_output():
    buffer = np.zeros(100)

    def f(x):
        x.data[:] *= 2
        buffer[: len(x.data)] = x.data
        return buffer[: len(x.data)]

    report = K.check_batching(f, X)
    assert report.ok and "in place" in report and X.tolist() == [[1, 2, 3], [4, 5]]


def test_failing_on_a_part_of_x_is_a_finding_but_on_made_up_data_only_a_note():
    report = K.check_batching(lambda x: K.sequence_pool(x, "sum").reshape(2), X)
    assert report.findings[0].cause == "error" and "sequence 0 alone" in report
    report = K.check_batching(lambda x: x.data + np.arange(3)[x.lod.positions], X)
    assert report.ok and "Not checked with a longer sequence" in report and "IndexError" in report
    with pytest.raises(ZeroDivisionError):
        K.check_batching(lambda x: 1 / 0, X)


def test_a_result_whose_shape_follows_the_batch_gets_advice():
    report = K.check_batching(lambda x: np.zeros((len(x), len(x.data) // 2 + len(x))), batch([9, 3, 4]))
    assert "sequence_unpad" in report


def test_one_bad_pair_in_a_large_batch_is_found_in_a_bounded_number_of_calls():
    x = batch([3] * 5000)
    x.data[3 * 3777] = 100

    def f(x):
        return x.data + np.r_[x.data[1:] == 100, False]

    report = K.check_batching(f, x)
    assert any((found.sequence, found.other) == (3776, 3777) for found in report.findings), report
    assert report.calls < 300 and K.check_batching(lambda x: x * 2, x).calls < 70


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda x: x.data.sum(), X), "a row for each of the 5 rows"),
        ((lambda x: None, X), "must return a tensor"),
        ((lambda x: x, X[:0]), "no rows"),
        ((lambda x: x, X.data), "must be a LoDTensor"),
        ((X, X), "must be a function"),
        ((K.row_conv, X, [1.0, 2.0, 3.0]), "Bind weights"),
    ],
)
def test_what_cannot_be_checked_is_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        K.check_batching(*arguments)


def test_half_precision_inside_f_raises_no_alarm():
    x = batch([9, 30, 4], 8, dtype=np.float32)

    def f(x):
        """The last bits of float32 vary with the batch, and now and then tip a float16 rounding."""
        return (x.data * np.float32(1 + 1e-5 * (len(x) % 2))).astype(np.float16).astype(np.float32)

    assert not np.array_equal(f(x)[:39], f(x[:2])) and K.check_batching(f, x)


@pytest.mark.slow
def test_a_pytorch_model_passes_when_packed_and_fails_when_padded():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    gru = torch.nn.GRU(16, 48, bidirectional=True, batch_first=True)
    x = batch([9, 12, 4, 7, 7], 16, dtype=np.float32)

    def packed(x):
        out, h_n = gru(K.to_torch(x, "packed"))
        return out, h_n[-1]

    def padded(x):
        return gru(torch.tensor(K.sequence_pad(x)[0]))[1][0]

    report = K.check_batching(packed, x)
    assert report.ok, report
    assert K.check_batching(padded, x).findings[0].cause == "padding"
