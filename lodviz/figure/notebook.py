"""The grid in a notebook: `show`, and the display of a bare LoDTensor."""

import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from functools import partial, wraps
from importlib.util import find_spec
from typing import Any

import numpy as np

from lodviz import kernels as K

from . import Figure, Panel, Sign, Sweep
from .arguments import drawable, drawable_arguments, taking_drawable
from .tracing.run import Run


def show(subject: Any, /, *args: Any, edit: bool = False, **kwargs: Any) -> Any:
    """Draw a tensor, or a function's arguments and results with every number traced.

    A tensor may be a LoDTensor, an array, a list of matrices, or from PyTorch: plain, jagged or packed.
    `show(x)` takes any option of `lodviz.figure.Panel`, such as `layout="padded"` or `row_labels=words`.
    `show(f, *args, **kwargs)` runs one of the operators, or your own function built from them. A PyTorch
    layer is drawn too, but not traced. `title=` gives either kind of figure a heading.
    The figure displays itself in Jupyter, and `.save("figure.html")` or `.save("figure.svg")` writes it.
    With `edit=True` its inputs can be changed by hand, and read back from `.arguments`.

    >>> x = K.LoDTensor([[1.0], [2.0], [3.0]], [[0, 2, 3]])
    >>> show(K.row_conv, x, [[1.0], [10.0]])
    <Figure of x, filter, out>
    """
    if not callable(subject):
        if args:
            raise K.InputTypeError(
                f"show: got a {type(subject).__name__} and {len(args)} more arguments. "
                "Show one tensor, or put the function first: show(K.row_conv, x, filter)."
            )
        options = {"name": "x", **kwargs}
        arguments = {options["name"]: drawable(subject, lists=True)}
        draw = partial(_tensor, options)
    else:
        title = None if "title" in _parameters(subject) else kwargs.pop("title", None)
        f, given = _by_name(subject, args, kwargs)
        arguments = drawable_arguments(subject, given)
        draw = partial(_call, subject, taking_drawable(f, given), title)
    if not edit:
        return draw(arguments)
    if find_spec("anywidget") is None:
        raise ImportError("show: edit=True needs anywidget. Run: pip install anywidget")
    from .widget import EditableFigure

    return EditableFigure(draw, arguments)


def _tensor(options: dict[str, Any], arguments: dict[str, Any]) -> Figure:
    return Figure([[Panel(tensor=arguments[options["name"]], **options)]], whole_heatmaps=True)


def _call(subject: Any, f: Callable[..., Any], title: str | None, arguments: dict[str, Any]) -> Figure:
    run = Run(f, arguments)
    lod = next((t.lod for t in run.tensors.values() if isinstance(t, K.LoDTensor | K.Packed)), None)
    declared = K.declaration_of(subject).per_sequence
    inputs = [_panel(name, tensor, lod, declared, given=True) for name, tensor in run.inputs.items()]
    results = [_panel(name, tensor, lod, declared, given=False) for name, tensor in run.results.items()]
    arrow = Sign("→", getattr(subject, "__name__", type(subject).__name__).removeprefix("<lambda>"))
    made: list[Panel | Sign] = [arrow, *results]
    rows: list[list[Panel | Sign]] = [[*inputs, *made]] if len(run.tensors) <= 4 else [[*inputs], made]
    frames = [Sweep(panel.name) for panel in results[:1]]
    return Figure(rows, frames=frames, run=run, whole_heatmaps=True, title=title)


def _parameters(f: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(getattr(f, "forward", f)).parameters  # a PyTorch layer's are forward's
    except ValueError:  # a built-in function, which does not say
        return {}


def _by_name(
    f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """`f` and its arguments, such that all of them can be passed by name, even to `def f(*tensors)`."""
    names = [name for name, each in _parameters(f).items() if each.kind < each.VAR_POSITIONAL]
    names = [names[place] if place < len(names) else f"arg{place}" for place in range(len(args))]
    if twice := kwargs.keys() & names:
        raise K.InputTypeError(f"show: {min(twice)} is given both by position and by name.")

    @wraps(f)
    def call(**named: Any) -> Any:
        return f(*[named.pop(name) for name in names], **named)

    return call, dict(zip(names, args)) | kwargs


def _panel(name: str, tensor: Any, lod: K.LoD | None, declared: Collection[str], given: bool) -> Panel:
    """Roles go by the library's names, since a shape can match the number of sequences by chance."""
    plain = not isinstance(tensor, K.LoDTensor | K.Packed)
    stem = name.removeprefix("grad_").rstrip("_0123456789")
    usual = stem in ("h", "c", "h_n", "c_n", "boot", "final") or (stem == "out" and not given)
    state = name in declared or usual
    one_each = lod is not None and state and np.shape(tensor)[:1] == (lod.sequences,)
    one_each = one_each and (plain or getattr(tensor, "lod", None) == getattr(lod, "outer", None))
    row_seq = "each" if one_each else None
    if name.startswith("grad"):
        return Panel(name, tensor, role="gradient", row_seq=row_seq)
    return Panel(
        name, tensor, role="weight" if plain and given and not one_each else "value", row_seq=row_seq
    )


def display_tensors_as_grids() -> None:
    """Teach a running IPython to draw a LoDTensor, so that `kernels` itself needs no display code."""
    if shell := sys.modules["IPython"].get_ipython():
        shell.display_formatter.formatters["text/html"].for_type(K.LoDTensor, lambda x: show(x)._repr_html_())
