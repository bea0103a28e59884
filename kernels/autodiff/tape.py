"""The tape, on which operations note how to send a gradient back.

Each traced array points to its tape, so threads never share one. Entries are stored in the order they
ran, so a plain loop from last to first computes every gradient without recursion.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..tensor.device import Array
from ..tensor.errors import InputError
from ..tensor.traced import Slot, Traced, value_of


class Gradient:
    """The gradient of one array, summed as contributions arrive."""

    __slots__ = ("owned", "slot", "value")

    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.value: Array = None
        self.owned = False  # only a buffer made here may be changed in place

    def buffer(self) -> tuple[Array, bool]:
        """Memory for a kernel to write, and whether it must add: only the first one assigns."""
        if self.value is not None:
            return self.total(), True
        self.value, self.owned = self.slot.xp.empty(self.slot.shape, self.slot.dtype), True
        return self.value, False

    def add(self, contribution: Array, is_new: bool = False) -> None:
        """`is_new` promises that nothing else holds the contribution, which can then become the sum."""
        if self.owned:
            self.value += contribution
            return
        if self.value is not None:
            contribution, is_new = self.value + contribution, True
        self.value, self.owned = self.slot.xp.asarray(contribution, self.slot.dtype), is_new

    def total(self) -> Array:
        """The sum so far, in memory of its own; zeros if nothing has arrived."""
        if self.value is None:
            self.value = self.slot.xp.zeros(self.slot.shape, self.slot.dtype)
        elif not self.owned:
            self.value = self.value.copy(order="C")
        self.owned = True
        return self.value


# A rule gets each output's gradient (None if nothing used it), then a Gradient to contribute to
# for each input (None if it is not traced).
Rule = Callable[..., None]
Entry = tuple[Rule, Sequence[Slot | None], Sequence[Slot | None]]  # a rule, its inputs and its outputs


def record(
    inputs: Sequence[Any], outputs: Sequence[Array], rule: Rule, reads: Sequence[Any] | None = None
) -> Sequence[Any]:
    """Note that `outputs` came from `inputs`; they come back traced if any input is.

    `reads` are the arrays whose values the rule needs, by default all of both. `vjp` returns only copies of
    them, and the pullback refuses to run if the caller has changed one.
    """
    tape = None
    sources: list[Slot | None] = []
    for array in inputs:
        if type(array) is not Traced or array.tape.entries is None:
            sources.append(None)
        elif tape is None or array.tape is tape:
            tape = array.tape
            sources.append(array.slot)
        else:
            raise InputError(
                "vjp: an operation got values from two different vjp calls. Gradients are first-order only."
            )
    if tape is None or tape.entries is None:
        return outputs
    if reads is None:
        reads = [*map(value_of, inputs), *outputs]
    tape.reads += reads
    if None in sources:
        for array in inputs:
            for read in reads:
                if read is array and hasattr(array, "strides"):  # a plain array, which its owner may change
                    tape.watch(array)
    if len(outputs) == 1:  # as for nearly every entry of a long tape
        result = Traced(outputs[0], tape)
        tape.entries.append((rule, tuple(sources), (result.slot,)))
        return [result]
    traced = [None if array is None else Traced(array, tape) for array in outputs]
    tape.entries.append((rule, sources, [None if array is None else array.slot for array in traced]))
    return traced


def walk_back(entries: list[Entry], gradients: dict[Slot | None, Gradient]) -> None:
    """Carry `gradients` from the last entry to the first, freeing each once it has been used."""
    for rule, inputs, outputs in reversed(entries):
        arrived, used = [], False
        for slot in outputs:
            gradient = gradients.pop(slot, None)
            arrived.append(value := None if gradient is None else gradient.value)
            used = used or value is not None
        if not used:
            continue
        targets: list[Gradient | None] = []
        repeats = []
        for slot in inputs:
            if slot is None:
                gradient = None
            elif (gradient := gradients.get(slot)) is None:
                gradient = gradients[slot] = Gradient(slot)
            elif gradient in targets:
                # One array given twice: a kernel must not get the same buffer for two outputs.
                repeats.append(gradient := Gradient(slot))
            targets.append(gradient)
        rule(*arrived, *targets)
        for repeat in repeats:
            if repeat.value is not None:
                gradients[repeat.slot].add(repeat.value)
