from lodviz.ui import show
from lodviz.views.gradients import PAGE

show(PAGE)
