"""Each role means the same in every format, and a role that is not sure is refused with the call to use."""

import json
import re
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pytest

import lodviz
from lodviz.inputs.readers.names import USUAL_NAMES
from tests import ROOT
from tests.lodviz.inputs.readers.test_lists_and_masks import WRITERS, lists, npz, parquet

pytestmark = pytest.mark.filterwarnings("error")

SEQUENCES = [[8.5, 3.25, 6.5], [1.75], [9.5, 2.25]]
TOKENS = [[41, 17, 93], [58], [26, 70]]
FLAT = [41, 17, 93, 58, 26, 70]
PADDED = [[41, 17, 93], [58, 0, 0], [26, 70, 0]]
REAL = [[1, 1, 1], [1, 0, 0], [1, 1, 0]]
STEPS = {"id": list("pppqrr"), "v": [8.5, 3.25, 6.5, 1.75, 9.5, 2.25]}
TABLES = [name for name in WRITERS if name not in ("a.feather", "records.json")]
RECORDS = ["a.jsonl", "a.csv", "a.parquet"]


def shuffled(columns):
    return {name: [column[i] for i in (2, 0, 1, 3, 5, 4)] for name, column in columns.items()}


def answers(error):
    """The tensors that come of running the calls that a refusal prints."""
    return [eval(call, {"lodviz": lodviz}) for call in re.findall(r"lodviz\.read\(.*", str(error.value))]


@pytest.mark.parametrize("name", TABLES)
def test_steps_out_of_order_are_refused_in_every_format_and_the_printed_calls_work(read, name):
    table = STEPS | {"step": [0, 1, 2, 0, 0, 1]}
    assert lists(read(name, WRITERS[name](table), by="id")) == SEQUENCES
    with pytest.raises(ValueError, match="'step' may give the order") as error:
        read(name, WRITERS[name](shuffled(table)), by="id", columns="v")
    assert [lists(x) for x in answers(error)] == [SEQUENCES, [[6.5, 8.5, 3.25], [1.75], [2.25, 9.5]]]


@pytest.mark.parametrize(
    "times",
    [
        [1, 2, 3, 1, 1, 2],
        [0.0, 0.5, 1.0, 0.0, 0.0, 0.5],
        [0, 7, 30, 0, 0, 7],
        [2018, 2019, 2020, 2020, 2019, 2020],
        [20260130, 20260131, 20260201, 20260305, 20251231, 20260104],
        [1767000000, 1767000013, 1767000500, 1767100000, 1767200000, 1767200009],
        ["2026-01-09", "2026-01-10", "2026-02-01", "2026-01-01", "2025-12-31", "2026-01-01"],
        ["30.01.2026", "31.01.2026", "01.02.2026", "01.01.2026", "31.12.2025", "01.01.2026"],
        ["1/30/26", "1/31/26", "2/1/26", "1/1/26", "12/31/99", "1/1/00"],
        ["2026年1月9日", "2026年1月10日", "2026年2月1日", "2026年1月1日", "2025年12月31日", "2026年1月1日"],
        ["9 Jan 2026", "10 Jan 2026", "1 Feb 2026", "1 Jan 2026", "31 Dec 2025", "1 Jan 2026"],
        [202512, 202601, 202602, 202603, 202511, 202601],
        [20260309101500, 20260309101600, 20260310090000, 20260309101500, 20260309101500, 20260311000000],
        [2015, 2019, 2020, 2020, 2011, 2021],
        [10, 11, 12, 20, 30, 31],
        [0, 1.3, 2.9, 0, 0, 1.1],
        ["2025Q4", "2026Q1", "2026Q2", "2026Q1", "2025Q1", "2026Q1"],
        ["2026. 3. 9.", "2026. 3. 10.", "2026. 4. 1.", "2026. 3. 9.", "2026. 3. 9.", "2026. 3. 19."],
        ["9:59", "10:00", "10:01", "8:00", "9:00", "11:00"],
    ],
    ids=lambda times: str(times[1]),
)
def test_time_is_known_by_its_data_whatever_it_is_called(read, times):
    text = WRITERS["a.csv"](shuffled(STEPS | {"Zeitpunkt": times}))
    for columns in None, "v":
        with pytest.raises(ValueError, match="order='Zeitpunkt'"):
            read("a.csv", text, by="id", columns=columns)
    assert lists(read("a.csv", text, by="id", order="Zeitpunkt")) == SEQUENCES


