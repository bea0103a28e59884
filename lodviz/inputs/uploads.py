"""Uploaded files on their way to being the visitor's tensor."""

import io
import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import ChoiceNeeded, Reading, Request, is_recording, name_order, read_files
from lodviz.inputs.readers.reading import Names, listed
from lodviz.inputs.sources import Batch, Source

# The label of the control that stands for each argument of `lodviz.read`.
CONTROLS = {"by": "Id columns", "columns": "Value columns", "decimal": "Decimal mark", "sheet": "Sheet"}

# Parsing text takes some 20 times a file's size in memory, so a server reads large files one at a time.
_LARGE_MEGABYTES = 2
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Outcome:
    """A tensor or the reason there is none. A refusal is kept as text: its traceback would hold the table."""

    source: Source | None = None
    warning: str = ""
    refusal: str = ""
    needs: str = ""  # the one of CONTROLS, if any, that the file leaves open
    options: Sequence[str] = ()  # the answers to that
    offers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # what each control could take


class Upload:
    """One file, or several recordings. It is read again only when the choices change."""

    def __init__(self, files: Iterable[tuple[str, bytes]]) -> None:
        self.files = sorted(files, key=lambda file: name_order(file[0]))
        self.name = listed(name for name, _ in self.files)
        self._outcomes: dict[Request, Outcome] = {}

    def followed_by(self, files: Iterable[tuple[str, bytes]]) -> "Upload":
        """The upload after these files arrive. Recordings join recordings; any other file starts afresh."""
        files = list(files)
        if not all(is_recording(name) for name, _ in self.files + files):
            return Upload(files)
        return Upload(dict.fromkeys(self.files + files))  # the very same file twice is one

    def without(self, index: int) -> "Upload":
        return Upload(self.files[:index] + self.files[index + 1 :])

    def survey(self, sheet: str | None = None) -> Outcome:
        """What comes of reading with nothing chosen, which tells what there is to choose from."""
        return self._outcomes.get(Request(sheet=sheet)) or self.read(sheet=sheet)

    def read(
        self, by: Names = None, columns: Names = None, decimal: str | None = None, sheet: str | None = None
    ) -> Outcome:
        request = Request(
            None if by is None else tuple(by), tuple(columns) if columns else None, decimal, sheet
        )
        known = self._outcomes.get(request)
        if known and (known.source or known.refusal):
            return known
        outcome = self._attempt(request)
        if outcome.source:  # only the latest tensor is kept
            self._outcomes = {earlier: replace(old, source=None) for earlier, old in self._outcomes.items()}
        self._outcomes[request] = outcome
        return outcome

    def _attempt(self, request: Request) -> Outcome:
        try:
            megabytes = math.ceil(sum(len(content) for _, content in self.files) / 2**20)
            limits.check("megabytes in one upload", megabytes, limits.UPLOAD_MEGABYTES, "Choose fewer files.")
            with _ONE_AT_A_TIME if megabytes > _LARGE_MEGABYTES else nullcontext():
                reading = read_files([_Named(*file) for file in self.files], request)
            source = Source.of_file(self.name, _as_batch(reading))
            return Outcome(source, _naming_controls(reading.warning), offers=request.offers)
        except K.InputError as error:
            outcome = Outcome(refusal=_naming_controls(str(error)), offers=request.offers)
            if isinstance(error, ChoiceNeeded):
                return replace(outcome, needs=error.argument, options=list(dict.fromkeys(error.options)))
            return outcome


class _Named(io.BytesIO):
    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(content)
        self.name = name


def _naming_controls(message: str) -> str:
    for argument, label in CONTROLS.items():
        message = message.replace(f"`{argument}`", f"“{label}”")
    return message.removeprefix("load: ")


def _as_batch(reading: Reading) -> Batch:
    """The pages work on a matrix of floats, whatever a file's rows were."""
    data = reading.tensor.data
    dtype = np.float32 if data.dtype.kind == "f" and data.dtype.itemsize <= 4 else np.float64
    rows = np.ascontiguousarray(data, dtype).reshape(len(data), math.prod(data.shape[1:]))
    flattened = f" Each row of shape {data.shape[1:]} is laid out flat." * (data.ndim > 2)
    note = (reading.note + flattened).strip()
    return Batch(reading.tensor.with_data(rows), None, reading.columns, note, list(reading.ids) or ())
