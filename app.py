"""The app's first page. The others are in pages/."""

from lodviz.ui import show
from lodviz.ui.build import start_controls
from lodviz.ui.start import where_next
from lodviz.views.start import PAGE

show(PAGE, controls=start_controls, below=where_next)
