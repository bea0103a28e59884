from lodviz.ui import show
from lodviz.ui.timings import results
from lodviz.views.timings import PAGE

show(PAGE, below=results)
