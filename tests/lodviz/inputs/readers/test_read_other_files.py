import io

import numpy as np
import pytest
from scipy.io import wavfile

import kernels as K
import lodviz

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.json", "[[1, 2], [3]]", {}),
        ("a.JSON", "\ufeff[[[1], [2]],\r\n [[3]]]", {}),
        ("a.json", '{"batch": [[1, 2], [3]]}', {}),
        ("a.json", '{"data": [1, 2, 3], "lod": [[0, 2, 3]]}', {}),
        ("a.json", '{"id": ["007", 7, "007"], "v": [1, 3, 2]}', {"by": "id"}),
        ("a.json", "[1, 2]\n[3]", {}),
        ("a.jsonl", "[1, 2]\r[3]\r", {}),
        ("a.jsonl", "[1, 2]\r\n\r\n[3]\r\n", {}),
        ("a.jsonl", '{"v": [1, 2], "w": [1]}\n{"v": [3], "w": []}', {"columns": "v"}),
        ("a.jsonl", '{"id": "a\u2028", "v": 1}\n{"V": 3, "id": "b"}\n{"id": "a", "v": "2"}', {"by": "id"}),
    ],
)
def test_json_in_its_usual_shapes_gives_the_same_tensor(read, name, text, options):
    assert read(name, text, **options).tolist() == [[[1], [2]], [[3]]]


def test_innermost_lists_are_rows_only_if_all_are_equally_long(read):
    assert read("a.json", "[[[1, 2], [3, 4]], [], [[5, 6]]]").shape == (3, 2)
    assert read("a.json", "[[[1, 2], [3]], [[4, 5]]]").lod.tolist() == [[0, 2, 3], [0, 2, 3, 5]]
    assert read("a.json", "[[1, 2], [3, 4]]").lod.tolist() == [[0, 2, 4]]
    with pytest.raises(ValueError, match=r"Item \[1\] has a list of 1 numbers, where most have 2"):
        read("a.json", text := "[[[1, 2], [3, 4]], [[5, 6], [7]]]")
    assert read("a.json", text, wide=True).lod.tolist() == [[0, 2, 4], [0, 2, 4, 6, 7]]


def test_the_other_keys_of_records_are_named(read):
    with pytest.warns(UserWarning, match="'label'"):
        assert read("a.jsonl", '{"a": [1], "b": [2], "label": 0}').tolist() == [[[1, 2]]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[[1, 2], [3, null]]", r"Item \[1\], at \[1\], is null"),
        ("a.json", "[[1, true]]", "is true"),
        ("a.json", "[[1, 2], 3]", r"Item \[1\] is 3, not a list"),
        ("a.json", "[[1,\n2,]]", "Line 2"),
        ("a.json", "[[1], [2],]", "comma after the last item"),
        ("a.json", "// two\n[[1], [2]]", "Line 1.*comment"),
        ("a.json", "```json\n[[1]]\n```", "code fence"),
        ("a.json", "[{'v': 1}]", "double quotation marks"),
        ("a.json", "[[1], [2", "ends before its brackets close"),
        ("a.json", '[["1.5"]]', "without quotation marks"),
        ("a.json", '{"v": {"0": 1}}', "records"),
        ("a.json", '{"id": [1, 1], "v": [1, 2]}', "'id', 'v'.*\n.*by='id'"),
        ("a.jsonl", "[\n[1]\n]", r"name in \.json\."),
        ("a.json", "[" * 12 + "]" * 12, "levels of nesting"),
        ("a.json", "[" * 100_000, "too deeply"),
        ("a.json", '{"a": [1], "a": [2]}', "twice"),
        ("a.json", '{"data": [1], "lod": ["x"]}', "'lod' is named as offsets"),
        ("a.jsonl", '[1]\n\n["x"]', r"Line 3, at \[0\]"),
        ("a.jsonl", '{"v": [1]}\n{"w": [1]}', "Line 2, column 'v'"),
        ("a.xlsx", "", "empty"),
        ("a.xls", "PK", r"\.csv"),
        ("a.npz", "PK", "damaged"),
        ("a.wav", "RIFF", "'a.wav'"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_named_with_its_place(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(name, text)


def test_npz_files_from_kernels_and_numpy_are_read():
    x = K.LoDTensor([1.0, 2.0, 3.0], [[0, 2, 3]])
    for write in (
        lambda file: K.save(file, x),
        lambda file: np.savez(file, values=x.data, offsets=[0, 2, 3]),
        lambda file: np.savez(file, data=x.data, lengths=[2, 1]),
        lambda file: np.savez(file, padded=[[1, 2], [3, 0]], lengths=[2, 1]),
        lambda file: np.savez(file, *x),
    ):
        write(file := io.BytesIO())
        assert lodviz.read(file).tolist() == x.tolist()
    np.savez(file := io.BytesIO(), data=x.data)
    with pytest.raises(ValueError, match="where its sequences start"):
        lodviz.read(file)


def tone(hertz, seconds, rate):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


@pytest.mark.slow
def test_a_tone_lands_in_its_own_column_at_any_rate_depth_and_channel_count(tmp_path):
    wavfile.write(tmp_path / "take1.wav", 16_000, (tone(1000, 0.2, 16_000) * 2**15).astype(np.int16))
    wavfile.write(tmp_path / "take2.WAV", 44_100, np.c_[tone(2000, 0.1, 44_100), tone(2000, 0.1, 44_100)])
    wavfile.write(tmp_path / "take10.wav", 8_000, (tone(500, 0.3, 8_000) * 128 + 128.5).astype(np.uint8))
    (tmp_path / "._take1.wav").write_text("what macOS leaves on a memory stick")
    x = lodviz.read(tmp_path)
    assert x.lod.lengths.tolist() == [19, 9, 29] and x.shape[1] == 161 and x.dtype == np.float32
    assert [set(seq.argmax(axis=1) * 50) for seq in x] == [{1000}, {2000}, {500}]
    # A sine of amplitude 0.5 under a 320-point Hann window peaks at 0.5 * 320 / 4.
    np.testing.assert_allclose([seq[4].max() for seq in x], np.log(40**2), atol=0.03)
    assert lodviz.read([tmp_path / "take10.wav", tmp_path / "take1.wav"]).lod.lengths.tolist() == [29, 19]


def test_a_recorders_own_chunks_are_skipped_without_a_warning(read):
    wavfile.write(file := io.BytesIO(), 16_000, tone(1000, 0.1, 16_000))
    plain = file.getvalue()
    marked = b"RIFF" + (len(plain) + 4).to_bytes(4, "little") + b"WAVEPEAK\3\0\0\0abc\0" + plain[12:]
    assert read("a.wav", marked).tolist() == read("a.wav", plain).tolist()


def test_short_silent_empty_and_cut_recordings(tmp_path):
    for name, samples in {"a": 5, "b": 0, "c": 1600}.items():
        wavfile.write(tmp_path / f"{name}.wav", 16_000, np.zeros(samples, np.int16))
    x = lodviz.read(tmp_path)
    assert x.lod.lengths.tolist() == [1, 0, 9] and np.isfinite(x.data).all()
    (tmp_path / "c.wav").write_bytes((tmp_path / "c.wav").read_bytes()[:2000])
    with pytest.raises(ValueError, match=r"'c\.wav' is cut short"):
        lodviz.read(tmp_path)
    with pytest.raises(ValueError, match="Only WAV"):
        lodviz.read([tmp_path / "a.wav", io.BytesIO(b"a,b")])
