"""Find the mask, and take the padding off."""

import re

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.readers.names import MASKS
from lodviz.inputs.readers.numbers import is_whole
from lodviz.inputs.readers.roles import Roles
from lodviz.inputs.readers.steps import Steps


def without_padding(roles: Roles, steps: Steps) -> Steps:
    """The steps that the mask keeps. A mask that numbers the documents of a pack also cuts it."""
    if roles.request.mask is None:
        _find(roles, steps)
    for i in filter(steps.is_level_of, roles.mask):
        if (real := _real_steps(steps, i, i in roles.inverted)) is None:
            raise K.InputError(f"The mask {roles.cells.name(i)} must hold 0 or 1 for each step.")
        steps = steps.only(real)
        if steps[i].max(initial=0) > 1:
            steps = steps.cut(steps.runs(steps[i], gap=0))
    return steps


def has_filler(roles: Roles, steps: Steps, where: np.ndarray, besides: int) -> bool:
    """Whether these steps look like padding: some column of values is constant there, and only there."""

    def is_constant(x: np.ndarray) -> bool:
        return len(x) > 0 and bool(((x == x[0]) | (x != x)).all())

    for i in roles.values[:9]:
        if i != besides and i in steps and roles.usual[i] not in MASKS:
            fill, rest = steps[i][where], steps[i][~where]
            if is_constant(fill) and not is_constant(rest) and (len(fill) > 1 or not (fill > 0).any()):
                return True
    return False


def _find(roles: Roles, steps: Steps) -> None:
    """Take a mask that has a usual name and fits the data. Ask about any other that may be one."""
    cells, names = roles.cells, roles.table.names
    numeric = [i for i in roles.undecided() if cells.kinds[i] in ("numbers", "booleans")]
    columns = filter(steps.is_level_of, numeric)
    for i in sorted(columns, key=lambda i: (roles.usual[i] not in MASKS, -len(names[i]))):
        usual, inverted = roles.usual[i] in MASKS, roles.usual[i] == "padding"
        is_hinted = re.search("(?i)mask|valid", names[i])
        if not usual and (roles.usual[i] or not (is_hinted or steps.are_equally_long)):
            continue
        if (real := _real_steps(steps, i, inverted)) is None:
            if usual:
                has_its_shape = cells[i].size == steps.lod.rows  # raises if a list has a fault
                problem = "is not 0 or 1 throughout" if has_its_shape else "does not have one item a step"
                roles.ask(i, f"is named as a mask, but {problem}", {"use no mask": {"mask": []}})
            continue
        counts = steps.counts(real)
        on_right = not steps.goes_back(~real).any()
        on_one_side = on_right or not steps.goes_back(real).any()
        any_full, any_empty = (counts == steps.lod.lengths).any(), not counts.all()
        hides_filler, keeps_filler = (has_filler(roles, steps, where, i) for where in (~real, real))
        # A batch is padded to its longest sequence, or on the right. An inverted mask shows neither.
        has_right_sense = any_full or (on_right and not any_empty) or steps[i].min(initial=0) < 0
        if usual and on_one_side and (hides_filler or (has_right_sense and not keeps_filler)):
            roles.assign(i, roles.mask)
            roles.inverted.update([i] if inverted else [])
            return
        gives_lengths = on_right and any_full and not any_empty and np.ptp(counts) > 0
        is_likely = is_hinted or gives_lengths or (on_one_side and (hides_filler or keeps_filler))
        if usual or (is_likely and not real.all()):
            answers = {
                "keep the steps where it is true": {"mask": cells.table.keys([i])},
                "keep those where it is false": {"mask": [f"~{names[i]}"]},
                "use no mask": {"mask": []},
            }
            roles.ask(i, "may mark padding, but it is not sure which steps are real", answers)


def _real_steps(steps: Steps, i: int, inverted: bool) -> np.ndarray | None:
    """Where a mask shows real steps, or None if the column cannot be their mask."""
    if i not in steps or (x := steps[i]).ndim > 1:
        return None
    low, high = x.min(initial=0), x.max(initial=0)
    if low < 0 and high == 0:  # it is added to attention's scores, so 0 keeps a step
        return x == 0 if ((x == 0) | (x == low)).all() else None
    if low < 0 or not is_whole(x):
        return None
    if high <= 1:
        return (x > 0) != inverted
    documents = steps.only(x > 0)
    gaps = np.diff(documents[i].astype(np.int64))[documents.inside]
    return x > 0 if not inverted and np.isin(gaps, (0, 1)).all() and x[x > 0].min() == 1 else None
