"""Tests that need the stand-in for CuPy. test_emulated.py runs them, in a process of their own."""
