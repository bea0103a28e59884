"""`check_batching`: does a sequence's result depend on the rest of its batch?

check.py checks the arguments, and starts a search for each level of nesting (nested.py).
search.py looks for two batches in which one sequence gets different results. It also tries much longer
    or larger neighbours (extremes.py), and changes later rows (read_ahead.py).
batches.py makes those batches, and tester.py runs f on them.
results.py and layouts.py find each sequence's rows in what f returns.
rounding.py and half_precision.py decide whether a difference is more than rounding.
causes.py finds the smallest example and the cause, layers.py the layer, and report.py writes the report.
"""
