"""Read lists, matrices and LoD tensors as people type or paste them."""

import re
from itertools import accumulate, groupby
from typing import Any, Literal

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits, printouts
from lodviz.inputs.brackets import THOUSANDS, as_rows, as_whole, depth_of, one_number_or_two, parse


def nested(text: str) -> list[Any]:
    """Read lists of numbers, nested to any depth.

    >>> nested("[array([1., 2.]), array([3.], dtype=float32)]")
    [[1.0, 2.0], [3.0]]
    >>> nested("1 2; 3")
    [[1.0, 2.0], [3.0]]
    """
    with_commas = [word for word in _bounded(text).split() if "," in word]
    if with_commas and all(re.fullmatch(THOUSANDS, word) for word in with_commas) and "[" not in text:
        raise one_number_or_two(with_commas[0])
    return printouts.kaldi_matrix(text) or parse(text)


def numbers(text: str) -> list[float]:
    """Read one list of numbers, written as a row or as a column.

    >>> numbers("2 3 1") == numbers("2,3,1") == numbers("[2, 3, 1]") == [2, 3, 1]
    True
    """
    values = matrix(text)
    if min(values.shape) > 1:
        raise K.InputError(f"Expected one list of numbers, but got {len(values)} lists of {values.shape[1]}.")
    return values.ravel().tolist()


def integers(text: str) -> list[int]:
    """Read one list of whole numbers."""
    return [as_whole(value) for value in numbers(text)]


def levels(text: str) -> list[list[int]]:
    """Read offsets or lengths: one list of whole numbers for each level.

    >>> levels("{{0, 2, 3}{0, 2, 3, 5}}"), levels("2 3 1")
    ([[0, 2, 3], [0, 2, 3, 5]], [[2, 3, 1]])
    """
    return printouts.levels(nested(printouts.fields_of(_bounded(text)).get("lod", text)))


def matrix(text: str, flat: Literal["row", "column"] = "row") -> np.ndarray:
    """Read a float64 matrix, one row a line. `flat` says what a single list stands for.

    >>> matrix("[[1. 2.] [3. 4.]]").tolist(), matrix("1 10", flat="column").tolist()
    ([[1.0, 2.0], [3.0, 4.0]], [[1.0], [10.0]])
    """
    if printed := printouts.read(_bounded(text)):
        return printed[0]
    lists = nested(text)
    depth = depth_of(lists)
    if depth > 2:
        raise K.InputError(f"Expected a matrix, one row a line, but the lists are nested {depth} deep.")
    if depth == 2:
        return as_rows(lists)
    return np.array(lists, dtype=np.float64).reshape((1, len(lists)) if flat == "row" else (len(lists), 1))


def tensor(text: str, innermost: Literal["sequences", "rows"] = "sequences") -> K.LoDTensor:
    """Read a LoD tensor from nested lists, or from a printout that has its boundaries in it.

    `[[[1, 2], [3, 4]]]` is two levels of single numbers or one level of rows: `innermost` says which.

    >>> tensor("[[1, 2, 3], [], [4, 5]]").lod == tensor("1 2 3;;4 5").lod == K.LoD([[0, 3, 3, 5]])
    True
    """
    if printed := printouts.read(_bounded(text)):
        rows, lod = printed
        return K.LoDTensor(rows, lod or [[0, len(rows)]])
    items = nested(text)
    if lines := _lines_with_gaps(text):
        groups = [list(group) for is_filled, group in groupby(lines, bool) if is_filled]
        # Equally wide lines, several to a group, are a matrix for each sequence whatever `innermost` says.
        are_matrices = len({len(line) for line in lines if line}) == 1 and max(map(len, groups)) > 1
        if innermost == "rows" or (are_matrices and len(groups) > 1 and not re.search(r"[;\[(]", text)):
            filled = [index for index, line in enumerate(lines) if line]
            items, innermost = [*lines[: filled[0]], *groups, *lines[filled[-1] + 1 :]], "rows"
        else:
            items = lines
    has_rows = innermost == "rows" and _has_numbers(items)
    level_count = depth_of(items) - (2 if has_rows else 1)
    while level_count < 1:  # a lone sequence, or a lone row, is a batch of one
        items, level_count = [items] if items else [], level_count + 1
    limits.check_tensor(levels=level_count)
    lod = []
    for _ in range(level_count):
        lod.append([0, *accumulate(map(len, items))])
        items = [child for item in items for child in item]
    return K.LoDTensor(as_rows(items) if has_rows else np.array(items, dtype=np.float64).reshape(-1, 1), lod)


def printed_lod(text: str) -> K.LoD | None:
    """The boundaries in a printout that has them, such as a PackedSequence's. None for any other text."""
    printed = printouts.read(_bounded(text))
    return K.LoD(printed[1]) if printed and printed[1] else None


def _bounded(text: str) -> str:
    limits.check("characters", len(text), limits.TYPED_CHARACTERS, "Upload a file instead.")
    return text


def _lines_with_gaps(text: str) -> list[list[float]]:
    """Each line's numbers, if each is one list and some line is blank. A semicolon ends a line too."""
    *pieces, last = re.split(r"[;；][^\S\n]*\n|[;；\n]", text)
    pieces += [last] * bool(last.strip())  # one closing line end starts no new line
    if all(piece.strip() for piece in pieces):
        return []
    try:
        lines = [parse(piece) for piece in pieces]
    except K.InputError:  # brackets that span lines, which ignore the blank ones
        return []
    return lines if any(lines) and all(depth_of(line) == 1 for line in lines) else []


def _has_numbers(items: list[Any]) -> bool:
    return any(not isinstance(item, list) or _has_numbers(item) for item in items)
