import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import wavfile

import kernels as K
from lodviz.export import downloads
from lodviz.inputs import limits
from lodviz.inputs.sources import example
from lodviz.inputs.uploads import Upload
from lodviz.state import catalog

pytestmark = pytest.mark.slow
TABLE = b"id;word;a;b\nq;x;1,5;2\np;y;3;4\nq;z;5;6\n"
SEQUENCES = [[[1.5, 2], [5, 6]], [[3, 4]]]
X = K.LoDTensor.from_sequences(SEQUENCES)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def silence(samples):
    return written(lambda file: wavfile.write(file, 16_000, np.zeros(samples, np.int16)))


def upload(tab, *files):
    tab.app.file_uploader[0].set_value(
        [(name, content, "application/octet-stream") for name, content in files]
    )
    return tab.run()


@pytest.fixture
def tab(visit):
    return visit("Build").set("x", "file")


def tensor(tab):
    return tab.state.shown.scenario.tensor


def texts(tab):
    return "\n".join(text.value for text in tab.app.text)


def test_a_table_is_grouped_by_the_chosen_columns_and_its_text_columns_are_named(tab):
    upload(tab, ("t.csv", TABLE))
    assert len(tensor(tab)) == 1 and "the table is one sequence" in texts(tab)
    assert tensor(tab.set("upload.by", ["id"])).tolist() == SEQUENCES
    assert "do not hold numbers: 'word'" in texts(tab) and "'q', 'p'" in texts(tab)
    assert tensor(tab.set("upload.columns", ["b"])).tolist() == [[[2], [6]], [[4]]]
    assert tab.state.source.batch.col_labels == ["b"] and tab.problems() == []


COLUMNS = {"id": ["q", "p", "q"], "a": [1.5, 3, 5], "b": [2, 4, 6]}
FILES = {
    "t.tsv": (TABLE.replace(b";", b"\t"), True),
    "t.parquet": (written(lambda file: pq.write_table(pa.table(COLUMNS), file)), True),
    "columns.json": (str(COLUMNS).replace("'", '"').encode(), True),
    "lists.json": (str(SEQUENCES).encode(), False),
    "t.jsonl": (b"[[1.5, 2], [5, 6]]\n[[3, 4]]\n", False),
    "tensor.npz": (downloads.as_tensor_file(X), False),
    "results.csv": (downloads.as_csv({"out": X}), False),
}


def test_every_format_gives_the_same_tensor_and_replaces_the_upload_before(tab):
    for name, (content, is_table) in FILES.items():
        upload(tab, (name, content))
        assert bool(tab.app.multiselect) == is_table, name
        if is_table:
            tab.set("upload.by", ["id"])
        assert tensor(tab).tolist() == SEQUENCES and name in tab.state.source.entries["name"]


def test_one_of_several_results_is_chosen(tab):
    upload(tab, ("results.npz", downloads.as_npz({"out": X, "grad_x": X * 2})))
    assert tensor(tab).tolist() == SEQUENCES
    assert tensor(tab.set("upload.tensor", "grad_x")).tolist() == (X * 2).tolist()


def test_recordings_are_one_sequence_each_in_the_order_of_their_names(tab):
    upload(tab, ("take10.wav", silence(800)), ("take2.wav", silence(1600)))
    assert tensor(tab).lod.lengths.tolist() == [9, 4] and "'take2.wav', 'take10.wav'" in texts(tab)


def test_a_second_recording_joins_the_first_and_either_can_be_removed(tab):
    upload(upload(tab, ("b.wav", silence(800))), ("a.wav", silence(1600)))
    assert tensor(tab).lod.lengths.tolist() == [9, 4] and tab.state.source.batch.seq_labels == [
        "a.wav",
        "b.wav",
    ]
    next(box for box in tab.app.selectbox if box.label == "Remove a file").set_value(0)
    assert tensor(tab.run()).lod.lengths.tolist() == [4]


def test_a_table_with_a_column_of_lists_still_offers_its_ids_and_values(tab):
    table = pa.table(COLUMNS | {"words": [[1], [2, 3], []]})
    upload(tab, ("t.parquet", written(lambda file: pq.write_table(table, file))))
    assert tensor(tab).tolist() == [[[1]], [[2], [3]], []]
    assert tensor(tab.set("upload.columns", ["b"])).tolist() == [[[2], [4], [6]]]
    assert tensor(tab.set("upload.columns", []).set("upload.by", ["id"])).tolist() == SEQUENCES
    assert "“Value columns”" in texts(tab) and tab.state.source.batch.seq_labels == ["q", "p"]


def test_an_ambiguous_number_is_asked_about_for_each_file(tab):
    [message] = upload(tab, ("t.csv", b'id,a\np,"1,234"')).problems(beside="upload")
    assert "“Decimal mark”" in message
    assert tensor(tab.set("upload.decimal", ".")).tolist() == [[[1234]]]
    assert tensor(tab.set("upload.decimal", ",")).tolist() == [[[1.234]]]
    assert upload(tab, ("u.csv", b'id,a\np,"5,678"')).problems(beside="upload")


def test_a_refusal_stands_beside_the_field_and_loses_neither_the_file_nor_the_choices_nor_the_tensor(tab):
    upload(tab, ("t.csv", TABLE.replace(b";3;", b";<b>3;")))
    [message] = tab.set("upload.by", ["id"]).problems(beside="upload")
    assert "Row 3, column 'a' holds '<b>3'" in message and tab.state.source == example()
    assert tensor(tab.set("upload.columns", ["b"])).tolist() == [[[2], [6]], [[4]]]
    assert tensor(upload(tab.set("upload.columns", []), ("t.csv", TABLE))).tolist() == SEQUENCES
    assert "Save or export it" in upload(tab, ("t.xls", b"PK")).problems(beside="upload")[0]
    assert tensor(tab).tolist() == SEQUENCES


def test_the_uploaded_tensor_is_on_every_page_and_its_choices_and_edits_are_there_on_return(tab):
    upload(tab, ("t.csv", TABLE)).set("upload.by", ["id"])
    for name in catalog.PAGES:
        if catalog.load(name).uses_tensor:
            assert tensor(tab.open(name)).tolist() == SEQUENCES and tab.problems() == [], name
    tab.state.source = tab.state.source.edited([(0, 0, 42.0)])
    assert tab.open("Build").widget("upload.by").value == ["id"]
    assert tensor(tab).data[0, 0] == 42
    assert tensor(tab.set("x", "lists").set("x", "file")).tolist() == SEQUENCES


@pytest.mark.parametrize(
    ("data", "shape", "dtype"),
    [
        (np.arange(3, dtype=np.int8), (3, 1), np.float64),
        (np.ones((3, 2, 2), np.float16), (3, 4), np.float32),
        (np.ones((3, 2), ">f4"), (3, 2), np.float32),
    ],
)
def test_any_rows_of_numbers_become_a_matrix_of_floats(data, shape, dtype):
    content = written(lambda file: np.savez(file, data=data, lengths=[2, 1]))
    x = Upload([("a.npz", content)]).read().source.batch.tensor
    assert (x.shape, x.dtype) == (shape, dtype)


def test_the_upload_limit_counts_all_files_together(monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_MEGABYTES", 1)
    files = [(f"{i}.wav", bytes(600_000)) for i in range(2)]
    assert "Too many megabytes in one upload: 2" in Upload(files).read().refusal
