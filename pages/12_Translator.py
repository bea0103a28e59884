from lodviz.ui import show
from lodviz.views.translator import PAGE

show(PAGE)
