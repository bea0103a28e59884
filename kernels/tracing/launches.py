"""Listing the GPU launches of a call, without a GPU."""

from collections.abc import Callable
from typing import Any

from ..backends.webgpu.launch import Launches
from ..backends.webgpu.launcher import recording
from ..dispatch.function import backend


def plan_launches(f: Callable[..., Any], *args: Any) -> Launches:
    """The launches that `f(*args)` makes on the "webgpu" backend. None of them runs, so no data is read.

    >>> import numpy as np, kernels as K
    >>> x = K.LoDTensor(np.empty((5, 20), np.float32), [[0, 3, 5]])
    >>> plan_launches(K.row_conv, x, np.empty((2, 20), np.float32))
    (Launch(row_conv.forward, 2 × 64 threads, 28 idle),)
    """
    with backend("webgpu"), recording(dry=True) as calls:
        f(*args)
    return Launches.joined(calls)
