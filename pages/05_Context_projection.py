from lodviz.ui import show
from lodviz.views.context_projection import PAGE

show(PAGE)
