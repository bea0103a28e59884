"""JSON and JSON Lines: nested lists of numbers, or records."""

import io
import json
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import padding
from lodviz.inputs.readers.nested import NestedLists, read_lists
from lodviz.inputs.readers.reading import (
    USE_A_PART,
    Place,
    Reading,
    Request,
    choose_one,
    listed,
    sentences,
    shown,
)

_CHARACTERS_AT_ONCE = 2**16  # Python's objects take some 20 times the room of their text


def read_json(file: IO[bytes], request: Request) -> Reading:
    with _as_text(file) as stream:
        text = stream.read()
    if not text.strip():
        raise K.InputError("The file is empty.")
    _check_size(text)
    value = _parse(text)
    if isinstance(value, dict):
        return _from_object(value, request)
    if not isinstance(value, list):
        raise K.InputError(f"The file must hold a list, such as [[1, 2], [3]], but it holds {shown(value)}.")
    return _from_items([value], lambda item: f"Item [{item}]", request)


def read_json_lines(file: IO[bytes], request: Request) -> Reading:
    """A few lines at a time, so that the whole is never held as text or as Python's objects."""
    blanks = array("q")  # for each blank line, how many items come before it

    def blocks(stream: IO[str]) -> Iterator[list[Any]]:
        count = 0
        while lines := stream.readlines(_CHARACTERS_AT_ONCE):
            _check_size("".join(lines))
            items: list[Any] = []
            for number, line in enumerate(lines, count + len(blanks)):
                if line.isspace():
                    blanks.append(count + len(items))
                else:
                    items.append(_parse(line.rstrip("\n"), number, one_line=True))
            count += len(items)
            limits.check_tensor(count, 1)
            limits.check("lines", count + len(blanks), limits.LINES, USE_A_PART)
            if items:
                yield items
        if not count:
            raise K.InputError("The file is empty.")

    with _as_text(file) as stream:
        return _from_items(
            blocks(stream), lambda item: f"Line {item + 1 + bisect_right(blanks, item)}", request
        )


@contextmanager
def _as_text(file: IO[bytes]) -> Iterator[IO[str]]:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    stream = io.TextIOWrapper(file, encoding)
    try:
        yield stream
    finally:
        stream.detach()  # or the caller's file would be closed with it


def _check_size(text: str) -> None:
    """Counting the punctuation shows whether parsing is affordable."""
    limits.check("values", text.count(","), limits.CELLS + limits.ROWS, USE_A_PART)
    containers = text.count("[") + text.count("{")
    limits.check("lists and records", containers, limits.ROWS + limits.SEQUENCES, USE_A_PART)


def _parse(text: str, lines_before: int = 0, one_line: bool = False) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = f"Line {lines_before + error.lineno}, column {error.colno}"
        raise K.InputError(f"{place} is not valid JSON: {_fault(error, one_line)}") from None
    except ValueError as error:  # a key twice, or a number of thousands of digits
        raise K.InputError(
            f"{f'Line {lines_before + 1}' if one_line else 'The file'} cannot be read. {error}"
        ) from error
    except RecursionError:
        raise K.InputError(f"The lists are nested too deeply. The limit is {limits.DEPTH} levels.") from None


def _fault(error: json.JSONDecodeError, one_line: bool) -> str:
    """The cause in the terms of someone who edits the file, where the parser only says what it expected."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 60].split("\n")[0]
    if "\0" in error.doc:
        return "the file has NUL characters. Save it again as UTF-8."
    if rest.startswith(("//", "/*", "#", "```")):
        return f"{shown(rest)} is a comment or a code fence. Remove it."
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("]", "}"))):
        return "there is a comma after the last item. Remove it."
    if rest.startswith("'"):
        return "text must be in double quotation marks. From Python, write the file with json.dump."
    if error.msg == "Extra data" and not one_line:
        return "more follows the first value. For one value a line, end the file's name in .jsonl."
    if not error.doc[error.pos :].strip():
        fix = "For one value over several lines, end the file's name in .json." if one_line else ""
        return sentences("it ends before its brackets close.", fix)
    return f"{error.msg.removesuffix(' at')}, at {shown(rest)}."


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise K.InputError(f"An object has the key {shown(twice)} twice. Remove or rename one.")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _from_object(fields: dict[str, Any], request: Request) -> Reading:
    """{"data": ..., "lod": ...}, a table stored as columns, or an object with the batch under one key."""
    lists = {name: value for name, value in fields.items() if isinstance(value, list)}
    if not lists:
        raise K.InputError(
            f"The file's object holds no list. Its keys are {listed(fields) or 'none'}. "
            'From pandas, write it with to_json(orient="records").'
        )
    cuts = [name for name in lists if name in ("lod", "offsets", "lengths")]
    sizes = {len(value) for value in lists.values()}
    is_flat = not any(isinstance(item, list | dict) for value in lists.values() for item in value[:1])
    has_mask = any(padding.mask_names(name, lists) for name in lists)
    if has_mask and is_flat and request.by is None:  # a tokenizer's output for one text
        return _from_items([[lists]], lambda _: "The object", request)
    is_table = (
        request.by is not None
        or has_mask
        or (request.columns is None and is_flat and len(sizes) == 1 and not cuts)
    )
    if is_table and len(lists) > 1:
        if len(sizes) > 1:
            raise K.InputError(f"The columns must be equally long, but their lengths are {sorted(sizes)}.")
        from lodviz.inputs.readers.json_records import read_columns

        return read_columns(lists, lambda item: f"Item [{item}]", request)
    if len(cuts) == 1 and len(lists) == 2:
        [name] = set(lists) - set(cuts)
        rows = read_lists([lists[name]], lambda _: f"Key {shown(name)}").tensor
        if len(rows.lod) > 1:
            raise K.InputError(f"The rows under {shown(name)} differ in width.")
        if cuts == ["lengths"]:
            return padding.cut_by_lengths(rows.data, lists["lengths"])
        return Reading(K.LoDTensor(rows.data, lists[cuts[0]]))
    if len(lists) > 1 or list(request.columns or ()) == list(lists):
        name = choose_one(list(lists), request.columns, "list")
        request = Request(request.by, decimal=request.decimal)
    else:
        [name] = lists
    return _from_items([lists[name]], lambda item: f"Item {shown(name)}[{item}]", request)


def _from_items(blocks: Iterable[list[Any]], place: Place, request: Request) -> Reading:
    """The items of the outermost list, some at a time. The first of them say what kind they all are."""
    blocks = iter(blocks)
    first = next(blocks)
    kinds, blocks = set(map(type, first)), chain([first], blocks)
    if dict in kinds:
        from lodviz.inputs.readers.json_records import read_records  # only tables need Arrow

        return read_records(blocks, place, request)
    request.refuse_choices("nested lists")
    is_one_sequence = bool(kinds) and list not in kinds
    lists = NestedLists(place, holds_numbers=is_one_sequence)
    for block in blocks:
        lists.extend(block)
    return lists.reading()
