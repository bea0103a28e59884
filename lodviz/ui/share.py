"""The Share popover. A file is made only when its button is clicked."""

from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

import streamlit as st

from lodviz.export import downloads
from lodviz.export.script import script
from lodviz.state import catalog
from lodviz.state.links import Link
from lodviz.ui.lesson_step import lesson_step
from lodviz.ui.visitor import Shown


def share(shown: Shown | None, link: Link | None, omission: str) -> None:
    with st.popover("Share", icon=":material/share:", size="medium"), st.container(width=420):
        if omission:
            st.text(
                f"{omission} Send the tensor as a file"
                + (f", with this link for {'the rest' if link.file else 'the settings'}." if link else ".")
            )
        if shown:
            with st.container(horizontal=True, gap="xsmall"):
                for label, (name, make) in files(shown).items():
                    st.download_button(
                        label, make, name, on_click="ignore", icon=":material/download:", size="medium"
                    )
        if link:  # last, since a long one would push the buttons out of sight
            lesson_step(link, _base(link.page))
            st.caption("A link to this view")
            with st.container(key="link"):
                st.code(link.url(_base(link.page)), None, wrap_lines=True)


def files(shown: Shown) -> dict[str, tuple[str, Callable[[], str | bytes]]]:
    """What can be downloaded: a label, then the file's name and how to make it."""
    stem, run = shown.page.lower(), shown.view.run
    offered: dict[str, tuple[str, Callable[[], str | bytes]]] = {}
    if run:
        labels = shown.scenario.batch.row_labels
        offered["Python script"] = (
            f"lodviz_{stem}.py",
            partial(script, catalog.PAGES[shown.page].label, run),
        )
        offered["Results (CSV)"] = (f"{stem}.csv", partial(downloads.as_csv, run.results, labels))
        offered["Results (.npz)"] = (f"{stem}.npz", partial(downloads.as_npz, run.results))
    figures = shown.view.figures
    for number, figure in enumerate(figures, start=1):
        suffix = str(number) if len(figures) > 1 else ""
        offered[f"Picture {suffix}".strip() + " (SVG)"] = (f"{stem}{suffix}.svg", figure.to_svg)
        offered[f"Picture {suffix}".strip() + " (offline HTML)"] = (f"{stem}{suffix}.html", figure.to_html)
    if catalog.load(shown.page).reads_tensor(shown.scenario):
        offered["The tensor (.npz)"] = (
            "tensor.npz",
            partial(downloads.as_tensor_file, shown.scenario.tensor),
        )
    return offered


def _base(page: str) -> str:
    """Where the visitor reaches the app, a proxy's prefix included."""
    address = urlsplit(st.context.url or "")
    return address._replace(
        path=address.path.rstrip("/").removesuffix(f"/{page}"), query="", fragment=""
    ).geturl()
