"""What a server that has just started loads before it can show a page."""

import pytest

from tests import ROOT, run_python

pytestmark = pytest.mark.slow
OPEN = f"""
import sys
from streamlit.testing.v1 import AppTest
from lodviz.state import catalog
from lodviz.ui import warmup

warmup.start = lambda: None
app = AppTest.from_file({str(ROOT / "app.py")!r}, default_timeout=120)

def open_page(name):
    app.switch_page(catalog.PAGES[name].script)
    app.query_params = {{}}
    app.run()
    assert not app.exception and app.session_state["connection"].kept["visitor"].shown.page == name, name
"""


def test_the_first_picture_waits_for_no_slow_import_and_no_page_for_a_compiler():
    run_python(
        OPEN
        + """
open_page("Start")
assert not {"numba", "pandas", "pyarrow", "scipy"} & sys.modules.keys()

from numba.core.dispatcher import Dispatcher

asked, compile = [], Dispatcher.compile
Dispatcher.compile = lambda kernel, signature: asked.append(kernel) or compile(kernel, signature)
for name in catalog.PAGES:
    open_page(name)
    assert not asked, (name, asked)
"""
    )
