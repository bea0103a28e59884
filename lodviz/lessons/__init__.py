"""The guided lessons: Markdown files whose steps are links to the pages. docs/teaching.md has the format.

To add one of ours, put its file in course/ and its id in `library.LESSONS`. Links and students' progress
name a step by its number, so a new step goes at the end. No answer is stored: the page computes it.

>>> place = Place.read("row-conv.4")
>>> place.question.mark(place.question.solution).right
True
"""

from lodviz.lessons.library import LESSONS
from lodviz.lessons.place import Place, places

__all__ = ["LESSONS", "Place", "places"]
