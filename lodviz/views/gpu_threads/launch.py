"""A window onto the launch that works through a batch's rows, ragged or padded."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Labels
from lodviz.figure.layouts.threads import DrawnArray, DrawnRow, State, Thread, draw_launch
from lodviz.figure.style.canvas import Drawing
from lodviz.figure.style.text import count
from lodviz.views.gpu_threads.counts import GATES, OpSizes, padded_sizes

MAX_ROWS, MAX_COLS, MAX_BLOCKS = 16, 12, 4
FOLDED_SEQUENCES, FOLDED_ROWS = 3, 6  # when the whole batch does not fit: how many, and the rows of each
# Of a larger padded batch, only the sequences from the window's first on are laid out.
PLANNED_ROWS, PLANNED_CELLS = 2_000_000, 64_000_000


def _indices(indices: Sequence[int]) -> str:
    if len(indices) == 1:
        return str(indices[0])
    if indices[-1] - indices[0] == len(indices) - 1:
        return f"{indices[0]}:{indices[-1] + 1}"
    return f"({', '.join(map(str, indices))})"


def rows_drawn(width: int) -> int:
    """Of a row convolution: about two blocks' worth."""
    return min(MAX_ROWS, max(3, 2 * K.BLOCK // width))


class LaunchWindow:
    """One half of the picture. Its `lod` holds the sequences from `first` on, as they are stored.

    The window is at sequence `seq`, from its `step` and from column `col`.
    """

    def __init__(
        self, x: K.LoDTensor, call: OpSizes, seq: int, padded: bool, step: int = 0, col: int = 0
    ) -> None:
        self.step, self.col = step, col
        self.x, self.call, self.padded, self.name = x, call, padded, "padded" if padded else "ragged"
        stored = self.lengths = x.lod.lengths
        self.longest = int(stored.max(initial=0))
        self.first, self.labels = 0, Labels(len(stored))
        threads = len(stored) * (K.BLOCK if call.op in GATES else call.width)
        self.folded = len(stored) * max(self.longest, 1) > MAX_ROWS or threads > MAX_BLOCKS * K.BLOCK
        if padded:
            rows = min(PLANNED_ROWS, PLANNED_CELLS // max(call.width, 4 * call.hidden))
            most = max(rows // max(self.longest, 1), FOLDED_SEQUENCES + 1)
            if len(stored) > most:
                self.first = min(seq, len(stored) - FOLDED_SEQUENCES)
            stored = np.full(min(len(stored) - self.first, most), self.longest)
        self.lod, self.seq = K.LoD.from_lengths([stored]), seq - self.first
        self.whole = len(stored) == len(self.lengths)
        self.launches = call.plan(stored)
        kernel = "recurrent.forward" if call.op in GATES else f"{call.op}.forward"
        self.place = next((at for at, each in enumerate(self.launches) if each.name == kernel), None)
        self.teams = None if self.place is None else K.Teams(self.launches[self.place])
        self.in_pieces = call.op == "sequence_pool" and len(self.launches) > 1

    def _seq_of(self, row: int) -> int:
        return int(self.lod.offsets.searchsorted(row, "right")) - 1

    def _real_end(self, seq: int) -> int:
        return int(self.lod.offsets[seq] + self.lengths[self.first + seq])

    def _drawn_row(self, row: int, values: bool) -> DrawnRow:
        seq = self._seq_of(row)
        start, end = self.lod.offsets[seq : seq + 2].tolist()
        padding, own = row >= self._real_end(seq), self.x.lod.offsets[self.first + seq] + row - start
        numbers = self.x.data[own, self._cols(self.call.width)].tolist() if values and not padding else ()
        return DrawnRow(self.first + seq, row, padding, numbers, opens=row == start, closes=row == end - 1)

    def _cols(self, width: int) -> range:
        return range(width)[max(min(self.col, width - MAX_COLS), 0) :][:MAX_COLS]

    def _sequences(self) -> range:
        """Those that are drawn."""
        total = self.lod.sequences
        first = max(0, min(self.seq, total - FOLDED_SEQUENCES))
        return range(first, min(first + FOLDED_SEQUENCES, total)) if self.folded else range(total)

    def _drawn_rows(self, values: bool) -> Iterator[DrawnRow]:
        if self.call.op == "row_conv" and (self.folded or self.lod.rows * self.call.width > 3 * K.BLOCK):
            # A thread reads only the next few rows, so it is enough to draw the rows around a boundary.
            size = rows_drawn(self.call.width)
            first = max(0, min(int(self.lod.offsets[self.seq]) + self.step, self.lod.rows - size))
            yield from (
                self._drawn_row(row, values) for row in range(first, min(first + size, self.lod.rows))
            )
            return
        for seq in self._sequences():
            start, end = self.lod.offsets[seq : seq + 2].tolist()
            if start == end:
                yield DrawnRow(self.first + seq, words="empty")
                continue
            rows = list(range(start, min(end, start + MAX_ROWS)))
            if self.folded and end - start > FOLDED_ROWS:
                real = self._real_end(seq)
                ends = {start, end - 1} | ({real - 1, real} if real < end else {start + 1, end - 2})
                ends |= {start + self.step} if seq == self.seq else set()
                rows = sorted(row for row in ends if start <= row < end)
            for row, after in pairwise([*rows, end]):
                yield self._drawn_row(row, values)
                if after == row + 2:
                    yield self._drawn_row(row + 1, values)
                elif after > row + 2:
                    yield DrawnRow(self.first + seq, words=f"⋮ {after - row - 1:,} rows")

    def _owner(self, teams: K.Teams, team: int) -> int:
        """The sequence that a team works for."""
        by_sequence = self.call.op == "sequence_pool" and not self.in_pieces
        return team if by_sequence else self._seq_of(int(teams.starts[team]))

    def state(self, teams: K.Teams, team: int) -> State:
        real = self._real_end(self._owner(teams, team))
        if teams.ends[team] <= real:
            return "working"
        return "partly wasted" if teams.starts[team] < real else "wasted"

    def _thread(
        self, teams: K.Teams, block: int, lane: int, source: DrawnArray, target: DrawnArray
    ) -> Thread:
        who = f"Thread {lane} of block {block:,}"
        if (work := teams.work(block * K.BLOCK + lane)) is None:
            return Thread("idle", f"{who} is idle: a block always has {K.BLOCK}, and no work is left for it.")
        seq, state = self._owner(teams, work.team), self.state(teams, work.team)
        label, padding = self.labels[self.first + seq], int(teams.ends[work.team]) - self._real_end(seq)
        does = {
            "working": f"works on {label}",
            "partly wasted": f"works on {label}, then on {count(padding, 'row')} of padding",
            "wasted": f"is wasted on {label}'s padding",
        }[state]
        read, written = (
            ", ".join(
                f"{target.title if name == 'out' else name}[{_indices(patch.rows)}, {_indices(patch.cols)}]"
                for name, patch in patches.items()
                if patch.rows
            )
            for patches in (work.reads, work.writes)
        )
        writes = target.keys(*work.writes["out"])
        written += "" if writes else " (not drawn)"
        says = f"{who} {does}. It reads {read or 'nothing'} and writes {written}."
        return Thread(state, says, self.first + seq, source.keys(*work.reads[teams.source]), writes)

    def count_threads(self) -> tuple[int, Counter[State]]:
        """The blocks of the whole batch's launch, and its threads of each kind."""
        if (teams := self.teams) is None:
            return 0, Counter()
        blocks, busy, wasted, touched = teams.launch.blocks, teams.launch.busy, 0, 0
        if self.padded:
            sizes, _ = padded_sizes(self.call, len(self.lengths), self.longest)
            _, blocks, busy = next(size for size in sizes if size.name == teams.launch.name)
            # Every sequence has the same teams as the first.
            own, lengths = (teams.ends <= self.longest) & (teams.ends > 0), np.sort(self.lengths)
            wasted = teams.size * int(lengths.searchsorted(teams.starts[own], "right").sum())
            touched = teams.size * int(lengths.searchsorted(teams.ends[own], "left").sum())
        kinds: dict[State, int] = {
            "working": busy - touched,
            "partly wasted": touched - wasted,
            "wasted": wasted,
            "idle": blocks * K.BLOCK - busy,
        }
        return blocks, +Counter(kinds)

    def draw(self) -> tuple[list[Drawing], bool]:
        """The picture, and whether it leaves anything out."""
        call, teams = self.call, self.teams
        recurrent = call.op in GATES
        widths = (GATES[call.op] * call.hidden, call.hidden) if recurrent else (call.width, call.width)
        cols = [self._cols(width) for width in widths]
        lines = list(self._drawn_rows(values=not recurrent))
        results = [line._replace(values=()) for line in lines]
        rows = [line.row for line in lines if line.row is not None]
        shown: list[int] = []  # the teams that work on those rows
        if teams:
            for row in rows:
                shown += np.flatnonzero((teams.starts <= row) & (row < teams.ends)).tolist()
            if call.op == "sequence_pool":
                shown = sorted(set(shown)) if self.in_pieces else list(self._sequences())
                owners = [self._owner(teams, team) for team in shown]
                results = [
                    DrawnRow(self.first + seq, team, self.in_pieces and self.state(teams, team) == "wasted")
                    for team, seq in zip(shown, owners)
                ]
        read, written = ("a" if recurrent else "x"), ("pieces" if self.in_pieces else "out")
        source = DrawnArray(f"{self.name}_{read}", read, lines, cols[0])
        target = DrawnArray(f"{self.name}_{written}", written, results, cols[1])
        total, kinds = self.count_threads()
        blocks = {}
        if teams:
            wanted = sorted({(team * teams.stride + col) // K.BLOCK for team in shown for col in target.cols})
            last = [total - 1] * (self.whole and not recurrent)  # the one with idle threads
            for block in [*[each for each in wanted if each not in last][: MAX_BLOCKS - len(last)], *last]:
                blocks[block] = [self._thread(teams, block, lane, source, target) for lane in range(K.BLOCK)]
        title = f"{self.name.title()}: {count(total, 'block')} of {K.BLOCK} threads"
        summary = " · ".join(f"{amount:,} {state}" for state, amount in kinds.items())
        cut = len(rows) < self.lod.rows or len(blocks) < total or max(widths) > MAX_COLS
        return draw_launch(self.name, title, summary, source, blocks, total, target, self.labels), cut
