"""Streamlit imports this file once, for the server. It then runs it for each view of the first page."""

import streamlit as st

from lodviz import server

if __name__ == "__main__":
    from lodviz.ui import show
    from lodviz.ui.build import source_controls
    from lodviz.views.start import PAGE

    show(PAGE, controls=source_controls)
else:
    app = st.App(__file__, routes=server.ROUTES, lifespan=lambda _: server.started(st.get_option))
