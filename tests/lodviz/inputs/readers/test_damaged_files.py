"""A seeded fuzz: a damaged file is read or refused, and never raises anything but ValueError."""

import io
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather
from scipy.io import wavfile

import kernels as K
import lodviz
from lodviz.export import downloads

X = K.LoDTensor(np.ones((3, 2)), [[0, 2], [0, 2, 3]])
PIECES = [b"", *b', ; " [ ] {} [] - nan inf null 1e400'.split(), b"\n", b"\r", b"\0", b"\xff", b"9" * 400]


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


FILES = {
    "steps.csv": (b'id,word,v\nq,"a, b",1.5\np,c,-3\nq,d,5\n', "id"),
    "download.csv": (downloads.as_csv({"x": X}), None),
    "lists.json": (b"[[[1.5, 2], [3, 4]], [], [[5, 6]]]", None),
    "lod.json": (b'{"data": [1, 2, 3], "lod": [[0, 2, 3]]}', None),
    "steps.jsonl": (b'{"id": "q", "v": 1.5}\n{"id": "p", "v": 3}\n', "id"),
    "steps.parquet": (written(lambda file: pq.write_table(pa.table({"id": ["q"], "v": [1]}), file)), "id"),
    "plain.txt": (b"# id a b\n1 2 3\n1 4 5\n\n2 6 7\n", None),
    "lines.txt": (b"u1 4 4 7\nu2 5 9\n", None),
    "cells.csv": (b'id,v,mask\na,"[1, 2]",[1 0]\nb,[3],[1]\n', None),
    "tokens.jsonl": (b'{"input_ids": [5, 6], "attention_mask": [1, 0]}\n' * 2, None),
    "feats.ark": (b"u1 [\n 1 2\n 3 4 ]\nu2 [\n 5 6 ]\n", None),
    "series.ts": (b"@classLabel true a\n@data\n1,2:3,4:a\n5:6:a\n", None),
    "lists.arrow": (written(lambda file: feather.write_feather(pa.table({"v": [[1], [2, 3]]}), file)), None),
    "padded.npz": (written(lambda file: np.savez(file, x=np.ones((2, 2)), mask=np.eye(2))), None),
    "tensor.npz": (downloads.as_tensor_file(X), None),
    "take.wav": (written(lambda file: wavfile.write(file, 16_000, np.ones((8, 2), np.int16))), None),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FILES)
@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused_with_a_value_error(name):
    (content, by), draw = FILES[name], random.Random(0)
    is_text = name.endswith(("csv", "json", "jsonl", "txt", "ark", "ts"))
    for _ in range(100):
        at = draw.randrange(len(content))
        piece, cut = (draw.choice(PIECES), draw.randrange(5)) if is_text else (draw.randbytes(1), 1)
        file = io.BytesIO(content[:at] + piece + content[at + cut :])
        file.name = name
        try:
            x = lodviz.read(file, by)
        except ValueError as error:
            assert isinstance(error, K.InputError)
        else:
            assert x.lod.rows == len(x.data)
