"""What frames every page: the style sheet, the sidebar and the tensor's popover."""

from importlib import resources
from itertools import groupby
from typing import Any

import streamlit as st

from lodviz.inputs import sources
from lodviz.state import catalog
from lodviz.ui import saved, visitor

# In a component, the style sheet applies before the first picture. `st.html` is loaded later than that.
_style_sheet = st.components.v2.component(
    "lodviz_style",
    css=(resources.files(__package__) / "style.css").read_text(encoding="utf-8"),
    js="export default () => {}",
    isolate_styles=False,
)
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


def frame(title: str) -> None:
    st.set_page_config(f"{title} · lodviz", _ICON, layout="wide", initial_sidebar_state=200)
    _style_sheet(key="browser-style")


def presenter_style(presenter: bool) -> None:
    if presenter:
        st.html(f"<style>{_PRESENTER_STYLE}</style>")


def sidebar() -> None:
    here = visitor.current().page
    duplicate = "Build" if here == "Start" else "Start"  # these are one page, which is listed once
    listings = [listing for name, listing in catalog.PAGES.items() if name != duplicate]
    with st.sidebar, st.container(key="pages"):
        for group, members in groupby(listings, key=lambda listing: listing.group):
            is_open = group == catalog.PAGES[here].group
            with st.expander(group, is_open, type="compact") if group else st.container():
                for listing in members:
                    st.page_link(listing.script, label=listing.label, width="stretch")


def tensor_popover(source: sources.Source) -> None:
    """Say which tensor is in use, and offer others."""
    with (
        st.popover(saved.shape(source), icon=":material/table_rows:", size="medium", key="tensor"),
        st.container(gap="xsmall"),
    ):
        st.caption("Your tensor is the same on every page. Try another:")
        look: dict[str, Any] = {"width": "stretch", "size": "medium"}
        for name, (example, _) in sources.EXAMPLES.items():
            st.button(example, f"example.{name}", on_click=use_example, args=[name], **look)
        uploads, in_use = saved.recent_uploads(), getattr(source.entries.get("upload"), "digest", None)
        others = [name for name in uploads if "recipe" in uploads[name] and name != in_use]
        for name in others[:_UPLOADS_OFFERED]:
            label, recipe = f"Your upload: {uploads[name]['shape']}", uploads[name]["recipe"]
            st.button(label, f"kept.{name}", on_click=_reopen, args=[recipe], **look)
        if uploads:
            st.button("Delete uploads from this browser", "delete", on_click=saved.delete_uploads, **look)
        st.page_link(catalog.PAGES["Build"].script, label="Build your own", icon=":material/edit:")


def use_example(name: str) -> None:
    with visitor.undoable("tensor change", trial=True):
        visitor.use(sources.example(name))


def _reopen(recipe: Any) -> None:
    visitor.current().reopening = recipe
