"""Write tensors as the text that typed.py reads, with every digit kept."""

from itertools import pairwise
from typing import Any

import numpy as np

from lodviz import kernels as K


def number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def matrix(rows: Any) -> str:
    return "\n".join(" ".join(map(number, row)) for row in np.asarray(rows).tolist())


def values(x: Any) -> str:
    """For a field in which a single line stands for a column, so that a single row needs brackets."""
    rows = K.data_of(x)
    if rows.shape[1] == 1:
        return matrix(rows.T)
    return f"[[{matrix(rows)}]]" if len(rows) == 1 else matrix(rows)


def offsets(x: K.LoDTensor) -> str:
    return "\n".join(" ".join(map(str, level)) for level in x.lod.tolist())


def lengths(x: K.LoDTensor) -> str:
    return "\n".join(" ".join(map(str, np.diff(level))) for level in x.lod)


def lists(x: K.LoDTensor, as_rows: bool) -> str:
    """Nested lists. The innermost ones are rows if `as_rows`, and otherwise sequences of single numbers.

    >>> lists(K.LoDTensor([[1.0], [2.5], [3.0]], [[0, 2, 3]]), as_rows=False)
    '[[1, 2.5], [3]]'
    """
    items = [("[{}]" if as_rows else "{}").format(", ".join(map(number, row))) for row in x.data.tolist()]
    for level in reversed(x.lod.tolist()):
        items = [f"[{', '.join(items[start:end])}]" for start, end in pairwise(level)]
    return f"[{', '.join(items)}]"
