"""The emulated tests bite: a small fault planted in a shipped kernel makes them fail."""

import pytest

from kernels.backends.cuda.launch import CudaKernel, read_source
from kernels.ops.recurrent import gpu as recurrent_gpu
from kernels.ops.row_conv import gpu as row_conv_gpu
from tests.kernels.backends.cuda.compare import assert_matches_reference, recurrent
from tests.kernels.backends.cuda.shim.build import KernelFault
from tests.kernels.backends.cuda.test_kernel_variants import MIXED, row_conv

CONV = row_conv_gpu, "ROW_CONV", (1, 8), row_conv(MIXED, 3, 4)
GRU = recurrent_gpu, "ALL_STEPS_FORWARD", ("Gru", 32), recurrent("gru", [3, 2], 4)
BUGS = {
    "a window one row into the next sequence": (
        CONV, "room + 1 - first_tap", "room + 2 - first_tap", AssertionError, "Not equal",
    ),
    # The extra row is never used, so every result is still right.
    "a read one row past the array": (
        CONV, "rows_left-- > 0", "rows_left-- >= 0", KernelFault, "out of bounds",
    ),
    "no barrier before the products": (GRU, "__syncthreads();  // Every h", "//", KernelFault, "race"),
    "no barrier after the products": (GRU, "__syncthreads();  // Every product", "//", KernelFault, "race"),
}  # fmt: skip


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, tmp_path, monkeypatch):
    (module, name, template, case), right, wrong, error, message = BUGS[bug]
    assert_matches_reference(case, dtypes=["float32"])

    kernel = getattr(module, name)
    source = read_source(kernel.path)
    assert right in source
    (tmp_path / "planted.cu").write_text(source.replace(right, wrong))
    variants = [variant for variant in kernel.instances if variant == ("float32", *template)]
    monkeypatch.setattr(module, name, CudaKernel(tmp_path / "planted.cu", kernel.name, variants))
    with pytest.raises(error, match=message):
        assert_matches_reference(case, dtypes=["float32"])
