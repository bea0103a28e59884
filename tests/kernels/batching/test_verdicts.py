"""The check says ok only for what it has checked, and raises no alarm at what is meant."""

import numpy as np
import pytest

import kernels as K

X = K.LoDTensor([1.0, 2.0, 3.0, 4.0, 5.0], [[0, 3, 5]])
NESTED = K.LoDTensor(np.arange(1.0, 8), [[0, 1, 3], [0, 2, 4, 7]])
DEEP = K.LoDTensor(np.arange(1.0, 8), [[0, 2], [0, 1, 3], [0, 2, 4, 7]])


def causes(*arguments, **options):
    return [finding.cause for finding in K.check_batching(*arguments, **options).findings]


@pytest.mark.parametrize("nothing", [np.nan, np.inf])
def test_results_that_could_show_no_leak_are_not_ok(nothing):
    assert causes(lambda x: x * nothing, X) == ["unchecked"]
    assert causes(lambda x: (x, x * nothing), X) == ["unchecked"]
    assert causes(lambda x: np.zeros((len(x), 0)), X) == ["unchecked"]


@pytest.mark.parametrize("x", [X, X[:1]])
def test_a_function_that_takes_no_changed_neighbour_is_not_ok(x):
    known = {(1, 2, 3): 6.0, (4, 5): 9.0}
    report = K.check_batching(lambda x: np.array([known[tuple(seq)] for seq in x]), x)
    assert not report.ok and "Nothing was checked" in report and "KeyError" in report


def test_causal_is_not_ok_when_no_sequence_was_long_enough_to_show_it():
    assert causes(lambda x: x * 2, K.LoDTensor([1.0, 2.0], [0, 1, 2]), causal=True, longest=1) == [
        "unchecked"
    ]


def running_sum(level):
    def f(x):
        offsets = x.lod[level]
        for inner in list(x.lod)[level + 1 :]:
            offsets = inner[offsets]
        return np.concatenate([part.cumsum() for part in np.split(x.data, offsets[1:-1])])

    return f


def test_inner_sequences_must_not_mix_unless_the_caller_says_so():
    [finding, *_] = K.check_batching(running_sum(0), NESTED).findings
    assert (finding.cause, finding.sequence, len(finding.example.lod)) == ("neighbour", 1, 2)
    assert "x[1]" in finding.summary and "level=0" in finding.details
    assert K.check_batching(running_sum(0), NESTED, level=0) and K.check_batching(running_sum(1), NESTED)


@pytest.mark.parametrize("restart", range(3))
def test_each_level_down_to_the_one_named_is_checked(restart):
    verdicts = [K.check_batching(running_sum(restart), DEEP, level=level, longest=9).ok for level in range(3)]
    assert verdicts == [level <= restart for level in range(3)]


def test_inner_sequences_are_checked_beside_a_pooled_result_and_with_further_arguments():
    def f(x, scale, weights, leak):
        sentences = K.sequence_pool(x * weights, "sum")
        rows = K.sequence_softmax(sentences) if leak else sentences
        return K.sequence_pool(sentences, "sum") * scale, rows

    for leak in False, True:
        report = K.check_batching(lambda *given, leak=leak: f(*given, leak), NESTED, np.ones(2), NESTED / 9)
        assert report.ok != leak and "Not checked at level 1" in report, report


@pytest.mark.parametrize("offsets", [[0, 3, 5], [0, 3, 5, 5], [0, 3, 3, 5]])
def test_pooling_by_the_largest_id_loses_an_empty_sequence_at_the_end(offsets):
    x = K.lod_reset(X, offsets)
    assert causes(lambda x: np.bincount(x.lod.row_ids, x.data), x) == ["empty"]
    assert K.check_batching(lambda x: np.bincount(x.lod.row_ids, x.data, len(x)), x)


def strided(stride, window, bias=0.0):
    def f(x):
        padded = np.pad(K.sequence_pad(x)[0] + bias, ((0, 0), (0, window // 2)))
        return np.lib.stride_tricks.sliding_window_view(padded, window, 1)[:, ::stride].sum(-1)

    return f


@pytest.mark.parametrize("lengths", [[9, 4, 6], [8, 8], [5]], ids=str)
@pytest.mark.parametrize(("stride", "window"), [(2, 2), (3, 3), (2, 5)])
def test_a_subsampled_result_is_compared_on_its_real_rows(stride, window, lengths):
    x = K.LoDTensor.from_lengths(np.random.default_rng(0).normal(size=sum(lengths)), lengths)
    report = K.check_batching(strided(stride, window), x, longest=70)
    assert report.ok, report
    assert causes(strided(stride, window, bias=1.0), x)[0] == "padding"


def test_a_function_that_needs_many_rows_gets_only_sequences_that_it_can_take():
    x, least = K.LoDTensor.from_lengths(np.arange(130.0), [60, 70]), []

    def f(x):
        least.append(x.lod.lengths.min())
        return np.array([seq[39] for seq in x])

    report = K.check_batching(f, x)
    assert report.ok and report.notes == ("f needs 40 rows to run, so no made-up sequence had fewer.",)
    least.clear()
    assert not K.check_batching(f, x, shortest=50).notes and min(least) == 50


@pytest.mark.parametrize("taps", [2, 5, 90])
def test_a_lookahead_that_is_meant_is_allowed_and_no_more(taps):
    def f(x):
        return K.row_conv(x, np.ones(taps))

    assert K.check_batching(f, X, causal=True, lookahead=taps - 1, longest=200)
    assert causes(f, X, causal=True, lookahead=taps - 2, longest=200) == ["future"]


def test_a_lookahead_of_none_does_not_switch_the_causal_check_off():
    assert causes(lambda x: K.row_conv(x, [1.0, 1.0]), X, causal=True, lookahead=None) == ["future"]


@pytest.mark.parametrize("unpad", [False, True])
def test_left_padding_without_position_ids_gets_advice_about_them(unpad):
    def f(x):
        padded, lengths = K.sequence_pad(x, side="left")
        mask = np.arange(padded.shape[1]) >= padded.shape[1] - lengths[:, None]
        out = ((padded + 0.1 * np.arange(padded.shape[1])) * mask).cumsum(axis=1)
        return K.sequence_unpad(out, mask=mask) if unpad else out

    finding = K.check_batching(f, X).findings[0]
    assert finding.cause == "padding" and "position ids" in finding.details


def test_x_may_be_a_list_and_f_may_take_either_that_or_a_tensor():
    items = [np.ones((3, 2)), np.arange(4.0).reshape(2, 2)]
    assert K.check_batching(lambda x: K.sequence_pool(x, "mean"), items)
    assert causes(lambda items: np.concatenate([items[0][:0]] + items).cumsum(0), items)[0] == "neighbour"  # noqa: RUF005