def test_a_time_in_order_is_no_value_unless_the_caller_says_so(read):
    text = WRITERS["a.csv"](STEPS | {"кадр": [0, 1, 2, 0, 0, 1]})
    with pytest.raises(ValueError, match="'кадр' may be the time") as error:
        read("a.csv", text, by="id")
    assert [x.shape[1] for x in answers(error)] == [1, 2]


def test_a_clock_and_row_numbers_are_not_taken_for_values_but_a_count_of_steps_is(read):
    clock = np.random.default_rng(0).uniform(1, 9, (2, 12)).cumsum(axis=1).ravel()
    with pytest.raises(ValueError, match="'Uhr' may be the time"):
        read("a.csv", WRITERS["a.csv"]({"id": np.repeat([1, 2], 12), "Uhr": clock, "v": -clock}), by="id")
    with pytest.raises(ValueError, match="'Nr' numbers the rows"):
        read("a.csv", WRITERS["a.csv"]({"Nr": range(1, 7)} | STEPS), by="id")
    assert read("a.csv", WRITERS["a.csv"](STEPS | {"steps": [5, 80, 900, 7, 3, 4]}), by="id").shape == (6, 2)


def test_dates_that_cannot_be_compared_are_asked_about(read):
    with pytest.raises(ValueError, match="row 2 has no date") as error:
        read("a.csv", "id,fecha,v\np,1 abr 2026,5\np,9 ene 2026,7", by="id")
    assert [lists(x) for x in answers(error)] == [[[5, 7]]]


def test_several_columns_give_one_order_and_a_date_that_reads_two_ways_gives_none(read):
    table = STEPS | {"year": [2025, 2026, 2026, 2026, 2025, 2026], "month": [12, 1, 2, 5, 11, 3]}
    assert (
        lists(read("a.csv", WRITERS["a.csv"](shuffled(table)), by="id", order=["year", "month"])) == SEQUENCES
    )
    with pytest.raises(ValueError, match="if the day or the month is first"):
        read("a.csv", "id,d,v\np,01/02/2026,1\np,02/01/2026,2", by="id", order="d")
    with pytest.raises(ValueError, match="Row 3, column 'd' gives no order"):
        read("a.csv", "id,d,v\np,1,1\np,,2", by="id", order="d")


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_the_fields_of_a_list_of_records_are_columns_with_roles(read, name):
    events = [[{"v": v, "on": f"2026-01-0{9 - i}"} for i, v in enumerate(each[::-1])] for each in SEQUENCES]
    with pytest.raises(ValueError, match=r"order='events\.on'"):
        read(name, WRITERS[name]({"events": events}))
    assert lists(read(name, WRITERS[name]({"events": events}), order="on")) == SEQUENCES


@pytest.mark.parametrize(
    ("label", "classes"), [("Klasse", [2, 2, 2, 5, 2, 2]), ("label", [0, 1, 1, 0, 1, 0])]
)
def test_a_label_is_not_taken_for_a_value(read, label, classes):
    with pytest.raises(ValueError, match=label) as error:
        read("a.csv", WRITERS["a.csv"](STEPS | {label: classes}), by="id")
    assert lists(answers(error)[0]) == SEQUENCES


@pytest.mark.parametrize("seed", range(6))
def test_clean_tables_need_only_their_ids(read, seed):
    random = np.random.default_rng(seed)
    ids = np.repeat(np.arange(5), random.integers(1, 7, 5))
    steps = np.arange(len(ids))
    columns = {"a": random.normal(size=len(ids)).round(2), "b": random.integers(0, 99, len(ids))}
    columns |= {"rising": steps + 1, "tens": 10 * steps, "falling": -steps, "same": 0 * steps}
    x = read("a.csv", WRITERS["a.csv"]({"id": ids, **columns}), by="id")
    assert x.data.tolist() == np.column_stack(list(columns.values())).tolist()


