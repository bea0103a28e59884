"""Files with a list in each cell, and padded batches with their masks."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from lodviz.inputs import limits
from lodviz.inputs.readers.formats import json_files

pytestmark = pytest.mark.filterwarnings("error")

TOKENS = [[5, 6, 7], [8], [9, 4]]
LEFT = {"input_ids": [[5, 6, 7], [1, 1, 8], [1, 9, 4]], "attention_mask": [[1, 1, 1], [0, 0, 1], [0, 1, 1]]}
RIGHT = {"input_ids": [[5, 6, 7], [8, 0, 0], [9, 4, 0]], "attention_mask": [[1, 1, 1], [1, 0, 0], [1, 1, 0]]}


def lists(x):
    return [sequence.ravel().tolist() for sequence in x]


def stream(columns):
    def write(path):
        table = pa.table(columns)
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=2)

    return write


def parquet(columns):
    return lambda path: pq.write_table(pa.table(columns), path)


def feather(columns):
    return lambda path: pyarrow.feather.write_feather(pa.table(columns), path, "zstd")


def npz(columns):
    return lambda path: np.savez_compressed(path, **columns)


WRITERS = {
    "a.jsonl": lambda columns: pd.DataFrame(columns).to_json(orient="records", lines=True),
    "records.json": lambda columns: pd.DataFrame(columns).to_json(orient="records"),
    "columns.json": json.dumps,
    "a.csv": lambda columns: pd.DataFrame(columns).to_csv(index=False),
    "a.xlsx": lambda columns: lambda path: pd.DataFrame(columns).to_excel(path, index=False),
    "a.parquet": parquet,
    "a.arrow": stream,
    "a.feather": feather,
    "a.npz": npz,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("batch", [LEFT, RIGHT], ids=["left", "right"])
def test_a_tokenizers_output_loses_its_padding_in_every_format(read, name, batch):
    assert lists(read(name, WRITERS[name](batch))) == TOKENS
    more = batch | {"token_type_ids": [[0, 0, 0]] * 3}
    more["attention_mask"] = (np.array(batch["attention_mask"]) == 1).tolist()
    assert lists(read(name, WRITERS[name](more), columns="input_ids")) == TOKENS


def test_a_mask_serves_the_column_that_it_is_named_for(read):
    pairs = {
        f"{side}_{key}": batch[key] for side, batch in [("chosen", LEFT), ("rejected", RIGHT)] for key in LEFT
    }
    text = WRITERS["a.jsonl"](pairs | {"loss_mask": [[0, 0, 1]] * 3})
    for side in "chosen", "rejected":
        assert lists(read("a.jsonl", text, columns=f"{side}_input_ids")) == TOKENS
    assert lists(read("a.jsonl", text, columns="chosen_attention_mask", mask=[])) == LEFT["attention_mask"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.npz"])
def test_a_mask_serves_steps_that_are_several_numbers_wide(read, name):
    batch = {"x": [[[1, 2], [3, 4]], [[5, 6], [0, 0]]], "mask": [[1, 1], [1, 0]]}
    assert read(name, WRITERS[name](batch)).tolist() == [[[1, 2], [3, 4]], [[5, 6]]]


def test_masks_of_either_sense(read):
    x, real = np.array(RIGHT["input_ids"])[..., None], np.array(RIGHT["attention_mask"], bool)
    for masks in {"mask": real}, {"src_key_padding_mask": ~real}, {"attn_mask": np.where(real, 0, -np.inf)}:
        assert lists(read("a.npz", npz({"x": x, "y": [0, 1, 0], **masks}), columns="x")) == TOKENS
    with pytest.raises(ValueError, match="may mark padding"):
        read("a.npz", npz({"x": x, "mask": ~real}))


def test_a_mask_that_does_not_fit_is_named(read):
    with pytest.raises(ValueError, match="'attention_mask' is named as a mask"):
        read("a.jsonl", '{"input_ids": [1, 2], "attention_mask": [1]}')


@pytest.mark.parametrize(
    "cells",
    [
        ["[5 6 7]", "[8]", "[9 4]"],
        ["5 6 7", "8", "9 4"],
        ['"5,6,7"', "8", '"9,4"'],
        ['"(5, 6, 7)"', '"(8,)"', '"(9, 4)"'],
        ['"{5,6,7}"', "{8}", '"{9,4}"'],
        ["\"tensor([5, 6, 7], device='cuda:0')\"", "tensor([8])", '"tensor([9, 4])"'],
        ['"[5. 6.\n 7.]"', "[8.]", "[9. 4.]"],
    ],
    ids=lambda cells: cells[0],
)
def test_lists_in_a_csvs_cells_are_sequences(read, cells):
    assert lists(read("a.csv", "\n".join(["name,ids", *map(",".join, zip("xyz", cells))]))) == TOKENS
    with pytest.warns(UserWarning, match="'label'"):
        assert lists(read("a.csv", "\n".join(["label,ids", *(f"0,{cell}" for cell in cells)]))) == TOKENS


def test_a_lone_column_of_lists_is_not_split_at_their_spaces_or_commas(read):
    assert lists(read("a.csv", "ids\n[5 6 7]\n[8]\n[9 4]")) == TOKENS
    assert lists(read("a.txt", "[5, 6, 7]\n[8]\n[9, 4]")) == TOKENS


def test_ids_group_the_lists_or_the_single_values_beside_them(read):
    table = parquet(
        {"doc": ["a", "b", "a"], "v": [1, 2, 3], "words": TOKENS, "point": [[1, 2], [3, 4], [5, 6]]}
    )
    assert read("a.parquet", table, by="doc", columns="v").tolist() == [[[1], [3]], [[2]]]
    assert read("a.parquet", table, by="doc", columns="words").tolist() == [[[5, 6, 7], [9, 4]], [[8]]]
    assert read("a.parquet", table, by="doc", columns="point").tolist() == [[[1, 2], [5, 6]], [[3, 4]]]
    assert read("a.parquet", table, by="v", columns="words").tolist() == TOKENS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"tokens": ["1", "2"]}', "Line 1, column 'tokens', at.*without quotation marks"),
        ("a.csv", "id,v\np,\"['1', '2']\"", "Row 2, column 'v'.*without quotation marks"),
        ("a.csv", f"id,v\np,{np.arange(5000)}", "Row 2, column 'v'.*left numbers out"),
        ("a.csv", "id,v\np,[1]\nq,", "Row 3, column 'v' is empty"),
        ("a.npz", npz({"x": np.ones((2, 4, 3)), "mask": np.ones((2, 3))}), "one item a step"),
        ("a.jsonl", '{"x": [5, 6], "mask": [1, null]}', r"column 'mask', at \[1\], is null"),
        ("a.parquet", parquet({"v": [[1], None]}), "Row 2, column 'v' is empty"),
        ("a.parquet", parquet({"v": [[1]], "w": [[1, 2]]}), "Choose one"),
        ("a.npz", npz({"x": np.array([[1], [2, 3]], object)}), r"^load: 'x' holds pickled.*\*sequences"),
        ("a.npz", npz({"arr_0": np.ones((2, 3)), "arr_1": np.ones((2, 2))}), "last axis"),
        ("a.arrow", "not Arrow", "damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_with_its_cause(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(name, content)


@pytest.mark.parametrize("wide", [None, True])
def test_an_array_of_lists_cannot_hold_the_ids(read, wide):
    with pytest.raises(ValueError, match="'input_ids' holds lists or records"):
        read("a.npz", npz({"input_ids": RIGHT["input_ids"], "v": [7, 2, 4]}), by=0, wide=wide)


def test_json_lines_read_a_line_at_a_time_give_the_same(read, monkeypatch):
    monkeypatch.setattr(json_files, "BLOCK_BYTES", 1)
    monkeypatch.setattr(json_files, "_BYTES_A_KEY", 0)
    assert read("a.jsonl", "[]\n[[1, 2]]\n\n[]\n[[3, 4]]").tolist() == [[], [[1, 2]], [], [[3, 4]]]
    records = '{"id": 1, "v": 1}\n{"id": "b", "V": 2.5}\n{"id": 1, "v": "3", "late": "x"}'
    assert read("a.jsonl", records, by="id", columns="v").tolist() == [[[1], [3]], [[2.5]]]
    with pytest.raises(ValueError, match=r"Line 4, at \[0\], is \[2\]"):
        read("a.jsonl", "[1]\n\n\n[[2]]")


def test_json_lines_whose_types_and_keys_change_between_blocks_keep_every_number(read, monkeypatch):
    monkeypatch.setattr(json_files, "BLOCK_BYTES", 50)
    monkeypatch.setattr(json_files, "_BYTES_A_KEY", 0)
    sequences = [[i] * (i % 4) for i in range(40)] + [[i / 2] * (i % 3) for i in range(40)]
    records = ({"v": each} | ({"late": 1} if i in range(20, 30) else {}) for i, each in enumerate(sequences))
    x = read("a.jsonl", "\n".join(map(json.dumps, records)), columns="v")
    assert lists(x) == sequences and x.data.flags.writeable


def zeros(*shape):
    return np.broadcast_to(np.int8(0), shape)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("padded.npz", lambda: npz({"x": zeros(200, 200_000), "lengths": [200_000] * 200})),
        ("flat.npz", lambda: npz({"x": zeros(200, 200_000), "offsets": [0, 200]})),
        ("each.npz", lambda: npz({"arr_0": zeros(20_000_000), "arr_1": zeros(20_000_000)})),
        ("struct.parquet", lambda: parquet({"s": pa.StructArray.from_arrays([long_list()], ["v"])})),
        ("map.parquet", lambda: parquet({"m": pa.MapArray.from_arrays([0, 1], ["k"], long_list())})),
        ("zeros.parquet", lambda: parquet({"v": long_list()})),
        ("views.arrow", lambda: feather({"v": overlapping_lists(40_000)})),
        ("flags.arrow", lambda: feather({"v": long_list().cast(pa.list_(pa.bool_()))})),
        ("a.feather", lambda: feather({"v": pa.chunked_array([long_list()] * 7)})),
    ],
)
def test_a_small_file_that_unpacks_past_the_limits_is_refused_before_it_is_unpacked(
    read, tmp_path, name, make
):
    make()(tmp_path / name)
    arrow_before = pa.default_memory_pool().total_bytes_allocated()
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="Too many"):
            read(name, lambda _: None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + pa.default_memory_pool().total_bytes_allocated() - arrow_before < 20_000_000


def test_a_parquet_column_that_is_too_large_does_not_count_unless_it_is_asked_for(read, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 9)
    table = parquet({"sound": [[0] * 9] * 3, "tokens": RIGHT["input_ids"], "mask": RIGHT["attention_mask"]})
    assert lists(read("a.parquet", table, columns=1)) == TOKENS
    with pytest.raises(ValueError, match="Too many values: 27"):
        read("a.parquet", table, columns="sound")


def overlapping_lists(n):
    return pa.ListViewArray.from_arrays(np.zeros(n, "i4"), np.full(n, n, "i4"), np.ones(n))


def test_too_many_columns_and_too_many_sequences_are_named_as_such(read, monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 2)
    monkeypatch.setattr(limits, "SEQUENCES", 2)
    monkeypatch.setattr(limits, "ROWS", 2)
    for name in "a.parquet", "a.feather", "a.csv", "a.jsonl", "records.json":
        with pytest.raises(ValueError, match="Too many columns: 3"):
            read(name, WRITERS[name]({"a": [1], "b": [2], "c": [3]}), by=0)
    with pytest.raises(ValueError, match="Too many sequences: 3"):
        read("a.jsonl", "[1]\n[]\n[]")


def long_list():
    return pa.ListArray.from_arrays([0, 40_000_000], np.zeros(40_000_000, np.int8))
