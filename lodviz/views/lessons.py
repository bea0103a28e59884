"""Guided lessons: the list. lodviz/ui/lesson_list.py draws it, and lodviz/lessons/ holds the lessons."""

from lodviz.views import Page, View

PAGE = Page(
    "Lessons",
    intro="Short steps through the pages. You predict, and the kernels check. Your tensor is kept for you.",
    uses_tensor=False,
    view=lambda scenario: View(),
)