@pytest.mark.parametrize("name", TABLES)
def test_a_mask_takes_padded_rows_off_a_table_of_steps(read, name):
    table = {"id": list("pppqqqrrr"), "token": np.ravel(PADDED).tolist()}
    real = np.ravel(REAL)
    assert lists(read(name, WRITERS[name](table | {"attention_mask": real.tolist()}), by="id")) == TOKENS
    content = WRITERS[name](table | {"填充": (real == 0).tolist()})
    with pytest.raises(ValueError, match="'填充' may mark padding"):
        read(name, content, by="id", columns="token")
    assert lists(read(name, content, by="id", mask="~填充")) == TOKENS
    assert lists(read(name, content, by="id", columns="token", mask=[])) == PADDED


def test_a_padded_row_may_have_empty_cells(read):
    assert lists(read("a.csv", "id,v,mask\np,4,1\np,5,1\nq,6,1\nq,,0", by="id")) == [[4, 5], [6]]


@pytest.mark.parametrize("name", ["a.jsonl", "columns.json", "a.parquet", "a.npz"])
def test_only_a_padding_mask_takes_steps_off(read, name):
    batch = {"input_ids": [[101, 17, 102], [101, 58, 102]], "special_tokens_mask": [[1, 0, 1]] * 2}
    assert lists(read(name, WRITERS[name](batch), columns="input_ids")) == batch["input_ids"]
    batch = {"x": [[41, 0, 0], [0, 0, 0], [26, 70, 0]], "key_padding_mask": [[0, 1, 1], [1, 1, 1], [0, 0, 1]]}
    assert lists(read(name, WRITERS[name](batch))) == [[41], [], [26, 70]]
    for mask in "padding_mask", "gueltig":
        with pytest.raises(ValueError, match=f"mask='{mask}'"):
            read(name, WRITERS[name]({"x": PADDED, mask: REAL}), columns="x")
        assert lists(read(name, WRITERS[name]({"x": PADDED, mask: REAL}), mask=mask)) == TOKENS


STATEMENTS = {
    "seq_lengths": [3, 1, 2],
    "seq_lens": [3, 1, 2],
    "cu_seq_lens_q": [0, 3, 4, 6],
    "ptr": [0, 3, 4, 6],
    "position_ids": [0, 1, 2, 0, 0, 1],
    "batch": [0, 0, 0, 1, 2, 2],
    "attention_mask": [1, 1, 1, 2, 3, 3],
}


@pytest.mark.parametrize("key", STATEMENTS)
def test_a_statement_of_boundaries_cuts_a_pack_in_every_format(read, key):
    pack = {"input_ids": FLAT, key: STATEMENTS[key]}
    assert lists(read("a.json", json.dumps(pack))) == lists(read("a.npz", npz(pack))) == TOKENS
    assert lists(read("a.json", json.dumps(pack | {"labels": [0, 1, 2]}), columns="input_ids")) == TOKENS
    rows = np.c_[FLAT, FLAT]
    assert read("a.npz", npz(pack | {"input_ids": rows})).lod.lengths.tolist() == [3, 1, 2]
    for name in RECORDS:
        assert lists(read(name, WRITERS[name]({k: [v, v] for k, v in pack.items()}))) == TOKENS * 2


@pytest.mark.parametrize(
    "statement", [[3, 1, 2], [0, 3, 4, 6], [0, 3, 4], [3, 4, 6], [0, 1, 2, 0, 0, 1], [1, 1, 1, 2, 3, 3]]
)
def test_boundaries_with_another_name_are_asked_about(read, statement):
    pack = {"werte": FLAT, "grenzen": statement}
    for name, content in ("a.jsonl", json.dumps(pack)), ("a.npz", npz(pack)):
        with pytest.raises(ValueError, match="boundaries='grenzen'"):
            read(name, content, columns="werte")
        assert lists(read(name, content, boundaries="grenzen")) == TOKENS


