"""Printed tensors that carry their own boundaries: ours, Paddle Fluid's, PyTorch's, TensorFlow's, Kaldi's."""

import math
import re
from itertools import accumulate, chain
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.brackets import as_rows, as_whole, depth_of, parse

_OURS = re.compile(
    r"\s*LoDTensor\(shape=(?P<shape>\([\d, ]*\)),[^=]*lod=(?P<lod>[^)]*)\)(?P<data>.*)", re.DOTALL
)
_FLUID_FIELD = re.compile(r"\b(lod|dim|shape|data): *([^\n]*)", re.IGNORECASE)
_CALL = re.compile(r"\s*(?:PackedSequence|tf\.RaggedTensor(?:Value)?)\((.*)\)\s*", re.DOTALL)
_ARGUMENT = re.compile(r"\b(data|batch_sizes|(?:un)?sorted_indices|values|row_splits)=")
# Numbers between one pair of brackets, with no commas, and perhaps an id before them.
_KALDI_ENTRY = re.compile(r"(?:([^\s\[\]=,;()]+)[ \t]+)?\[([^\[\](),;]*)\]\s*")


def read(text: str) -> tuple[np.ndarray, list[list[int]] | None] | None:
    """The rows and the LoD, if any, of such a printout. None for any other text."""
    if fields := fields_of(text):
        return _shaped(fields), levels(parse(fields["lod"])) if "lod" in fields else None
    if call := _CALL.fullmatch(text):
        _, *parts = _ARGUMENT.split(call[1])
        given = {name: part.strip().rstrip(",") for name, part in zip(parts[::2], parts[1::2])}
        return _from_arguments({name: parse(part) for name, part in given.items() if part != "None"})
    entries = _kaldi_entries(text)
    if entries and all(name for name, _ in entries):
        sequences = [_kaldi_rows(body) or [[number] for number in parse(f"[{body}]")] for _, body in entries]
        return _as_matrix(list(chain(*sequences))), [[0, *accumulate(map(len, sequences))]]
    return None


def kaldi_matrix(text: str) -> list[list[float]] | None:
    """The rows of `[`, a row a line, `]`. None for any other text."""
    entries = _kaldi_entries(text)
    return _kaldi_rows(entries[0][1]) if len(entries) == 1 else None


def fields_of(text: str) -> dict[str, str]:
    """The `lod`, `shape` and `data` of a tensor as we or Paddle Fluid print it. Nothing for other text."""
    if ours := _OURS.fullmatch(text):
        return ours.groupdict() | {"data": re.sub(r"\b\d+:|[\[\]\n]", " ", ours["data"])}
    # Pasting into a one-line field joins the lines, so every label starts one afresh.
    text = re.sub(r"(?:- )?\b([A-Za-z]{3,8}:)", r"\n\1", text)
    fields = {name.lower(): value.strip() for name, value in _FLUID_FIELD.findall(text)}
    if not re.search(r"\d", fields.get("lod", "")):
        fields.pop("lod", None)
    return fields if "lod" in fields or "data" in fields else {}


def levels(lists: list[Any]) -> list[list[int]]:
    """One list of whole numbers for each level."""
    depth = depth_of(lists)
    if depth > 2:
        raise K.InputError(f"Expected one list for each level, but the lists are nested {depth} deep.")
    limits.check_tensor(levels=len(lists) if depth == 2 else 1)
    return [[as_whole(value) for value in level] for level in (lists if depth == 2 else [lists])]


def _flat(lists: list[Any]) -> list[float]:
    for _ in range(depth_of(lists) - 1):
        lists = list(chain(*lists))
    return lists


def _shaped(fields: dict[str, str]) -> np.ndarray:
    if "data" not in fields:
        raise K.InputError("The printout has no 'data:' line. Paste all of it.")
    data, sizes = _flat(parse(fields["data"])), _flat(parse(fields.get("dim", fields.get("shape", ""))))
    shape = list(map(as_whole, sizes)) or [len(data)]
    if len(shape) > 8 or min(shape) < 0 or math.prod(shape) != len(data):
        raise K.InputError(
            f"The printout's shape is {shape[:8]}, but it shows {len(data)} values. "
            "Paste all of it; in Paddle, print with summarize=-1."
        )
    limits.check_tensor(max(shape[0], 1), max(math.prod(shape[1:]), 1))
    return np.array(data, dtype=np.float64).reshape(shape[0], math.prod(shape[1:]))


def _as_matrix(rows: list[Any]) -> np.ndarray:
    """A flat list is one column."""
    return as_rows(list(map(_flat, rows))) if depth_of(rows) > 1 else np.array(rows, float).reshape(-1, 1)


def _from_arguments(given: dict[str, list[Any]]) -> tuple[np.ndarray, list[list[int]]]:
    """The arguments of a printed RaggedTensor or PackedSequence."""
    if {"values", "row_splits"} <= set(given):
        return _as_matrix(given["values"]), levels(given["row_splits"])
    if not {"data", "batch_sizes"} <= set(given):
        raise K.InputError("The printout lacks its values or their boundaries. Paste all of it.")
    rows, sizes = _as_matrix(given["data"]), levels(given["batch_sizes"])[0]
    if sum(sizes) != len(rows) or sizes != sorted(sizes, reverse=True) or min(sizes, default=1) < 1:
        raise K.InputError(f"batch_sizes must never grow, and must add up to the {len(rows)} rows of data.")
    sequences = list(range(max(sizes, default=0)))
    order = levels(given["sorted_indices"])[0] if "sorted_indices" in given else sequences
    if sorted(order) != sequences:
        raise K.InputError(f"sorted_indices must hold each of 0 to {len(sequences) - 1} once.")
    # A step's rows belong to the longest sequences, in order.
    row_ids = np.array([seq for size in sizes for seq in order[:size]], int)
    return rows[np.argsort(row_ids, kind="stable")], K.LoD.from_lengths([np.bincount(row_ids)]).tolist()


def _kaldi_entries(text: str) -> list[tuple[str, str]]:
    """Each (id, what is between its brackets), if the text holds nothing else."""
    entries, at, text = [], 0, text.strip()
    while entry := _KALDI_ENTRY.match(text, at):
        entries.append((entry[1] or "", entry[2]))
        at = entry.end()
    is_named = all(
        not name or (re.search(r"[^-+.\d]", name) and body[:1].isspace()) for name, body in entries
    )
    return entries if at == len(text) and is_named else []


def _kaldi_rows(body: str) -> list[list[float]] | None:
    """A row for each line, unless the lines are one list that NumPy has wrapped, or a column."""
    first, *others = body.rstrip().split("\n")
    is_wrapped = len(first) > 40 and all(line.startswith(" ") for line in others)
    rows = [parse(line) for line in (first, *others) if line.strip()]
    if not others or is_wrapped or (first.strip() and all(len(row) == 1 for row in rows)):
        return None
    return rows
