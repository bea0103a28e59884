"""The Start page's signposts."""

import streamlit as st

from lodviz import catalog
from lodviz.scenario import Scenario
from lodviz.ui import visit
from lodviz.views.start import NEXT


def where_next(scenario: Scenario) -> None:
    present = catalog.present()
    stops = [(present[name], words) for name, words in NEXT.items() if name in present]
    if visit.current().presenter:
        return
    with st.container(horizontal=True, gap="xsmall"):
        for listing, words in stops:
            with st.container(border=True, gap=None, width=186, height="stretch"):
                st.page_link(listing.script, label=f"**{listing.label}**")
                st.caption(words)
