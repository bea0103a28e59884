"""Uploaded files: making the visitor's tensor from them, and keeping its edits when the roles change."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import edits
from lodviz.inputs.readers.request import ReadChoices, is_recording, listed, name_order
from lodviz.inputs.sources import Source

if TYPE_CHECKING:
    from lodviz.inputs.outcomes import Outcome

# Parsing text takes many times a file's size in memory, so a server reads large files one at a time.
_LARGE_BYTES = 2**21
_ONE_AT_A_TIME = threading.Lock()


class Upload:
    """One file, or several recordings. It is read again only when the choices change."""

    def __init__(self, files: Iterable[tuple[str, bytes]]) -> None:
        self.files = sorted(files, key=lambda file: name_order(file[0]))
        self.name = listed(name for name, _ in self.files)
        digest = hashlib.sha256()
        for name, content in self.files:  # a copy under another name is the same upload
            digest.update(hashlib.sha256(content).digest() + ascii(PurePath(name).suffix.lower()).encode())
        self.digest = digest.hexdigest()[:16]
        self._latest: tuple[ReadChoices, Outcome] | None = None

    def followed_by(self, files: Iterable[tuple[str, bytes]]) -> Upload:
        """The upload after these files arrive. Recordings join recordings; any other file starts afresh."""
        files = list(files)
        if not all(is_recording(name) for name, _ in self.files + files):
            return Upload(files)
        return Upload(dict.fromkeys(self.files + files))  # the very same file twice is one

    def without(self, index: int) -> Upload:
        return Upload(self.files[:index] + self.files[index + 1 :])

    def read(self, choices: ReadChoices) -> Outcome:
        latest = self._latest
        if latest is None or latest[0] != choices:
            latest = self._latest = choices, self._attempt(choices)
        return latest[1]

    def source(self, choices: ReadChoices) -> Source:
        outcome = self.read(choices)
        if outcome.batch is None:
            raise K.InputError(outcome.refusal)
        text = json.dumps(choices, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return Source.of_file(self.name, outcome.batch, upload=self, choices=text)

    def with_edits_of(self, before: Source, choices: ReadChoices) -> tuple[Source, int]:
        """The source with the edits made under other choices, and how many of those have no place in it."""
        source = self.source(choices)
        if not before.edits or before.entries.get("upload") is not self:
            return source, 0
        earlier = json.loads(before.entries["choices"])
        old, new = self._attempt(earlier), self.read(choices)
        has_same_steps = {**earlier, "columns": None} == {**choices, "columns": None}
        has_same_steps &= old.batch is not None and old.batch.tensor.lod == source.batch.tensor.lod
        old_cols, new_cols = _column_names(before), _column_names(source)
        kept = []
        for edit in before.edits:
            if not edits.is_cell(edit):
                kept.append(edit)
            elif old_cols[edit[1]] in new_cols:
                kept.append((edit[0], new_cols.index(old_cols[edit[1]]), edit[2]))
        if not has_same_steps:
            kept = _following_their_rows(kept, old, new)
        return source.edited(kept), len(before.edits) - len(kept)

    def _attempt(self, choices: ReadChoices) -> Outcome:
        from lodviz.inputs.outcomes import attempt  # pyarrow is slow to import

        with _ONE_AT_A_TIME if sum(len(each) for _, each in self.files) > _LARGE_BYTES else nullcontext():
            return attempt(self.files, choices)


def _column_names(source: Source) -> list[object]:
    return list(source.batch.col_labels or range(source.batch.tensor.shape[1]))


def _following_their_rows(changes: list[edits.Edit], old: Outcome, new: Outcome) -> list[edits.Edit]:
    """Move each edited cell to where its row of the file is now. Edits of rows or boundaries cannot move."""
    is_same_table = (old.header, old.sheets) == (new.header, new.sheets)
    if old.rows is None or new.rows is None or not is_same_table or not all(map(edits.is_cell, changes)):
        return []
    return [
        (int(moved), col, value)
        for row, col, value in changes
        for moved in np.flatnonzero(new.rows == old.rows[row])
    ]
