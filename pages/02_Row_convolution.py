from lodviz.ui import show
from lodviz.views.row_convolution import PAGE

show(PAGE)
