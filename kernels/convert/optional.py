"""Importing an optional library, and preparing rows for one."""

from importlib import import_module
from typing import Any

import numpy as np

from ..tensor.errors import InputError
from ..tensor.lod import LoDTensor
from ..tensor.operands import require_lod


def library(op: str, name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ImportError(f"{op} needs {name}, which is optional. Run: pip install {name}") from error


def host_rows(op: str, x: LoDTensor) -> np.ndarray:
    """The rows of x as one block of native numbers, copied only if they are not that already."""
    if require_lod(op, "x", x).device != "cpu":
        raise InputError(f'{op}: x is on the GPU. Move it first, with x.to("cpu").')
    return np.ascontiguousarray(x.data, x.dtype.newbyteorder("="))
