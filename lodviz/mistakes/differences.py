"""Which cells a mistake changed, as opposed to rounding."""

from typing import Any

import numpy as np

ROUNDING = 1e-12  # far above float64's precision, since a long sum rounds at every term


def changed(wrong: Any, right: Any, size: Any = 0.0) -> np.ndarray:
    """A mask of the cells that differ, however small their values are.

    `size` is that of the terms behind each cell. Where terms cancel, their size sets the rounding error.

    >>> changed([2e-9, 0.1 + 0.2 - 0.3, np.nan], [3e-9, 0.0, np.nan], size=[3e-9, 0.6, 1.0]).tolist()
    [True, False, False]
    """
    slack = ROUNDING * np.nan_to_num(np.asarray(size), posinf=0.0)
    return ~np.isclose(np.asarray(wrong), np.asarray(right), ROUNDING, slack, equal_nan=True)
