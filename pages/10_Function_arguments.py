from lodviz.ui import show
from lodviz.views.function_arguments import PAGE

show(PAGE)