@pytest.mark.parametrize(
    "pack",
    [
        {"position_ids": [0, 1, 2, 0, 0, 0]},
        {"position_ids": [1, 1, 0, 1, 2, 3]},
        {"lengths": [3, 1]},
        {"lengths": [3, 3], "offsets": [0, 2, 6]},
    ],
    ids=str,
)
def test_boundaries_that_may_hide_padding_or_do_not_fit_are_refused(read, pack):
    with pytest.raises(ValueError, match=next(iter(pack))):
        read("a.jsonl", json.dumps({"ids": FLAT} | pack), columns="ids")


def test_a_mask_that_numbers_a_packs_documents_gives_their_lengths(read):
    text = json.dumps({"input_ids": [*FLAT[:5], 0], "attention_mask": [1, 1, 2, 2, 2, 0]})
    assert read("a.json", text).lod.tolist() == [[0, 2, 5]]


@pytest.mark.parametrize("name", [*RECORDS, "columns.json", "a.npz"])
def test_each_records_own_length_takes_its_padding_off_on_either_side(read, name):
    for padded in PADDED, [[41, 17, 93], [0, 0, 58], [0, 26, 70]]:
        assert lists(read(name, WRITERS[name]({"items": padded, "length": [3, 1, 2]}))) == TOKENS
    with pytest.raises(ValueError, match="boundaries='длина'"):
        read(name, WRITERS[name]({"items": PADDED, "длина": [3, 1, 2]}), columns="items")


def test_a_length_takes_padding_off_a_table_too_but_a_length_that_was_measured_is_a_value(read):
    rows = {"id": list("pppqqqrrr"), "token": np.ravel(PADDED), "length": np.repeat([3, 1, 2], 3)}
    assert lists(read("a.csv", WRITERS["a.csv"](rows), by="id")) == TOKENS
    wide = "id,n,a,b,c\np,3,41,17,93\nq,1,58,0,0\nr,2,26,70,0"
    assert lists(read("a.csv", wide, by="id", wide=True, boundaries="n")) == TOKENS
    assert read("a.csv", WRITERS["a.csv"](STEPS | {"length": [1, 3, 1, 1, 5, 1]}), by="id").shape == (6, 2)


def test_arrays_that_are_both_a_padded_batch_and_steps_are_asked_about(read):
    with pytest.raises(ValueError, match="padded batch or steps") as error:
        read("a.npz", npz({"x": [[1, 2], [3, 0], [0, 0]], "lengths": [2, 1, 0]}))
    assert [lists(x) for x in answers(error)] == [[[1, 2], [3], []], [[1, 2, 3, 0], [0, 0], []]]


BODY = "p,8.5\np,3.25\np,6.5\n{}q,1.75\nq,4\n{}r,9.5\nr,2.25\n{}"


@pytest.mark.parametrize(
    ("body", "row"),
    [
        (BODY.format("", "", "合计,35.75"), 9),
        (BODY.format("", "", "All,35.75"), 9),
        ("Итого,35.75\n" + BODY.format("", "", ""), 2),
        (BODY.format("p,18.25\n", "q,5.75\n", "r,11.75"), 5),
        (BODY.format("p 小計,18.25\n", "q 小計,5.75\n", "r 小計,11.75\n合計,35.75"), 5),
        (BODY.format("Somme,18.25\n", "Somme,5.75\n", "Somme,11.75"), 5),
        (BODY.format("", "", "Summe,35.75\nMittel,5.11"), 9),
        (BODY.format("", "", "平均,5.11"), 9),
        (BODY.format("", "", "Toplam,35.76"), 9),
        ("p Σ,18.25\n" + BODY.format("q Σ,5.75\n", "r Σ,11.75\n", ""), 2),
    ],
    ids=range(10),
)
def test_a_row_that_adds_up_others_is_refused_in_any_language(read, body, row):
    with pytest.raises(ValueError, match=f"Row {row} .* totals") as error:
        read("a.csv", "id,v\n" + body, by="id")
    without, with_totals = answers(error)
    assert lists(without) == [SEQUENCES[0], [1.75, 4], SEQUENCES[2]] and with_totals.shape[0] > 7


