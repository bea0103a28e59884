from lodviz.ui import show
from lodviz.ui.training import train
from lodviz.views.train_a_model import PAGE

show(PAGE, below=train)
