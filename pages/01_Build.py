from lodviz.ui import show
from lodviz.ui.build import source_controls
from lodviz.views.build import PAGE

show(PAGE, controls=source_controls)
