import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lodviz
from lodviz.inputs import limits

CLEAN = "id,a,b\nq,1.5,2\np,3,-4.25\nq,5,6\n"
EXPECTED = [[[1.5, 2], [5, 6]], [[3, -4.25]]]

pytestmark = pytest.mark.filterwarnings("error")


def read(content, by="id", **options):
    return lodviz.read(io.BytesIO(content.encode() if isinstance(content, str) else content), by, **options)


def parquet(table):
    pq.write_table(pa.table(table), file := io.BytesIO())
    return file.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,a,b\nq,"1,5",2\np,3,"-4,25"\nq,5,6',
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Readings, spring, 2024\nBy site,,\n\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "stray spaces": CLEAN.replace(",", " ,\u00a0 "),
    "letter case": CLEAN.replace("id", "ID"),
    "margins": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "other spellings": CLEAN.replace("-4.25", "\u22124.25").replace("1.5", "+15E-1"),
    "parquet": parquet({"id": ["q", "p", "q"], "a": [1.5, 3, 5], "b": ["2", "-4.25", "6"]}),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_as_people_save_it_gives_the_same_tensor(name):
    assert read(SAVED_AS[name]).tolist() == EXPECTED


def test_inner_ids_count_within_their_parent_in_order_of_first_appearance():
    x = read("doc,s,v\nB,2,1\nA,1,2\nB,1,3\nA,2,4\nB,2,5\n", by=["doc", "s"])
    assert x.lod.tolist() == [[0, 2, 4], [0, 2, 3, 4, 5]] and x.data.ravel().tolist() == [1, 5, 3, 2, 4]


def test_ids_are_text():
    assert read("id,v\n007,1\n7,2\nNA,3\n7.0,4\nnull,5\n007,6\n").lod.lengths.tolist() == [2, 1, 1, 1, 1]


def test_ids_and_names_that_look_the_same_are_the_same():
    x = read("ide\u0301e,v\nZoë B,1\nZoe\u0308 B,2\nZoë\u00a0B,3\n", by="idée")
    assert x.tolist() == [[[1], [2], [3]]]


def test_ids_that_differ_only_in_case_are_one_or_two_as_the_caller_says():
    text = "id,v\nAnn,1\nann,2\n"
    with pytest.raises(ValueError, match="'Ann' and 'ann' in 'id' may be one id"):
        read(text)
    assert (len(read(text, ignore_case=True)), len(read(text, ignore_case=False))) == (1, 2)


def test_columns_are_taken_in_the_order_named_and_no_ids_make_one_sequence():
    assert read(CLEAN, by=[], columns=["B", "a"]).tolist() == [[[2, 1.5], [-4.25, 3], [6, 5]]]


def test_text_is_left_out_and_named_and_dates_and_row_numbers_quietly():
    table = pd.DataFrame({"id": 1, "word": ["the", "3", "cats", "sat"], "day": "01.02.2024", "v": 2.5})
    with pytest.warns(UserWarning, match=r": 'word'\."):
        assert read(table.to_csv()).tolist() == [[[2.5]] * 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("3", "3O"), "Row 3, column 'a' holds '3O', which is not a number"),
        ("Title\n\n" + CLEAN.replace("3", ""), "Row 5, column 'a' is empty"),
        (CLEAN.replace(",6", ""), "Row 4, column 'b' is empty"),
        (CLEAN.replace("3", "NaN"), "Row 3, column 'a'"),
        ("id,a,b\n" + "p,1,n/a\n" * 9 + "p,1,2", "Row 2, column 'b'"),
        (CLEAN.replace("p", ""), "Row 3, column 'id' is empty"),
        (CLEAN.replace("1.5", "1,5"), "Row 2 has 4 cells"),
        (CLEAN.replace("3", "1e999"), "too large"),
        ('id,a\np,"1,234"\np,2', "ambiguous"),
        ("id;a\np;1.234\np;2", "ambiguous"),
        ("id;a\np;1.234\np;2,5", "(?s)Row 2.*decimal mark"),
        ("id,a,b\np,$5,1\np,$6,1", "not a plain number"),
        ('id,a,note\np,1,"oops\nq,2,fine\n', "Line 2.*quotation mark"),
        (CLEAN.replace("id", "key"), "no column 'id'.*'key', 'a', 'b'"),
        ("id,id,a\n1,2,3", "2 columns are named"),
        ("1,2\n3,4", "header"),
        (CLEAN + "Total,9.5,3.75\n", "Row 5 .* totals"),
        (CLEAN.replace("\n", "\n,Hz,dB\n", 1), "Row 2.*units"),
        (CLEAN + CLEAN, "Row 5.*second header"),
        (CLEAN + "Source: our lab\n", "Row 5.*If the row is a note"),
        (CLEAN.replace("3", "３"), "Row 3.*not the plain 0 to 9"),
        (CLEAN.replace("p", "p\0"), "Line 3 has a NUL"),
        ("id,a\n", "no rows"),
        ("", "empty"),
        (parquet({"id": [1, 1], "a": [1, None]}), "Row 2, column 'a' is empty"),
        (parquet({"id": [1, None], "a": [1, 2]}), "Row 2, column 'id' is empty"),
        (SAVED_AS["parquet"][:-9], "damaged"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_is_named_with_its_place(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_the_id_column_is_never_guessed():
    with pytest.raises(ValueError, match=r"'id', 'a', 'b'.*\n.*by='id'"):
        read(CLEAN, by=None)


def test_parquet_keeps_float32_and_reads_a_column_of_lists():
    table = pd.DataFrame({"id": pd.Categorical(["b", "a"]), "v": np.float32([1, 2]), "t": pd.Timestamp(0)})
    x = read(parquet(table))
    assert x.dtype == np.float32 and x.tolist() == [[[1]], [[2]]]
    assert read(parquet({"tokens": [[1, 2], [], [3]]}), by=None).tolist() == [[1, 2], [], [3]]


@pytest.mark.parametrize("name", ["clean", "parquet"])
def test_too_many_rows_are_refused(name, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 2)
    with pytest.raises(ValueError, match="Too many rows: 3"):
        read(SAVED_AS[name])


def test_too_many_lines_and_too_long_a_line_are_refused_before_they_are_parsed():
    with pytest.raises(ValueError, match="Too many lines: 5,000,000"):
        read(b"\r" * 5_000_000)
    with pytest.raises(ValueError, match="Too many characters in one line"):
        read(b"id," * 400_000)


def test_parquet_text_that_repeats_is_measured_before_it_is_unpacked():
    ids = pa.DictionaryArray.from_arrays(np.zeros(10_000, np.int32), ["x" * 100_000])
    with pytest.raises(ValueError, match="bytes once unpacked: 1,000,"):
        read(parquet({"id": ids, "v": np.zeros(10_000)}))
