from lodviz.ui import show
from lodviz.views.lod_reset import PAGE

show(PAGE)