@pytest.mark.parametrize(
    "body", ["a,1\nb,2\nc,3", "a,1\na,2\na,3", "ann,2\nann,3\nbob,5", "sum,1\nmean,2\nmean,7"]
)
def test_a_chance_sum_is_no_total(read, body):
    assert read("a.csv", "id,v\n" + body, by="id").shape == (3, 1)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_a_wide_table_has_a_sequence_in_each_row(read, name):
    table = {"id": list("pqp"), "t1": [8.5, 1.75, 9.5], "t2": [3.25, None, 2.25], "t3": [6.5, None, None]}
    with pytest.raises(ValueError, match="wide=True") as error:
        read(name, WRITERS[name](table), by="id")
    assert lists(answers(error)[0]) == SEQUENCES
    with_total = {
        name: [*column, total] for (name, column), total in zip(table.items(), ["Σ", 19.75, 5.5, 6.5])
    }
    with pytest.raises(ValueError, match="totals=True") as error:
        read(name, WRITERS[name](with_total), by="id", wide=True)
    assert lists(answers(error)[0]) == SEQUENCES
    with pytest.raises(ValueError, match="column 't1' is empty"):
        read(name, WRITERS[name](table | {"t1": [None, 1, 2]}), by="id", wide=True)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("1\t8.5\t3.25\t6.5\n2\t1.75\tNaN\tNaN\n1\t9.5\t2.25\tNaN", {"by": 0, "wide": True}),
        *(
            (f"tag\tv\np\t8.5\np\t3.25\np\t6.5\n{token}\t1.75\nr\t9.5\nr\t2.25", {"by": "tag"})
            for token in '#%"'
        ),
        ("p,8.5;\np,3.25;\np,6.5;\nq,1.75;\nr,9.5;\nr,2.25;", {"by": 0}),
        ("p::8.5\np::3.25\np::6.5\nq::1.75\nr::9.5\nr::2.25", {"by": 0}),
        (pd.DataFrame(STEPS).to_csv(), {"by": "id"}),
        *(
            (
                pd.DataFrame(dict(zip(names, STEPS.values()))).to_csv(index=False).encode(code),
                {"by": names[0]},
            )
            for code, names in [
                ("cp1251", ["испытуемый", "значение"]),
                ("gbk", ["受试者", "数值"]),
                ("cp932", ["被験者", "測定値"]),
                ("cp932", ["顧客", "金額"]),
                ("cp1252", ["élève", "durée"]),
            ]
        ),
    ],
    ids=range(12),
)
def test_odd_but_sure_text_reads_quietly(read, content, options):
    assert lists(read("a.txt", content, **options)) == SEQUENCES


def test_numbers_in_a_header_are_names_only_where_that_is_sure(read):
    assert read("a.csv", "id,2019,2020\na,2,3\nb,4,5", by=0).tolist() == [[[2, 3]], [[4, 5]]]
    text = "Ort;Gerät;100;400\nHof;G1;31,5;32,5\nSaal;G1;40,5;41,5"
    assert lists(read("a.csv", text, by=[0, 1])[1]) == [[40.5, 41.5]]
    for first in "kim,0,1", "Land,2020,2019", "Probe,400,410", "Ort,0.5,1.0":
        with pytest.raises(ValueError, match="header=False"):
            read("a.csv", f"{first}\nlee,2,500\nlee,4,9", by=0)


@pytest.mark.parametrize("name", ["a.jsonl", "records.json", "a.csv", "a.parquet"])
def test_whole_numbers_in_lists_stay_whole_and_nothing_is_rounded(read, name):
    large = 2**53 + 1
    x = read(name, WRITERS[name]({"ids": [[large, 7], [9]]}))
    assert x.dtype == np.int64 and lists(x) == [[large, 7], [9]]
    with pytest.raises(ValueError, match="round"):
        read(name, WRITERS[name]({"ids": [[large, 7], [9]], "v": [[0.5, 1.5], [2.5]]}))
    with pytest.raises(ValueError, match="round"):
        read(name, WRITERS[name]({"id": ["p", "q"], "v": [large, 1]}), by="id")


