"""What a run measured, and its JSON form. docs/timing.md describes the format."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from ..tensor.errors import InputError
from .implementations import Backend, Direction
from .layouts import Layout

try:
    from msgspec import Meta
except ImportError:  # Only reading a record needs msgspec. A machine that just measures may lack it.

    def Meta(**limits: Any) -> None: ...  # type: ignore[no-redef]


FORMAT, VERSION = "lodviz-timing", 3
MAX_BYTES = 4_000_000

# A record may come from anyone. msgspec holds each field to its annotation.
Text = Annotated[str, Meta(max_length=300, pattern=r"^[^\x00-\x1f\x7f-\x9f\u2028-\u202e\ud800-\udfff]*\Z")]
Count = Annotated[int, Meta(ge=0, le=10**15)]
Number = Annotated[float, Meta(ge=0, le=1e15)]
Texts = Annotated[tuple[Text, ...], Meta(max_length=2_000)]

# Why a case was measured. "main" is the batch that was asked for, and "toy" is small enough for the
# reference loops. "size" and "skew" are sweeps. "target" checks a CUDA target, and "bandwidth" WebGPU's.
Purpose = Literal["main", "toy", "size", "skew", "target", "bandwidth"]


@dataclass(frozen=True)
class Timing:
    """Seconds a call: the median and the quartiles. The last three are for our GPU kernels only."""

    backend: Backend
    layout: Layout
    direction: Direction
    median: Number
    low: Number
    high: Number
    samples: Count
    kernel: Number | None = None
    launch: Number | None = None
    transfer: Number | None = None

    def __post_init__(self) -> None:
        if self.median < 1e-12 or not self.low <= self.median <= self.high:
            raise InputError("median must be above zero, and between low and high")
        if len({part is None for part in (self.kernel, self.launch, self.transfer)}) > 1:
            raise InputError("kernel, launch and transfer must be given together")

    @property
    def unsteady(self) -> bool:
        """The middle half of the samples spans more than half the median."""
        return self.high - self.low > self.median / 2


@dataclass(frozen=True)
class Case:
    """One workload, timed in every way that applied."""

    study: Purpose
    op: Text
    sequences: Count
    rows: Count
    longest: Count
    skew: Number
    width: Count
    taps: Count
    timings: tuple[Timing, ...]
    forward_bytes: Count | None = None  # input and output, if the operator only streams through them
    left_out: Texts = ()
    faults: Texts = ()  # an implementation that failed or gave another result has no timing
    hidden: Count | None = None  # of a recurrent layer, if it was given apart from the width

    def __post_init__(self) -> None:
        if not 1 <= self.sequences <= self.rows <= self.sequences * self.longest:
            raise InputError("rows must be from sequences to sequences × longest, and sequences at least 1")
        if len({(t.backend, t.layout, t.direction) for t in self.timings}) < len(self.timings):
            raise InputError("two timings have the same backend, layout and direction")

    @property
    def padding(self) -> float:
        """The share of the padded batch that is padding."""
        return 1 - self.rows / (self.sequences * self.longest)

    def timing(self, backend: str, layout: str, direction: str) -> Timing | None:
        wanted = (backend, layout, direction)
        return next((t for t in self.timings if (t.backend, t.layout, t.direction) == wanted), None)


@dataclass(frozen=True)
class Gpu:
    card: Text
    driver: Text
    memory_bytes: Count
    l2_bytes: Count
    copy_rate: Number


@dataclass(frozen=True)
class Adapter:
    """What WGSL kernels ran on. In a browser, `api` names the browser and `driver` its system."""

    name: Text
    api: Text
    driver: Text
    software: bool  # then it was no GPU, and its timings are the CPU's
    copy_rate: Number


@dataclass(frozen=True)
class Machine:
    cpu: Text
    threads: Count
    system: Text
    copy_rate: Number  # bytes read and written a second
    versions: Annotated[dict[Text, Text], Meta(max_length=50)]
    gpu: Gpu | None = None
    webgpu: Adapter | None = None
    browser: Adapter | None = None  # on the visitor's computer; the other fields describe the server

    @property
    def copy_rates(self) -> dict[str, float]:
        """The copy rate of each backend that had a device, with the GPUs first."""
        devices = {"browser": self.browser, "gpu": self.gpu, "webgpu": self.webgpu, "cpu": self}
        return {backend: device.copy_rate for backend, device in devices.items() if device}

    def is_software(self, backend: str) -> bool:
        """Whether this backend's GPU kernels really ran on a CPU."""
        adapter = {"webgpu": self.webgpu, "browser": self.browser}.get(backend)
        return bool(adapter and adapter.software)


@dataclass(frozen=True)
class Record:
    date: Text
    commit: Text | None = dataclasses.field(default=None, kw_only=True)
    machine: Machine
    cases: Annotated[tuple[Case, ...], Meta(max_length=2_000)] = ()
    notes: Texts = ()
    complete: bool = False

    def __post_init__(self) -> None:
        timed = {timing.backend for case in self.cases for timing in case.timings}
        for backend in timed & {"webgpu", "browser"} - self.machine.copy_rates.keys():
            raise InputError(f"{backend} timings need machine.{backend}, which says whether they are a GPU's")

    def select(self, study: str, op: str | None = None) -> list[Case]:
        return [case for case in self.cases if case.study == study and op in (None, case.op)]

    def to_json(self) -> str:
        """One line a case, so that two records can be compared line by line."""
        fields = as_fields(self)
        cases = ",\n".join(json.dumps(case, separators=(",", ":")) for case in fields.pop("cases"))
        head = json.dumps({"format": FORMAT, "version": VERSION, **fields}, indent=1)
        return f'{head[:-2]},\n "cases": [\n{cases}\n]}}\n'

    @classmethod
    def from_json(cls, text: str | bytes) -> "Record":
        """Read a record, or raise ValueError. Fields that this version does not know are ignored."""
        import msgspec

        if len(text) > MAX_BYTES:
            raise InputError(f"The record has {len(text):,} bytes, and the limit is {MAX_BYTES:,}.")
        fix = "Make one with `python -m kernels.timing --json FILE`."
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"This is not a timing record: it is not JSON ({error}). {fix}") from None
        if not isinstance(fields, dict) or fields.get("format") != FORMAT:
            raise InputError(f'This is not a timing record: its "format" is not "{FORMAT}". {fix}')
        if type(version := fields.get("version")) is not int or not 1 <= version <= VERSION:
            raise InputError(
                f"The record has version {version!r:.40}, but this lodviz reads versions 1 to {VERSION}. "
                "If the record is newer, update lodviz."
            )
        try:
            return msgspec.convert(fields, cls)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InputError(f"This timing record is damaged: {error!s:.300}. {fix}") from None


def as_fields(part: Record | Case) -> dict[str, Any]:
    """For JSON. A field with no value is left out."""
    return dataclasses.asdict(part, dict_factory=lambda items: {k: v for k, v in items if v is not None})
