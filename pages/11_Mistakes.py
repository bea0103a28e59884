from lodviz.ui import show
from lodviz.views.mistakes import PAGE

show(PAGE)
