from lodviz.ui import show
from lodviz.views.sparse_multiply import PAGE

show(PAGE)
