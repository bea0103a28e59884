"""What a run measured, and its JSON form. docs/timing.md describes the format."""

import dataclasses
import json
import typing
from dataclasses import dataclass
from typing import Any, Literal

from ..tensor.errors import InputError
from .implementations import Backend, Direction
from .layouts import Layout

FORMAT, VERSION = "lodviz-timing", 2
MAX_BYTES = 4_000_000
_LONGEST_TEXT, _LONGEST_LIST, _LARGEST_NUMBER = 300, 2_000, 1e15

# Why a case was measured: as asked; small enough for the reference loops; one point of a sweep; for one
# of CUDA's targets; for WebGPU's.
Purpose = Literal["main", "toy", "size", "skew", "target", "bandwidth"]


@dataclass(frozen=True)
class Timing:
    """Seconds a call: the median and the quartiles. The last three are for our GPU kernels only."""

    backend: Backend
    layout: Layout
    direction: Direction
    median: float
    low: float
    high: float
    samples: int
    kernel: float | None = None
    launch: float | None = None
    transfer: float | None = None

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

    study: Purpose  # the name that stored records have for it
    op: str
    sequences: int
    rows: int
    longest: int
    skew: float
    width: int
    taps: int
    timings: tuple[Timing, ...]
    forward_bytes: int | None = None  # input and output, if the operator only streams through them
    left_out: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # an implementation that failed or gave another result has no timing
    hidden: int | None = None  # of a recurrent layer, if it was given apart from the width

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
    card: str
    driver: str
    memory_bytes: int
    l2_bytes: int
    copy_rate: float


@dataclass(frozen=True)
class Adapter:
    """What the "webgpu" backend ran on."""

    name: str
    api: str
    driver: str
    software: bool  # then it was no GPU, and its timings are the CPU's
    copy_rate: float


@dataclass(frozen=True)
class Machine:
    cpu: str
    threads: int
    system: str
    copy_rate: float  # bytes read and written a second
    versions: dict[str, str]
    gpu: Gpu | None = None
    webgpu: Adapter | None = None

    @property
    def copy_rates(self) -> dict[str, float]:
        """By each of our backends that had a device here."""
        devices = {"cpu": self, "gpu": self.gpu, "webgpu": self.webgpu}
        return {backend: device.copy_rate for backend, device in devices.items() if device}

    @property
    def software_gpu(self) -> bool:
        return bool(self.webgpu and self.webgpu.software)


@dataclass(frozen=True)
class Record:
    date: str
    commit: str | None
    machine: Machine
    cases: tuple[Case, ...] = ()
    notes: tuple[str, ...] = ()
    complete: bool = False

    def __post_init__(self) -> None:
        if not self.machine.webgpu and any(
            t.backend == "webgpu" for case in self.cases for t in case.timings
        ):
            raise InputError("webgpu timings need machine.webgpu, which says whether they are a GPU's")

    @property
    def version(self) -> int:
        """The oldest format that holds it, so that as many releases as can will read it."""
        return VERSION if self.machine.webgpu or any(case.hidden for case in self.cases) else 1

    def select(self, study: str, op: str | None = None) -> list[Case]:
        return [case for case in self.cases if case.study == study and op in (None, case.op)]

    def to_json(self) -> str:
        """One line a case, so that two records can be compared line by line."""
        fields = dataclasses.asdict(
            self, dict_factory=lambda items: {k: v for k, v in items if v is not None}
        )
        cases = ",\n".join(json.dumps(case, separators=(",", ":")) for case in fields.pop("cases"))
        head = json.dumps({"format": FORMAT, "version": self.version, **fields}, indent=1)
        return f'{head[:-2]},\n "cases": [\n{cases}\n]}}\n'

    @classmethod
    def from_json(cls, text: str | bytes) -> "Record":
        """Read a record, or raise ValueError. Fields that this version does not know are ignored."""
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
            return _read(cls, fields, "record")
        except ValueError as error:
            raise InputError(f"This timing record is damaged: {error} {fix}") from None


def _read(kind: Any, value: Any, where: str) -> Any:
    """`value` as the type `kind`, which is one of the annotations above."""
    origin, options = typing.get_origin(kind), typing.get_args(kind)

    def require(ok: bool, rule: str) -> None:
        if not ok:
            found = "missing" if value is None else f"{value!r:.60}"
            raise InputError(f"{where} is {found}, but it must be {rule}.")

    if type(None) in options:
        return None if value is None else _read(options[0], value, where)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        require(type(value) is dict, "an object")
        fields = {
            field.name: _read(field.type, value.get(field.name), f"{where}.{field.name}")
            for field in dataclasses.fields(kind)
            if field.name in value or field.default is dataclasses.MISSING
        }
        try:
            return kind(**fields)
        except ValueError as error:
            raise InputError(f"in {where}, {error}.") from None
    if origin is tuple:
        require(type(value) is list and len(value) <= _LONGEST_LIST, f"a list of at most {_LONGEST_LIST:,}")
        return tuple(_read(options[0], item, f"{where}[{index}]") for index, item in enumerate(value))
    if origin is dict:
        require(type(value) is dict and len(value) <= 50, "an object with at most 50 entries")
        return {
            _read(str, key, f"a name in {where}"): _read(str, value[key], f"{where}.{key}") for key in value
        }
    if origin is Literal:
        require(value in options, f"one of {', '.join(options)}")
    elif kind is str:
        fits = type(value) is str and len(value) <= _LONGEST_TEXT and value.isprintable()
        require(fits, f"one line of text, of at most {_LONGEST_TEXT} characters")
    elif kind is bool:
        require(type(value) is bool, "true or false")
    else:
        fits = type(value) in (int, kind) and 0 <= value <= _LARGEST_NUMBER
        require(fits, f"a {'whole ' * (kind is int)}number from 0 to {_LARGEST_NUMBER:g}")
    return value
