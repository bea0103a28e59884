"""The stage in a notebook, where the kernel answers each action through anywidget."""

from collections.abc import Callable, Mapping
from typing import Any

import anywidget
import numpy as np
import traitlets

from lodviz import kernels as K
from lodviz.inputs import gestures
from lodviz.inputs.choosing import chosen_by
from lodviz.inputs.gestures import Action, Editable
from lodviz.inputs.sources import Batch

from . import page
from .answers import after_pointing, answer, point_of
from .figure import Figure
from .panels.chosen import fits


class EditableFigure(anywidget.AnyWidget):
    """What `show(..., edit=True)` returns. The tensors that it was given are never changed.

    arguments: by name, as they now stand. `observe(callback, "arguments")` reports each edit.
    figure: the picture as it now stands. Its `tensors` has the results too.
    """

    _esm = page.script(page.static("widget.js"))
    _css = page.stylesheet()
    answer = traitlets.Dict().tag(sync=True)
    arguments = traitlets.Dict()

    def __init__(self, draw: Callable[[dict[str, Any]], Figure], arguments: Mapping[str, Any]) -> None:
        self._draw, self._answers = draw, 0
        self.figure = self._editable(draw(dict(arguments)))
        super().__init__(arguments=dict(arguments), answer=self._answer())
        self.on_msg(lambda widget, action, buffers: self.act(action))

    def act(self, action: Action) -> None:
        """Carry out one of the stage's actions, and answer it."""
        if action["number"] <= self._answers:
            return
        self._answers, refusal = action["number"], ""
        try:
            self._carry_out(action)
        except Exception as error:  # the function is the user's own, so any error of it is worth showing
            refusal = error.message if isinstance(error, K.Refusal) else f"{type(error).__name__}: {error}"
        self.answer = self._answer() | {"refusal": refusal}

    def _carry_out(self, action: Action) -> None:
        figure = self.figure
        if "name" in action:
            arguments = self._edited(action)
            with np.errstate(all="ignore"):
                self.figure = self._editable(self._draw(arguments), figure.seq).at(figure.window)
            if figure.point and self.figure.has_cell(*figure.point):
                self.figure = self.figure.replace(point=figure.point)
            self.arguments = arguments
        elif "point" in action or "window" in action:
            point = "point" in action and point_of(action)
            seq = figure.sequence_at(*point) if point else None
            self.figure = after_pointing(figure if seq is None else figure.replace(seq=seq), action)
        elif batch := self._batch(figure):
            self.figure = figure.replace(seq=chosen_by(action, batch, figure.seq), point=None, first_step=0)

    def _edited(self, action: Action) -> dict[str, Any]:
        name, tensors = action["name"], self.figure.tensors
        edited = gestures.changed(tensors[name], action, self.figure.seq)
        if name not in self._inputs(self.figure):  # the result of a reset shows its target
            return self.arguments | {"target_lod": edited.lod.tolist()}
        changes = {name: edited}
        # Tensors that share a LoD go on sharing it.
        if "cell" not in action and isinstance(edited, K.LoDTensor):
            for other, tensor in self._inputs(self.figure).items():
                if isinstance(tensor, K.LoDTensor) and tensor.lod == tensors[name].lod:
                    changes[other] = gestures.changed(tensor, action, self.figure.seq)

        def updated(name: str, value: Any) -> Any:
            if isinstance(value, tuple) and name not in changes:
                return tuple(updated(f"{name}_{place}", each) for place, each in enumerate(value))
            return changes.get(name, value)

        return {name: updated(name, value) for name, value in self.arguments.items()}

    def _inputs(self, figure: Figure) -> dict[str, Any]:
        return figure.run.inputs if figure.run else figure.tensors

    def _batch(self, figure: Figure) -> Batch | None:
        return next((Batch(x) for x in self._inputs(figure).values() if isinstance(x, K.LoDTensor)), None)

    def _editable(self, figure: Figure, seq: int | None = None) -> Figure:
        editable = {}
        for name, tensor in self._inputs(figure).items():
            if isinstance(tensor, K.LoDTensor):
                editable[name] = gestures.fully_editable(tensor, groups=True)
            elif isinstance(tensor, np.ndarray) and tensor.ndim:
                editable[name] = gestures.WITH_ROWS
        if figure.run and "target_lod" in figure.run.arguments:
            results = {name: out for name, out in figure.run.results.items() if isinstance(out, K.LoDTensor)}
            editable |= {name: Editable((), len(out.lod)) for name, out in results.items()}
        lod = batch.tensor.lod if (batch := self._batch(figure)) else None
        seq = None if lod is None or fits(lod) else min(seq or 0, lod.sequences - 1)
        return figure.replace(editable=editable, seq=seq)

    def _answer(self) -> dict[str, Any]:
        batch = None if self.figure.seq is None else self._batch(self.figure)
        return answer(self.figure, batch, self.figure.seq) | {"answers": self._answers}

    def save(self, path: Any) -> None:
        """Write the picture as it now stands, as HTML or SVG."""
        self.figure.save(path)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A viewer with no kernel shows the plain figure."""
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"text/html": self.figure.replace(editable={})._repr_html_()}, metadata
