"""Results as files. docs/formats.md describes both formats."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lodviz import kernels as K


def as_npz(results: Mapping[str, Any]) -> bytes:
    """One array for each result, and `<name>.lod0`, `<name>.lod1` ... for a LoD tensor's offsets."""
    arrays: dict[str, Any] = {}
    for name, result in results.items():
        arrays[name] = dense(result)
        if isinstance(result, K.LoDTensor):
            for level, offsets in enumerate(result.lod):
                arrays[f"{name}.lod{level}"] = offsets
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def as_csv(results: Mapping[str, Any], row_labels: Sequence[str] | None = None) -> bytes:
    """One line for each row of each result. `row_labels` go with every LoD tensor that has that many rows."""
    results = {**results, **_hidden_offsets(results)}
    tables = {name: _as_rows(dense(result)) for name, result in results.items()}
    width = max((table.shape[1] for table in tables.values()), default=0)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        ["result", "sequence", "row", *["label"] * bool(row_labels), *(f"c{i}" for i in range(width))]
    )
    for name, table in tables.items():
        result, title, blanks = results[name], inert(name), [""] * (width - table.shape[1])
        sequences, labels = [""] * len(table), [""] * len(table)
        if isinstance(result, K.LoDTensor):
            sequences = result.lod.row_ids.tolist()
            if row_labels and len(row_labels) == len(table):
                labels = list(map(inert, row_labels))
        for row, values in enumerate(table.tolist()):
            writer.writerow([title, sequences[row], row, *[labels[row]] * bool(row_labels), *values, *blanks])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel reads UTF-8 as another encoding


def as_tensor_file(tensor: K.LoDTensor) -> bytes:
    """What `kernels.save` writes, so that `kernels.load` and Build's upload read it back."""
    K.save(file := io.BytesIO(), tensor)
    return file.getvalue()


def dense(result: Any) -> np.ndarray:
    """The numbers of a LoD tensor, a sparse matrix, an array or a plain number."""
    if isinstance(result, K.LoDTensor):
        return np.asarray(result.data)
    array = result.toarray() if hasattr(result, "toarray") else np.asarray(result)
    if array.dtype.kind not in "biufc":
        raise K.InputTypeError(
            f"A result must be a tensor, an array or a number, but got a {type(result).__name__}."
        )
    return array


def _hidden_offsets(results: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The offsets that a column of sequence numbers cannot show: outer levels, and empty last sequences."""
    return {
        f"{name}.lod{level}": offsets
        for name, result in results.items()
        if isinstance(result, K.LoDTensor) and (len(result.lod) > 1 or not result.lod.lengths[-1:].all())
        for level, offsets in enumerate(result.lod)
    }


def _as_rows(array: np.ndarray) -> np.ndarray:
    array = np.atleast_1d(array.astype(np.uint8) if array.dtype == bool else array)
    return array.reshape(len(array), int(np.prod(array.shape[1:])))


def inert(cell: str) -> str:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    # Where the separator is a semicolon or a tab, a spreadsheet starts a new cell after one, too.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]{0,200}[-=+@＝＋－＠])", r"\1'", cell)
