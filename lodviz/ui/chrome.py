"""What frames every page: the style sheet, the sidebar and the tensor's popover."""

from importlib import resources
from itertools import groupby
from typing import Any

import streamlit as st

from lodviz.inputs import sources
from lodviz.state import catalog
from lodviz.ui import address, visitor

_STYLE = (resources.files(__package__) / "style.css").read_text(encoding="utf-8")
# Not an emoji, whose table is slow to load, nor a Material icon, which the browser fetches from Google.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path fill="#0072b2" d="M1 1h9v4H1z"/>'
    '<path fill="#e69f00" d="M1 6h14v4H1z"/><path fill="#009e73" d="M1 11h5v4H1z"/></svg>'
)
_UPLOADS_OFFERED = 3
_PRESENTER_STYLE = """
html { font-size: 20px !important; }
[data-testid="stSidebar"], [data-testid="stExpandSidebarButton"] { display: none; }
"""


def frame(title: str, presenter: bool) -> None:
    st.set_page_config(f"{title} · lodviz", _ICON, layout="wide", initial_sidebar_state=200)
    st.html(f"<style>{_STYLE}{_PRESENTER_STYLE if presenter else ''}</style>")


def sidebar() -> None:
    here = visitor.current().page
    twin = "Build" if here == "Start" else "Start"  # these are one page, which is listed once
    listings = [listing for name, listing in catalog.PAGES.items() if name != twin]
    with st.sidebar, st.container(key="pages"):
        for group, members in groupby(listings, key=lambda listing: listing.group):
            is_open = group == catalog.PAGES[here].group
            with st.expander(group, is_open, type="compact") if group else st.container():
                for listing in members:
                    st.page_link(listing.script, label=listing.label, width="stretch")


def tensor_popover(source: sources.Source) -> None:
    """Say which tensor is in use, and offer others."""
    with (
        st.popover(_shape(source), icon=":material/table_rows:", size="medium", key="tensor"),
        st.container(gap="xsmall"),
    ):
        st.caption("Your tensor is the same on every page. Try another:")
        look: dict[str, Any] = {"width": "stretch", "size": "medium"}
        for name, (example, _) in sources.EXAMPLES.items():
            st.button(example, f"example.{name}", on_click=use_example, args=[name], **look)
        for name, upload in _other_uploads(source):
            st.button(f"Your upload: {_shape(upload)}", f"kept.{name}", on_click=_reopen, args=[name], **look)
        st.page_link(catalog.PAGES["Build"].script, label="Build your own", icon=":material/edit:")


def use_example(name: str) -> None:
    with visitor.undoable("tensor change", trial=True):
        visitor.use(sources.example(name))


def _reopen(name: str) -> None:
    with visitor.undoable("tensor change", trial=True):
        address.reopen(name)


def _other_uploads(source: sources.Source) -> list[tuple[str, sources.Source]]:
    """The last few files that the server keeps for this visitor, each as it was last read and edited."""
    kept = list(visitor.everywhere().tensors.items())
    files = {each.entries["name"]: (name, each) for name, each in kept if each.kind == sources.FILE}
    return [(name, each) for name, each in files.values() if each != source][-_UPLOADS_OFFERED:]


def _shape(source: sources.Source) -> str:
    lod, (rows, width) = source.batch.tensor.lod, source.batch.tensor.shape
    levels = f", {len(lod)} levels" if len(lod) > 1 else ""
    return f"{lod.sequences:,} sequence{'s' * (lod.sequences != 1)}, {rows:,} × {width:,}{levels}"
