from lodviz.ui import show
from lodviz.views.pooling_and_nesting import PAGE

show(PAGE)
