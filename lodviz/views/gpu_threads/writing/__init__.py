"""Write the kernel: exercises in which a student's WGSL runs in their own browser.

Python plans each run and marks the cells that come back. It never sees the student's code.
"""
