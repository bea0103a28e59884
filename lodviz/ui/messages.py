"""Tell the visitor what went wrong, in literal text and never with a traceback."""

import html
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

# What the library raises for bad input. Its messages are written for people, so they are shown word for word.
REFUSALS = (ValueError, TypeError)
FAULT = "Something went wrong in lodviz itself"


def problem(message: str) -> None:
    """Show a message. `st.error` would read it as Markdown, and it may quote what the visitor typed."""
    st.html(f'<div class="lodviz-problem" role="alert">{html.escape(message[:2000])}</div>')


def wording(error: Exception) -> str:
    if isinstance(error, REFUSALS):
        return str(error)
    logging.getLogger(__name__).error("A page failed", exc_info=error)
    return f"{FAULT} ({type(error).__name__}). The server's log has the details."


@contextmanager
def guard() -> Iterator[None]:
    """Turn an error in this block into a message in its place. The rest of the page is still drawn."""
    try:
        yield
    except Exception as error:  # Streamlit's rerun and stop signals are not Exceptions, so they pass
        problem(wording(error))
