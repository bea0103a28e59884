"""Measured timings of every operator, against padding, bucketing and a loop. See docs/timing.md.

From a terminal, `python -m kernels.timing`. From Python:

>>> [case] = measure([Workload("row_conv", sequences=4, mean_length=5, width=8)]).select("main")
>>> case.timing("cpu", "padded", "forward").median > 0
True
"""
# ruff: noqa: F401

from ..backends.webgpu.browser import RUNNER, browser_plan
from . import browser, report, suite, targets
from .bench import Bench, Trial
from .layouts import BUCKET, Layout
from .record import MAX_BYTES, Case, Record, Timing
from .suite import measure
from .workload import OPERATORS, Workload
