"""Which thread of a launch does what. Tests check this against the shaders by putting NaN in their input."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..backends.webgpu.launch import BLOCK, Launch
from ..ops.sequence_pool.op import MODES
from ..tensor.errors import InputError


class Patch(NamedTuple):
    """The cells of a matrix where these rows and columns cross."""

    rows: range
    cols: Sequence[int]


class ThreadAccess(NamedTuple):
    """What one thread touches besides offsets and weights, by the names in the kernel's source."""

    team: int
    reads: dict[str, Patch]
    writes: dict[str, Patch]


class Teams:
    """The threads of one forward launch of row_conv, of pooling, or of a recurrent layer's steps.

    A team is `size` threads, one for each column, that work on the same rows of the array named `source`.
    Team i has rows `starts[i]:ends[i]`, and begins at thread `i * stride`. Any other thread is idle.

    >>> import numpy as np, kernels as K
    >>> x = K.LoDTensor(np.empty((5, 2), np.float32), [[0, 3, 5]])
    >>> teams = Teams(K.plan_launches(K.sequence_pool, x, "sum")[0])
    >>> teams.work(3).reads, teams.work(4)
    ({'x': Patch(rows=range(3, 5), cols=[1])}, None)
    """

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._n = n = {name: int(number) for name, number in launch.numbers.items()}
        self._arrays = {name: array for name, array in launch.arrays.items() if isinstance(array, np.ndarray)}
        if launch.name == "recurrent.forward":
            _, first, length = self._arrays["longest_first"][: launch.blocks].T
            low, high = n["first_step"], np.minimum(n["end_step"], length)
            low, high = (length - high, length - low) if n["reverse"] else (low, high)
            self.starts, self.ends = first + low, first + high
            self.source, self.size, self.stride = "a", min(n["hidden"], BLOCK), BLOCK
            return
        if launch.name == "row_conv.forward":
            self.starts, self.ends = np.arange(n["rows"]), np.arange(1, n["rows"] + 1)
        elif launch.name == "sequence_pool.forward":
            starts, ends, mode = self._arrays["offsets"][:-1], self._arrays["offsets"][1:], MODES[n["mode"]]
            self.starts = np.maximum(starts, ends - 1) if mode == "last" else starts
            self.ends = np.minimum(ends, starts + 1) if mode == "first" else ends
        else:
            raise InputError(
                f"Teams: launch is {launch.name}, but it must be row_conv.forward, sequence_pool.forward "
                "or recurrent.forward."
            )
        self.source, self.size, self.stride = "x", n["width"], n["width"]

    def work(self, thread: int) -> ThreadAccess | None:
        """What a thread, counted from the launch's first, reads and writes. None if it is idle."""
        if not 0 <= thread < self.launch.threads:
            raise InputError(f"Teams: thread is {thread}, but the launch has {self.launch.threads:,}.")
        n, (team, col) = self._n, divmod(thread, self.stride)
        if team >= len(self.starts) or col >= self.size:
            return None
        rows = range(int(self.starts[team]), int(self.ends[team]))
        if self.launch.name == "recurrent.forward":
            seq, hidden = int(self._arrays["longest_first"][team, 0]), n["hidden"]
            units = list(range(col, hidden, BLOCK))
            gates = [gate * hidden + unit for gate in range(n["cell"]) for unit in units]
            own = Patch(range(seq, seq + 1), units)
            reads = {"a": Patch(rows, gates), "h": Patch(own.rows, range(hidden))}
            writes = {"out": Patch(rows, units), "h": own}
            cell_state = {"c": own} if self.launch.arrays["c"].size else {}
            return ThreadAccess(team, reads | cell_state, writes | cell_state)
        if self.launch.name == "row_conv.forward":
            end = int(self._arrays["offsets"][self._arrays["row_ids"][team] + 1])
            rows = range(team, min(team + n["future_context"], end))
        return ThreadAccess(team, {"x": Patch(rows, [col])}, {"out": Patch(range(team, team + 1), [col])})
