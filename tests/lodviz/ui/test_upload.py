import io
import re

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


def give(tab, column, role):
    return tab.set(f"upload.role{column}", role)


def roles(tab):
    return [box.value for box in tab.app.selectbox if box.label.startswith("Role of")]


def marked(tab):
    found = (
        re.search(r"lodviz-column marked.*?<div>(.*?)<", each.proto.body) for each in tab.app.get("html")
    )
    return [match[1] for match in found if match]


def test_the_tensor_follows_the_role_above_each_column(tab):
    [message] = upload(tab, ("t.csv", TABLE)).problems(beside="upload")
    assert "tells the sequences apart" in message and roles(tab) == ["", "", "columns", "columns"]
    assert tensor(give(tab, 0, "by")).tolist() == SEQUENCES and tab.state.source.batch.seq_labels == [
        "q",
        "p",
    ]
    assert tensor(give(tab, 2, "")).tolist() == [[[2], [6]], [[4]]]
    assert tab.state.source.batch.col_labels == ["b"] and tab.problems() == []
    assert "lodviz.read('t.csv', by='id', columns='b')" in [code.value for code in tab.app.code]


def test_a_refusal_marks_its_column_and_a_button_settles_it(tab):
    give(upload(tab, ("t.csv", b"id,step,v\np,1,7\np,0,9\nq,0,4")), 0, "by")
    assert marked(tab) == ["step"]
    assert tensor(tab.click("upload.answer0")).tolist() == [[[9], [7]], [[4]]]
    assert roles(tab) == ["by", "order", "columns"] and marked(tab) == []


def test_a_switch_says_whether_the_first_row_is_the_header(tab):
    upload(tab, ("t.csv", "Ort;Gerät;100;400\nHof;G1;31,5;32,5\nSaal;G1;40,5;41,5".encode()))
    assert tensor(give(give(tab, 0, "by"), 1, "by")).data.tolist() == [[31.5, 32.5], [40.5, 41.5]]
    assert tensor(tab.set("upload.header", False)).data[0].tolist() == [100, 400]


def edit(tab, *changes):
    tab.state.source = tab.kept["entries"]["latest.file"] = tab.state.source.edited(changes)
    return tab.run()


def test_edits_follow_their_cells_through_other_roles_and_every_step_is_in_the_history(tab):
    give(upload(tab, ("t.csv", TABLE)), 2, "")
    first = give(tab, 0, "by").query
    edited = edit(tab, (0, 0, 20.0), (2, 0, 40.0)).query
    assert tensor(give(tab, 2, "columns")).tolist() == [[[20, 1.5], [6, 5]], [[40, 3]]]
    assert tensor(give(give(tab, 1, "by"), 0, "")).data[:, 0].tolist() == [20, 40, 6]
    assert "2 of your edits have no place" in give(tab, 3, "").problems()[0]
    assert tensor(tab.open("Build", edited)).tolist() == [[[20], [6]], [[40]]]
    assert tensor(tab.open("Build", first)).tolist() == [[[2], [6]], [[4]]]
    assert roles(tab) == ["by", "", "", "columns"] and len(tab.stored("uploads")) == 1


def test_a_link_to_an_upload_opens_once_its_reader_has_uploaded_that_file(tab, visit):
    query = edit(give(upload(tab, ("t.csv", TABLE)), 0, "by"), (0, 0, 20.0)).query
    reader = visit("Pipeline", query)
    assert "Upload that file" in reader.problems()[0] and reader.state.source == example()
    upload(reader.open("Build").set("x", "file"), ("copy.csv", TABLE))
    assert reader.state.page == "Pipeline" and tensor(reader).tolist() == tensor(tab).tolist()
    assert "does not fit its file" in reader.open("Build", query | {"read": '{"by":["x"]}'}).problems()[0]
    assert "could not be read" in reader.open("Build", query | {"read": "[1]"}).problems()[0]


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
        if is_table:
            give(tab, 0, "by")
        assert tensor(tab).tolist() == SEQUENCES and name in tab.state.source.entries["name"]


def test_one_of_several_results_is_chosen(tab):
    upload(tab, ("results.npz", downloads.as_npz({"out": X, "grad_x": X * 2})))
    assert tensor(tab.click("upload.answer0")).tolist() == SEQUENCES
    assert tensor(give(tab, 1, "columns")).tolist() == (X * 2).tolist()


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
    assert "both lists and single numbers" in give(tab, 0, "by").problems(beside="upload")[0]
    assert tensor(tab.click("upload.answer1")).tolist() == SEQUENCES
    assert tab.state.source.batch.seq_labels == ["q", "p"]


def test_an_ambiguous_number_is_asked_about_for_each_file(tab):
    [message] = give(upload(tab, ("t.csv", b'id,a\np,"1,234"')), 0, "by").problems(beside="upload")
    assert "ambiguous" in message and tensor(tab.click("upload.answer0")).tolist() == [[[1234]]]
    assert upload(tab, ("u.csv", b'id,a\np,"5,678"')).problems(beside="upload")
    assert tensor(tab.click("upload.answer1")).tolist() == [[[5.678]]]


def test_a_refusal_stands_beside_the_field_and_loses_neither_the_file_nor_the_choices_nor_the_tensor(tab):
    upload(tab, ("t.csv", TABLE.replace(b";3;", b";<b>3;")))
    [message] = give(tab, 0, "by").problems(beside="upload")
    assert "Row 3, column 'a' holds '<b>3'" in message and tab.state.source == example()
    assert marked(tab) == ["a"] and tensor(upload(tab, ("t.csv", TABLE))).tolist() == SEQUENCES
    assert "Save or export it" in upload(tab, ("t.xls", b"PK")).problems(beside="upload")[0]
    assert tensor(tab).tolist() == SEQUENCES


def test_the_uploaded_tensor_is_on_every_page_and_its_choices_and_edits_are_there_on_return(tab):
    give(upload(tab, ("t.csv", TABLE)), 0, "by")
    for name in catalog.PAGES:
        if catalog.load(name).uses_tensor:
            assert tensor(tab.open(name)).tolist() == SEQUENCES and tab.problems() == [], name
    tab.state.source = tab.state.source.edited([(0, 0, 42.0)])
    assert roles(tab.open("Build"))[0] == "by"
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
    x = Upload([("a.npz", content)]).source({}).batch.tensor
    assert (x.shape, x.dtype) == (shape, dtype)


def test_the_upload_limit_counts_all_files_together(monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_MEGABYTES", 1)
    files = [(f"{i}.wav", bytes(600_000)) for i in range(2)]
    assert "Too many megabytes in one upload: 2" in Upload(files).read({}).refusal
