"""Numbers and brackets, as text, into Python's lists. Nothing here is ever evaluated.

Spaces and commas both separate numbers. Brackets nest; without them, each line is one list.
What libraries print around the numbers is skipped: a label, any call named like an array, its keywords.
"""

import math
import re
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits

# Typeset minus signs, invisible marks, and the full-width forms that a Chinese or Japanese keyboard types.
_TO_ASCII = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u200b": None, "\ufeff": None}
    | {chr(code + 0xFEE0): chr(code) for code in range(ord("!"), ord("~") + 1)}
)
_LABEL = re.compile(r"""^\s*["']?[A-Za-z_][\w.]*["']?[ \t]*[=:]""")  # `lengths =` or `"cu_seqlens":`
_KEYWORD_ARGUMENT = re.compile(
    r"\b(?:dtype|shape|size|place|stop_gradient|device|grad_fn|requires_grad|layout|type) ?= ?"
    r"""(?:\[[^\]]{0,80}\]|\([^)]{0,80}\)|<[^>]{0,80}>|'[^']{0,80}'|"[^"]{0,80}"|[\w.]+(?:\([^)]{0,80}\))?),?"""
)
# A call that only holds its numbers, unlike zeros(3) or range(5), which make others.
_WRAPPER = r"(?:[a-z_][\w.]{0,60})?(?:tensor|array)\(|(?:\w{1,9}\.)?(?:Size|LoD|(?:float|u?int)\d+)\("
# TensorFlow and Awkward print inside angle brackets, and Awkward may add lines about the array below it.
_ANGLES = re.compile(r"<(?:tf\.\w+(?::| '[^']{0,80}')?|Array)\s(?:\s*numpy=)?([^<>]*)>")
_FOOTER = re.compile(r"^(?:-{3,}|(?:type|backend|nbytes): .*?)\r?$", re.MULTILINE)
_BRACES_IN_CALL = re.compile(r"(?<=Tensor\()\{([^{}]*)\}")  # TorchRec prints JaggedTensor({...})
_SERIES_FOOTER = re.compile(r"\n(?:Name: [^\n]{0,80}, )?dtype: \S+\s*\Z")
_TOKEN = re.compile(rf"{_WRAPPER}|[\[\](){{}},;\n]|[^\s\[\](){{}},;]+", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|nan)", re.IGNORECASE | re.ASCII)
THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
_CLOSER = {"[": "]", "(": ")", "{": "}"}
_MOST_BRACKETS = 2 * (limits.DEPTH + 2)  # rows take one more pair, and a call such as array( can wrap each


def parse(text: str) -> list[Any]:
    """Read lists of numbers, nested to any depth."""
    text = _KEYWORD_ARGUMENT.sub("", _LABEL.sub("", text.translate(_TO_ASCII)))
    text = _FOOTER.sub("", _ANGLES.sub(r"\1", _BRACES_IN_CALL.sub(r"\1", text)))
    if "..." in text or "…" in text:
        raise K.InputError("The text has '...' where the printer left numbers out. Print x.tolist() instead.")
    if series := _SERIES_FOOTER.search(text):
        text = _without_index(text[: series.start()])
    _refuse_decimal_commas(text)
    lines = [line[0] if len(line) == 1 and type(line[0]) is list else line for line in _lines(text) if line]
    if len(lines) > 1 and all(line and isinstance(line[0], list) for line in lines):
        # Whether `[1], [2]` on each of two lines is one list or two would be a guess.
        raise K.InputError("Several lines each hold nested lists. Put one pair of brackets around them all.")
    return lines[0] if len(lines) == 1 else lines


def _without_index(series: str) -> str:
    """The values of a printed pandas Series. Each stands after its label, and two spaces or more."""
    values = [re.split(r"\s{2,}", line.strip())[1:][-1:] for line in series.splitlines()]
    return f"[{', '.join(value for found in values for value in found)}]"


