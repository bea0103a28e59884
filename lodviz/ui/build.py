"""The controls that make the visitor's tensor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from lodviz.inputs.settings import SettingError
from lodviz.inputs.sources import FILE, KINDS, Source
from lodviz.ui import fields, visitor
from lodviz.ui.messages import problem, wording
from lodviz.ui.upload import upload_controls


def from_settings(kind: str) -> None:
    """Draw the fields of one of `KINDS` and make the tensor. A refusal leaves the tensor as it was."""
    owner, settings, now = f"{visitor.SOURCE_KIND}.{kind}", KINDS[kind].settings, visitor.current()
    places = fields.draw(owner, settings)
    entries = fields.entries(owner, settings)
    try:
        if (now.source.kind, now.source.entries) != (kind, entries):
            visitor.build(Source.of(kind, **entries))
    except Exception as error:
        with places.get(error.name if isinstance(error, SettingError) else "", next(iter(places.values()))):
            problem(wording(error))


# Each way to make a tensor: its label, and what draws its controls and calls `visitor.build`.
SOURCES: dict[str, tuple[str, Callable[[], Any]]] = {
    kind: (KINDS[kind].label, partial(from_settings, kind)) for kind in KINDS
} | {FILE: ("A file of your own", upload_controls)}


def source_controls() -> Any:
    kind = fields.store().get(visitor.SOURCE_KIND, visitor.current().source.kind)
    labels = {kind: label for kind, (label, _) in SOURCES.items()}
    st.selectbox(
        "Build from", list(labels), format_func=labels.__getitem__, **fields.bound(visitor.SOURCE_KIND, kind)
    )
    return SOURCES[kind][1]()
