"""Stored pickles of tensors name this module."""

from .tensor.lod import LoD, LoDTensor  # noqa: F401
