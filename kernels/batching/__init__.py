"""`check_batching`: does a sequence's result depend on the rest of its batch?

probes.py makes batches and runs f on them, rounding.py says which differences count,
check.py looks for one, causes.py shrinks and explains it, and report.py puts it in words.
"""
