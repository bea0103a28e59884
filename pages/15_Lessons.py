from lodviz.ui import show
from lodviz.ui.lesson_list import lesson_list
from lodviz.views.lessons import PAGE

show(PAGE, below=lesson_list)