def _lines(text: str) -> list[list[Any]]:
    """Parse the brackets. Outside them, a line end or a semicolon starts a new list."""
    lines: list[list[Any]] = [[]]
    # For each open bracket: the token that opened it and the items so far.
    opened: list[tuple[str, list[Any]]] = []
    previous, may_be_pasted = "\n", "[" in text or "(" in text
    for token in _TOKEN.findall(text):
        items = opened[-1][1] if opened else lines[-1]
        if token[-1] in _CLOSER:
            limits.check("brackets inside one another", len(opened) + 1, _MOST_BRACKETS, "Remove some.")
            opened.append((token, []))
        elif token in _CLOSER.values():
            if not opened or _CLOSER[opened[-1][0][-1]] != token:
                raise K.InputError(f"There is a {token!r} with no bracket to match it.")
            opener, items = opened.pop()
            is_call = len(opener) > 1
            (opened[-1][1] if opened else lines[-1]).extend(items if is_call else [items])
        elif token == ";" and opened:
            raise K.InputError("There is a ';' inside brackets. Give each list its own: [[1, 2], [3, 4]].")
        elif token in ("\n", ";"):
            if not opened:
                lines.append([])
        elif token != ",":
            items.append(_number(token, may_be_pasted))
        elif previous == "," or not items:
            raise K.InputError("A number is missing before a comma. Add the number or remove the comma.")
        previous = token
    if opened:
        raise K.InputError(f"A {opened[-1][0]!r} is never closed. Add {_CLOSER[opened[-1][0][-1]]!r}.")
    return lines


def _number(token: str, may_be_pasted: bool) -> float:
    shown = repr(token if len(token) <= 30 else token[:30] + "…")
    if token.lower() in ("true", "false"):
        return float(token.lower() == "true")
    if not _NUMBER.fullmatch(token):
        paste = " From a program, paste one array or list of lists, as print(x.tolist()) gives it."
        advice = "Write numbers like 3, -0.5 or 1e-3." + paste * may_be_pasted
        raise K.InputError(f"{shown} is not a number. {advice}")
    if re.match(r"0\d", token):
        raise K.InputError(
            f"{shown} starts with a zero, like part of 1,000 or 1,05. Write those as 1000 and 1.05."
        )
    if math.isinf(float(token)) and "inf" not in token.lower():
        raise K.InputError(f"{shown} is too large for a float. The largest is about 1.8e308.")
    return float(token)


def as_whole(value: float) -> int:
    if not value.is_integer():
        raise K.InputError(f"Expected whole numbers, but got {value!r}.")
    if abs(value) > 2**53:
        raise K.InputError(f"Expected whole numbers of at most 15 digits, but got {value!r}.")
    return int(value)


def _refuse_decimal_commas(text: str) -> None:
    """`1,5 2,5` is two numbers in much of the world and four in the rest."""
    for run in re.split(r"[\[\](){}\n]", text):
        groups = [group for piece in re.split(r"[\s;]+", run) if (group := piece.strip(","))]
        with_commas = [group for group in groups if "," in group]
        if len(groups) > 1 and with_commas and all(re.fullmatch(r"[+-]?\d+(,\d+)?", each) for each in groups):
            raise one_number_or_two(with_commas[0][:30])


def one_number_or_two(group: str) -> K.InputError:
    one = group.replace(",", ".")
    if re.fullmatch(THOUSANDS, group):
        one = f"{group.replace(',', '')} or {one}"
    return K.InputError(
        f"{group!r} could be one number or two. Write {one} for one, or {group.replace(',', ', ')} for two."
    )


def depth_of(items: list[Any]) -> int:
    """How deep the lists go, once it is certain that every number is at the bottom."""
    depth = 1
    while any(isinstance(item, list) for item in items):
        for item in items:
            if not isinstance(item, list):
                raise K.InputError(
                    f"The number {item:g} is at the same depth as a list. "
                    "Every number must be inside the same number of brackets."
                )
        items, depth = [child for item in items for child in item], depth + 1
    return depth


def as_rows(rows: list[list[float]]) -> np.ndarray:
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise K.InputError(
                f"Rows must be equally wide, but row 0 has {len(rows[0])} and row {index} has {len(row)}."
            )
    return np.array(rows, dtype=np.float64)
