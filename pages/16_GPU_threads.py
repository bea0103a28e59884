from lodviz.ui import show
from lodviz.ui.kernel_editor import kernel_editor, writing_switch
from lodviz.views.gpu_threads.page import PAGE

show(PAGE, controls=writing_switch, below=kernel_editor)
