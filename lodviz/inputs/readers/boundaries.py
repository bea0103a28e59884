"""Find the column that says where sequences end, and cut the steps by it."""

from dataclasses import replace
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.readers.masks import has_filler
from lodviz.inputs.readers.names import BOUNDARIES, FLAGS, ID_NAME, usual_role
from lodviz.inputs.readers.numbers import is_whole
from lodviz.inputs.readers.roles import Roles
from lodviz.inputs.readers.steps import Steps

_PER_STEP = ["positions", "sequence ids"]
_PER_SEQUENCE = ["lengths", "offsets", "starts", "ends"]


def cut_at_boundaries(roles: Roles, steps: Steps) -> Steps:
    cells = roles.cells
    if cells.request.boundaries is None:
        _find(roles, steps)
    for i in roles.boundaries:
        usual = usual_role(cells.table.names[i], ())
        forms = [usual] if usual in BOUNDARIES else [*_PER_SEQUENCE, *_PER_STEP, *FLAGS]
        cuts = {cut.lod: cut for form in forms if (cut := _cut(roles, steps, i, form))}
        if len(cuts) != 1:
            problem = "in more than one way. Rename it, as lengths or offsets" if cuts else "in no way"
            raise K.InputError(f"As boundaries, {cells.name(i)} fits {cells.name(roles.main())} {problem}.")
        [steps] = cuts.values()
    return steps


def _find(roles: Roles, steps: Steps) -> None:
    """Take boundaries that have a usual name and fit the data. Ask about any others that may be meant."""
    cells, values = roles.cells, roles.cells.name(roles.main())
    _ask_about_flags(roles, steps)
    columns = [i for i in roles.undecided() if roles.usual[i] not in FLAGS]
    # Once a mask has removed the padding, a single length for each sequence is not needed.
    columns = [i for i in columns if i in cells.lists or (cells.kinds[i] == "numbers" and not roles.mask)]
    named = [i for i in columns if roles.usual[i] in BOUNDARIES]
    cuts = {i: cut for i in named if (cut := _cut(roles, steps, i, roles.usual[i]))}
    if steps.stored is None:  # in a table of steps, a `length` that does not fit is an ordinary value
        columns = named = list(cuts) if steps.inside.any() else []
    ignore: dict[str, Any] = {"ignore it": {"boundaries": []}}
    for i in columns:
        if i in named and not cuts and (i in cells.lists or steps.are_equally_long):
            roles.ask(i, f"is named as {roles.usual[i]}, but does not fit the steps of {values}", ignore)
        if i in cuts:
            is_in_doubt = not _is_sure(roles, steps, i, cuts)
        else:
            is_in_doubt = not cuts and not roles.usual[i] and _looks_like_boundaries(roles, steps, i)
        if is_in_doubt:
            use = {"cut by it": {"boundaries": cells.table.keys([i])}}
            problem = f"may say where the sequences in {values} end, or their padding"
            if _is_square(steps):
                problem += ". If the batch has time on its first axis, transpose it first"
            roles.ask(i, problem, use | ignore)
    for i in named:  # the cuts agree, so the first is used and the others are dropped
        roles.assign(i, roles.boundaries if i == next(iter(cuts), None) else [])


def _ask_about_flags(roles: Roles, steps: Steps) -> None:
    """A flag such as `done` may end a sequence, or be a value like any other."""

    def may_cut(i: int, form: str) -> bool:
        if roles.usual[i] not in (form, "") or not (cut := _cut(roles, steps, i, form)):
            return False
        has_pieces = cut.lod.sequences > steps.lod.sequences and np.median(cut.lod.lengths) > 1
        return roles.usual[i] == form or (has_pieces and not roles.cells.ids)

    if found := [i for i in roles.undecided() if any(may_cut(i, form) for form in FLAGS)]:
        use = [i for i in found if roles.usual[i]] or found[:1]
        answers = {"cut by it": {"boundaries": roles.table.keys(use)}, "ignore it": {"boundaries": []}}
        roles.ask(use[0], "may mark the first or the last step of each sequence", answers)


def _is_square(steps: Steps) -> bool:
    """Whether a padded batch would have this shape with time first, too."""
    return steps.stored is not None and steps.are_equally_long and steps.lod.sequences**2 == steps.lod.rows


def _is_sure(roles: Roles, steps: Steps, i: int, cuts: dict[int, Steps]) -> bool:
    """Whether a column with a usual name can cut the steps without a question. `cuts` has all that fit."""
    cut = cuts[i]
    if any(other.lod != cut.lod for other in cuts.values()):
        return False
    if roles.usual[i] == "positions" and len(cuts) == 1 and not roles.mask:
        packs = cut.lod[-2]  # a 0 at the end of a pack may be padding
        return not (cut.lod.lengths[packs[1:][np.diff(packs) > 1] - 1] == 1).any()
    if i in roles.cells.lists or cut.lod == steps.lod or (steps.are_equally_long and not _is_square(steps)):
        return True
    return _removes_filler(roles, steps, i)


