"""Plotly, safe to use on any thread. Import it from here.

Plotly uses pandas if it finds it in `sys.modules`, even while another visitor's thread is halfway through
importing it. Our own import waits for that one to end. It takes half a second, which a page with no chart
is spared.
"""

import pandas  # noqa: F401
import plotly.graph_objects as go
from plotly.subplots import make_subplots

__all__ = ["go", "make_subplots"]
