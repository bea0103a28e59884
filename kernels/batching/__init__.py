"""`check_batching`: does a sequence's result depend on the rest of its batch?

check.py takes the arguments, and nested.py makes a batch of an inner level. probes.py makes batches and runs
f on them, and results.py and layouts.py find each sequence's rows in what comes back. rounding.py and
half_precision.py say which differences count. search.py looks for one, with extremes.py for far longer and
larger neighbours, and read_ahead.py for rows that read later ones. causes.py shrinks and explains it,
layers.py finds it in a model, and report.py puts it in words.
"""