def test_a_large_whole_number_far_down_among_floats_is_not_rounded(read):
    with pytest.raises(ValueError, match="round"):
        read("a.jsonl", "[0.5, 1.5]\n" * 9000 + f"[0.5, {2**53 + 1}]")


def test_uuids_are_ids(read):
    ids = [uuid.UUID(int=2**127 + "pqr".index(each)) for each in STEPS["id"]]
    assert lists(read("a.parquet", pd.DataFrame(STEPS | {"id": ids}).to_parquet, by="id")) == SEQUENCES
    assert (
        lists(read("a.parquet", parquet(STEPS | {"id": [each.bytes for each in ids]}), by="id")) == SEQUENCES
    )


def test_a_hidden_sheet_is_passed_over_and_a_formula_with_no_saved_value_is_refused(read):
    book = openpyxl.Workbook()
    old, new = book.active, book.create_sheet()
    old.sheet_state = "hidden"
    for row in [("id", "v"), *zip(*STEPS.values())]:
        old.append(row[:1] + row[1:] * 2)
        new.append(row)
    assert lists(read("a.xlsx", book.save, by="id")) == SEQUENCES
    for row in range(1, 8):
        new.cell(row, 3, f"=2*B{row}" if row > 1 else "twice")
    with pytest.raises(ValueError, match=r"Row 2, column 'twice'.*formula"):
        read("a.xlsx", book.save, by="id")
    assert lists(read("a.xlsx", book.save, by="id", columns="v")) == SEQUENCES


def test_the_manual_has_the_codes_table_of_usual_names():
    manual = (ROOT / "docs/formats.md").read_text("utf-8").partition("| Role |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| (\w[\w ]*) \| (`.*?`) \|", manual, re.MULTILINE)
    assert {role.lower(): names.replace("`", "") for role, names in rows} == USUAL_NAMES


def test_names_of_months_give_an_order(read):
    table = STEPS | {"month": ["Feb", "April", "Aug", "Jan", "Mar", "Dec"]}
    assert lists(read("a.csv", WRITERS["a.csv"](table), by="id")) == SEQUENCES
    with pytest.raises(ValueError, match="'month' may give the order") as error:
        read("a.csv", WRITERS["a.csv"](shuffled(table)), by="id")
    assert lists(answers(error)[0]) == SEQUENCES


def test_words_that_come_in_different_orders_are_refused(read):
    table = STEPS | {"visit": ["before", "during", "after", "before", "before", "after"]}
    assert lists(read("a.csv", WRITERS["a.csv"](table), by="id")) == SEQUENCES
    table["visit"][4:] = "after", "before"
    with pytest.raises(ValueError, match="'visit' may give the order"):
        read("a.csv", WRITERS["a.csv"](table), by="id")


@pytest.mark.parametrize("steps", [np.s_[::-1], np.r_[1, 0, 2:15]], ids=["newest first", "one swap"])
def test_irregular_times_under_any_name_are_noticed(read, steps):
    rng = np.random.default_rng(0)
    times = rng.uniform(0.1, 9, (2, 15)).cumsum(axis=1)[:, steps].ravel().round(2)
    table = {"id": list("p" * 15 + "q" * 15), "aika": times.tolist(), "v": rng.normal(size=30).tolist()}
    with pytest.raises(ValueError, match="'aika' may give the order"):
        read("a.csv", WRITERS["a.csv"](table), by="id", columns="v")


@pytest.mark.parametrize("name", RECORDS)
def test_lengths_under_any_name_are_noticed_whatever_fills_the_padding(read, name):
    table = {"items": [[41, 17, 93], [58, 12, 5], [26, 70, 9]], "pituus": [3, 1, 2]}
    with pytest.raises(ValueError, match="'pituus' may say where") as error:
        read(name, WRITERS[name](table), columns="items")
    assert lists(answers(error)[0]) == TOKENS


