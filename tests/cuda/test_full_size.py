"""What only a real card is fast enough to show."""

import numpy as np
import pytest

import kernels as K
from kernels.device import require_gpu

pytestmark = pytest.mark.gpu


def test_cells_past_two_to_the_31_are_reached(width=4096, rows=2**19 + 64):
    cupy = require_gpu()
    if cupy.cuda.runtime.memGetInfo()[0] < 2.2 * rows * width * 4:
        pytest.skip("needs 19 GB of free GPU memory")
    x = K.LoDTensor(cupy.ones((rows, width), np.float32), [[0, rows - 3, rows]])
    x.data[-3:] = cupy.arange(1, 4, dtype=np.float32)[:, None]
    filter = cupy.ones((2, width), np.float32)
    assert K.row_conv(x, filter).data[-5:, -1].tolist() == [2, 1, 3, 5, 3]
    assert K.sequence_pool(x, "sum")[:, -1].tolist() == [rows - 3, 6]
    assert K.sequence_reverse(x).data[-4:, -1].tolist() == [1, 3, 2, 1]
