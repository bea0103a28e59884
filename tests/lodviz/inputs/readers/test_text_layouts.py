"""Text as NumPy, R, pandas, Excel, Kaldi and sktime write it."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.array([[4, 1.5, 2], [4, 5, 6], [9, 3, -4.25]])
EXPECTED = [[[1.5, 2], [5, 6]], [[3, -4.25]]]
BODY = "4 1.5 2\n4 5 6\n9 3 -4.25\n"
TS = "# made up\n@problemName T\n@classLabel true a b\n@data\n1.5,5:2,6:a\n3:-4.25:b\n"
ARK = "u1  [\n  1.5 2 \n  5 6 ]\nu2  [\n  3 -4.25 ]\n"


def savetxt(**options):
    return lambda path: np.savetxt(path, ROWS, **options)


def workbook(**sheets):
    def write(path):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(path)

    return write


SHEET = [["Readings"], [], [None, "id", "a", "b"], *([None, *row] for row in ROWS.tolist())]
LAYOUTS = {
    "savetxt": ("a.txt", savetxt(header="id a b"), "id"),
    "savetxt, by position": ("a.txt", savetxt(header="id a b"), 0),
    "savetxt with notes": (
        "a.csv",
        savetxt(header='Run 5, "north\nid,a,b\nin volts', footer="end", delimiter=","),
        "id",
    ),
    "savetxt with another separator above": ("a.txt", savetxt(header="id, a, b"), "id"),
    "a mark against the first name": ("a.txt", "#id a b\n" + BODY, "id"),
    "a mark taken for part of the name": ("a.csv", "#id,a,b\n" + BODY.replace(" ", ","), "#id"),
    "MATLAB's comments": ("a.dat", "% id a b\n" + BODY, "id"),
    "comments above a plain header": ("a.txt", "#made by hand\n# x y z\nid a b\n" + BODY, 0),
    "a row commented out": ("a.txt", "id a b\n# 4 0 0\n" + BODY, "id"),
    "ids that start with #": ("a.csv", "id,a,b\n#4,1.5,2\n#4,5,6\n#9,3,-4.25", "id"),
    "no header": ("a.txt", BODY, 0),
    "no header, text ids": ("a.csv", "ann,1.5,2\nann,5,6\nbob,3,-4.25", 0),
    "no header, ids last": ("a.csv", "1.5,2,ann\n5,6,ann\n3,-4.25,bob", -1),
    "no header, decimal commas": ("a.csv", BODY.replace(" ", ";").replace(".", ","), np.int64(0)),
    "pandas' numbered columns": ("a.csv", "id,0,1\nann,1.5,2\nann,5,6\nbob,3,-4.25", "id"),
    "years for names": ("a.csv", "id,2019,2020\nann,1.5,2\nann,5,6\nbob,3,-4.25", "id"),
    "R's write.table": ("a.txt", '"id" "a" "b"\n"1" 4 1.5 2\n"2" 4 5 6\n"3" 9 3 -4.25', "id"),
    "R's write.table, by position": ("a.tsv", "id\ta\tb\nx\tq\t1.5\t2\ny\tq\t5\t6\nz\tp\t3\t-4.25", 0),
    "blocks": ("ae.train", "1.5 2 \n5 6 \n\n3 -4.25 \n\n", None),
    "gnuplot's blocks": ("a.dat", "# a b\r\n1.5\t2\r\n5\t6\r\n\r\n\r\n# next\r\n3\t-4.25\r\n", None),
    "Kaldi": ("a.ark", ARK, None),
    "Kaldi in a .txt": ("a.txt", ARK.replace(" ]", "\n]"), None),
    "sktime": ("a.ts", TS, None),
    "sktime, no labels": ("a.ts", "@classLabel false\n@data\n1.5,5:2,6\n3:-4.25", None),
    "sktime, padded": ("a.ts", TS.replace("3:-4.25", "3,?:-4.25,NaN"), None),
    "sktime, time stamps": (
        "a.ts",
        "@timeStamps true\n@data\n(9:00,1.5),(9:01,5):(9:00,2),(9:01,6)\n(0,3):(0,-4.25)",
        None,
    ),
    "Excel's CSV": ("a.csv", "Größe;a;b\nMüller;1,5;2\nMüller;5;6\nMöller;3;-4,25".encode("cp1252"), "Größe"),
    "Excel's Unicode Text": ("a.txt", ("名\ta\tb\r\n" + BODY.replace(" ", "\t")).encode("utf-16"), "名"),
    "a workbook": ("a.xlsx", workbook(data=SHEET), "id"),
    "a workbook with no name": ("a", workbook(data=ROWS.tolist()), 0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_tensor(read, layout):
    name, content, by = LAYOUTS[layout]
    assert read(name, content, by=by).tolist() == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "by"),
    [
        ("a.txt", "u1 0 1 2\nu2 5 9\nu3", None),
        ("a.txt", "u1 0 1 2\nu2 5 9\ncy", None),
        ("a.txt", "7 0 1 2\n8 5 9\n9", 0),
        ("a.csv", "u1,0,1,2\nu2,5,9,\nu3,,,", 0),
        ("a.ark", "u1 [ 0 1 2 ]\nu2 [ 5 9 ]\nu3 [ ]", None),
        ("a.tsv", "u1\t0 1 2\nu2\t5 9\nu3\t", None),
    ],
)
def test_a_line_can_be_an_id_and_a_sequence(read, name, text, by):
    assert read(name, text, by=by).tolist() == [[[0], [1], [2]], [[5], [9]], []]


def test_a_first_row_of_small_numbers_is_data(read):
    assert read("a.txt", "0 1 2\n3\n4").lod.lengths.tolist() == [3, 1, 1]
    assert read("a.txt", "0 1\n2 3\n\n4 5").lod.lengths.tolist() == [2, 1]
    assert read("a.txt", "u1\nu2 5 9\nu3 1").lod.lengths.tolist() == [0, 2, 1]
    assert read("a.txt", "1\n2\n\n3").tolist() == [[[1], [2]], [[3]]]
    assert read("a.csv", "s1,1,2\ns2,3,5", by=0, columns=[2]).tolist() == [[[2]], [[5]]]


@pytest.mark.parametrize(
    ("text", "by", "answer", "lengths"),
    [
        ("ann,10,0.5\nbob,20,0.25", "ann", {"header": True}, [1]),
        (pd.DataFrame(ROWS).to_csv(index=False), 0, {"header": True}, [2, 1]),
        ("4 one 2\n4 5 6\n9 3 -4.25", 0, {"header": True}, [1, 1]),
        ("Ort,2019,2020\nann,1,7\nbob,2,4", 0, {"header": True}, [1, 1]),
        ("Ort,1,2,3\nann,1,7,2\nbob,2,4,1", 0, {"header": False}, [1, 1, 1]),
        ("1,2\n3,4\n5\n6,7", None, {"wide": True}, [2, 2, 1, 2]),
        ("1 2 3\n\n4\n5 6", None, {"wide": True}, [3, 1, 2]),
        ("id,a\np,2\np,3\n\np,4\nq,1", None, {"by": "id"}, [3, 1]),
    ],
)
def test_a_layout_that_could_be_another_is_refused_with_the_call_that_settles_it(
    read, text, by, answer, lengths
):
    [(argument, value)] = answer.items()
    with pytest.raises(ValueError, match=f"{argument}={value!r}"):
        read("a.csv", text, by=by)
    assert read("a.csv", text, **{"by": by, **answer}).lod.lengths.tolist() == lengths


@pytest.mark.parametrize(
    ("name", "content", "by", "message"),
    [
        ("a.csv", "s1,10,0.5\ns1,20,0.25\ns2,30,0.75", "s1", "no header.*by=0"),
        ("a.csv", "s1,10,0.5\ns2,20,0.25", "s1", "no header"),
        ("a.txt", BODY.replace("1.5", "1.S"), 0, "Row 1, column 'column 1' holds '1.S'"),
        ("a.txt", BODY.replace("1.5", "#REF!"), 0, "Row 1, column 'column 1'"),
        ("a.txt", BODY, "4", "no header"),
        ("a.txt", BODY, 3, "numbered from 0 to 2"),
        ("a.txt", BODY.replace("\n", "\n\n"), None, "by=0"),
        ("a.csv", "q,1\nq,5,6\np,3,4", 0, "Row 1, column 'column 2' is empty"),
        ("a.csv", "id,a\nq,1,5\np,2,5", "id", "Row 2 has 3 cells"),
        ("a.txt", "u1 4 4 7\nu2 5 9", "u1", "no header"),
        ("a.ark", ARK[:-3], None, "line 4 is never closed"),
        ("a.ark", ARK.replace("5 6", "5"), None, "Line 3 has 1 numbers a step"),
        ("a.ark", b"u1 \0BFM \4", None, "binary"),
        ("a.ts", TS.replace("1.5", "?"), None, r"Line 5 holds '\?'"),
        ("a.ts", TS.replace(",6", ""), None, r"Line 5 has dimensions of the lengths \[1, 2\]"),
        ("a.xlsx", workbook(data=[*SHEET, [None, 9, "#DIV/0!", 1]]), "id", "Row 7, column 'a'"),
        ("a.xlsx", "PK", "id", "damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_with_its_cause(read, name, content, by, message):
    with pytest.raises(ValueError, match=message):
        read(name, content, by=by)


def test_the_user_says_which_mark_is_the_decimal_one(read):
    text = 'id,a\np,"1,234"\np,2'
    with pytest.raises(ValueError, match=r"ambiguous.*\n.*decimal='.'"):
        read("a.csv", text, by="id")
    assert read("a.csv", text, by="id", decimal=".").tolist() == [[[1234], [2]]]
    assert read("a.csv", text, by="id", decimal=",").tolist() == [[[1.234], [2]]]
    assert read("a.csv", "id;a\np;1.234.567,5\np;1 000", by="id", decimal=",").tolist() == [
        [[1234567.5], [1000]]
    ]
    assert read("a.txt", "1,5 2,5\n3,5 4,5", by=[], decimal=",").tolist() == [[[1.5, 2.5], [3.5, 4.5]]]
    with pytest.raises(ValueError, match="'1,5', but the decimal mark here is"):
        read("a.csv", "id;a\np;1,5", by="id", decimal=".")
    with pytest.raises(ValueError, match="`decimal` must be"):
        read("a.csv", text, decimal="comma")


def test_a_workbooks_sheet_is_chosen_if_only_one_holds_data(read):
    book = workbook(notes=[["By hand"]], data=SHEET)
    assert read("a.xlsx", book, by="id").tolist() == read("a.xlsx", book, by=0).tolist() == EXPECTED
    book = workbook(old=SHEET[:-1], data=SHEET)
    with pytest.raises(ValueError, match="sheet='data'"):
        read("a.xlsx", book, by="id")
    assert read("a.xlsx", book, by="id", sheet="Data").tolist() == EXPECTED


def test_a_long_cell_is_read_and_the_csv_modules_limit_is_left_alone(read):
    before = csv.field_size_limit()
    assert read("a.csv", f'id,note,v\np,"{"x " * 70_000}",1', by="id", columns="v").tolist() == [[[1]]]
    assert read("a.csv", f'id,v\np,"{[12345] * 20_000}"').shape == (20_000, 1)
    assert csv.field_size_limit() == before