@pytest.mark.parametrize(
    "steps",
    [[range(7)] * 2, [range(6, -1, -1)] * 2, [range(7), [1, 0, 2, 3, 4, 5, 6]]],
    ids=["in order", "newest first", "one swap"],
)
def test_a_few_irregular_times_are_noticed(read, steps):
    times = [0.4, 1.1, 1.3, 2.9, 3.35, 5.0, 5.8], [0.2, 0.9, 2.4, 2.5, 4.1, 4.45, 7.0]
    table = {
        "id": list("p" * 7 + "q" * 7),
        "aika": [times[seq][step] for seq in (0, 1) for step in steps[seq]],
    }
    table["v"] = np.random.default_rng(0).normal(size=14).tolist()
    with pytest.raises(ValueError, match="'aika' may"):
        read("a.csv", WRITERS["a.csv"](table), by="id")


FIRSTS, LASTS = [1, 0, 0, 1, 1, 0], [0, 0, 1, 1, 0, 1]
FLAGS = [
    {"is_first": FIRSTS},
    {"done": [bool(flag) for flag in LASTS]},
    {"dones": [0, 0, 1, 1, 0, 0]},
    {"terminals": [0, 0, 1, 0, 0, 0], "timeouts": [0, 0, 0, 1, 0, 1]},
    {"alku": FIRSTS},
    {"loppu": LASTS},
]


@pytest.mark.parametrize("flags", FLAGS, ids=str)
def test_flags_that_may_start_or_end_sequences_are_asked_about(read, flags):
    table = {"obs": FLAT} | flags
    files = [("a.jsonl", json.dumps(table), {}), ("a.npz", npz(table), {})]
    files += [(name, WRITERS[name](table), {"by": []}) for name in ("a.csv", "a.parquet")]
    for name, content, options in files:
        with pytest.raises(ValueError, match="may mark the first or the last step") as error:
            read(name, content, **options)
        cut = eval(re.findall(r"lodviz\.read\(.*", str(error.value))[0])
        assert lists(cut) == TOKENS


def test_flags_cut_inside_each_id_and_are_a_value_if_the_caller_says_so(read):
    text = WRITERS["a.csv"]({"id": list("ppppqq"), "obs": FLAT, "is_first": FIRSTS})
    with pytest.raises(ValueError, match="'is_first' may mark") as error:
        read("a.csv", text, by="id")
    cut, kept = answers(error)
    assert (cut.lod.tolist(), cut.shape) == ([[0, 2, 3], [0, 3, 4, 6]], (6, 1))
    assert (kept.lod.tolist(), kept.shape) == ([[0, 4, 6]], (6, 2))
    agreeing = WRITERS["a.csv"](STEPS | {"is_first": FIRSTS})
    assert lists(read("a.csv", agreeing, by="id", boundaries="is_first")) == SEQUENCES


def test_a_flag_of_a_whole_record_is_no_boundary(read):
    text = WRITERS["a.jsonl"]({"tokens": [[1, 2], [3, 4]], "truncated": [True, False]})
    assert lists(read("a.jsonl", text, columns="tokens")) == [[1, 2], [3, 4]]


def test_a_square_batch_with_time_first_is_not_read_across_its_sequences(read):
    batch = {"x": np.array(PADDED)[:, :, None], "lengths": [3, 1, 2]}
    assert lists(read("a.npz", npz(batch))) == TOKENS
    batch = {"x": np.array([[41, 17, 0], [58, 0, 0], [26, 70, 93]]).T[:, :, None], "lengths": [2, 1, 3]}
    with pytest.raises(ValueError, match="time on its first axis"):
        read("a.npz", npz(batch))


def test_an_id_in_full_width_letters_may_be_the_same_id(read):
    text = "id,v\n\uff41nn,1\nann,5"
    with pytest.raises(ValueError, match="may be one id"):
        read("a.csv", text, by="id")
    assert lists(read("a.csv", text, by="id", ignore_case=True)) == [[1, 5]]


def test_a_word_at_the_start_of_the_only_list_is_named(read):
    with pytest.raises(ValueError, match="n/a"):
        read("a.jsonl", '{"x": [[["n/a", 2], [3, 4]]]}')
