from lodviz.ui import show
from lodviz.ui.unrolling import loop_source
from lodviz.views.recurrent_unrolling import PAGE

show(PAGE, below=loop_source)