def _looks_like_boundaries(roles: Roles, steps: Steps, i: int) -> bool:
    """Whether a column with no usual name fits, and would change the sequences."""
    if i == roles.main():
        return False
    if i not in roles.cells.lists:
        return _removes_filler(roles, steps, i) or _reaches_full_length(roles, steps, i)
    if i not in steps:
        forms = _PER_SEQUENCE
    elif steps.cells.kinds[i] == "numbers" and steps[i].size and steps[i].min() <= 1 < steps[i].max():
        forms = _PER_STEP
    else:
        forms = ["positions"]
    cuts = (_cut(roles, steps, i, form) for form in forms)
    return any(cut and steps.lod.sequences < cut.lod.sequences <= 0.7 * cut.lod.rows for cut in cuts)


def _reaches_full_length(roles: Roles, steps: Steps, i: int) -> bool:
    """Whether numbers could be the lengths of a batch that is padded to its longest, with any filler."""
    is_id = ID_NAME.fullmatch(roles.table.names[i])
    if is_id or not steps.are_equally_long or (real := _within_length(roles, steps, i)) is None:
        return False
    lengths = steps.counts(real)
    return 0 < lengths.min() < lengths.max() == steps.lod.lengths[0] and (np.diff(lengths) != 1).any()


def _removes_filler(roles: Roles, steps: Steps, i: int) -> bool:
    real = _within_length(roles, steps, i)
    return real is not None and has_filler(roles, steps, ~real, i)


def _cut(roles: Roles, steps: Steps, i: int, form: str) -> Steps | None:
    """The steps as this column leaves them, or None if it does not fit them in this form."""
    if form in FLAGS:
        return _cut_at_flags(steps, i, form, is_named=roles.usual[i] == form)
    if i not in steps.cells.lists:
        real = _within_length(roles, steps, i) if form == "lengths" else None
        return None if real is None else steps.only(real)
    pieces = None if steps.stored is None else _pieces(steps, i, form)
    return None if pieces is None else steps.cut(pieces)


def _cut_at_flags(steps: Steps, i: int, form: str, is_named: bool) -> Steps | None:
    if i not in steps or steps.cells.kinds[i] not in ("numbers", "booleans") or (x := steps[i]).ndim > 1:
        return None
    edges = steps.lod.offsets[:-1] if form == "first steps" else steps.lod.offsets[1:] - 1
    if not (is_named or x[edges[steps.lod.lengths > 0]].all()) or not ((x == 0) | (x == 1)).all():
        return None
    pieces = steps.runs(np.cumsum(x) - (x if form == "last steps" else 0), gap=0)
    if steps.stored is None and (not steps.cells.ids or pieces.sequences == steps.lod.sequences):
        return replace(steps, lod=K.LoD([*list(steps.lod)[:-1], pieces.offsets]))  # no level is gained
    return steps.cut(pieces)


def _within_length(roles: Roles, steps: Steps, i: int) -> np.ndarray | None:
    """The real steps, by one length for each sequence. The filler shows on which side the padding is."""
    lod = steps.lod
    if steps.stored is None:  # the length is repeated on each of its rows
        lengths = steps[i]
        fits = not np.diff(lengths)[steps.inside].any()
    else:
        fits = len(lod) == 1 and bool((steps.cells[i] <= lod.lengths).all())
        lengths = steps.cells[i][lod.row_ids] if fits else steps.cells[i]
    if not fits or not is_whole(lengths) or ((lengths < 0) | (lengths > lod.lengths[lod.row_ids])).any():
        return None
    first, last = lod.positions < lengths, lod.positions >= lod.lengths[lod.row_ids] - lengths
    return last if not has_filler(roles, steps, ~first, i) and has_filler(roles, steps, ~last, i) else first


def _pieces(steps: Steps, i: int, form: str) -> K.LoD | None:
    """How a column of lists would cut each sequence."""
    sizes, lod = steps.lod.lengths, steps.cells.lod(i)
    if lod is None or steps.cells.kinds[i] != "numbers" or len(lod) > 1 or lod.sequences != len(sizes):
        return None
    if form in _PER_STEP and i not in steps:
        return None
    x = steps[i] if form in _PER_STEP else steps.cells[i]
    if x.size != len(x) or not is_whole(x) or (x < 0).any():
        return None
    x, counts = x.ravel().astype(np.int64), lod.lengths
    if form == "positions":
        pieces = steps.runs(x, gap=1)
        return pieces if (x[pieces.offsets[:-1]] == x[:1]).all() else None
    if form == "sequence ids":
        if steps.goes_back(x).any():
            return None
        if len(sizes) == 1 and len(x) and x[0] == 0 and x[-1] <= 2 * len(x):  # a number left out is empty
            return K.LoD.from_lengths([[x[-1] + 1], np.bincount(x)])
        return steps.runs(x, gap=0)
    if form in ("starts", "ends"):  # offsets without their last number, or their first
        x = np.insert(x, lod.offsets[1:], sizes) if form == "starts" else np.insert(x, lod.offsets[:-1], 0)
        counts = counts + 1
    if form != "lengths":
        firsts = counts.cumsum() - counts
        if not counts.all() or x[firsts].any():
            return None
        x, counts = np.delete(np.diff(x), firsts[1:] - 1), counts - 1
    sums = np.diff(np.r_[0, x.cumsum()][np.r_[0, counts.cumsum()]])
    shortest = 1 if form in ("starts", "ends") else 0  # or else whole offsets would fit those forms too
    return K.LoD.from_lengths([counts, x]) if (x >= shortest).all() and (sums == sizes).all() else None
