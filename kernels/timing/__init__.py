"""Measured timings of every operator, against padding, bucketing and a loop. See docs/timing.md.

From a terminal, `python -m kernels.timing`. From Python:

>>> [case] = measure([Workload("row_conv", sequences=4, mean_length=5, width=8)]).select("main")
>>> case.timing("cpu", "padded", "forward").median > 0
True
"""

from .record import Record
from .suite import measure
from .workload import Workload

__all__ = ["Record", "Workload", "measure"]
