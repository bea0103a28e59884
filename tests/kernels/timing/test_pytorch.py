"""PyTorch is timed the way that its own users would run it."""

import pytest

from kernels.timing import Workload
from kernels.timing.implementations import make_inputs


@pytest.mark.parametrize("layout", ["ragged", "padded"])
@pytest.mark.parametrize("op", ["rnn", "gru", "lstm"])
def test_a_recurrent_layer_is_in_training_mode_only_before_a_backward_pass(op, layout):
    torch = pytest.importorskip("torch")
    from kernels.timing import pytorch

    [implementation] = pytorch.implementations(
        make_inputs(Workload(op, sequences=2, mean_length=2, width=2)), "cpu", layout
    )
    modes = []
    with torch.nn.modules.module.register_module_forward_pre_hook(lambda net, _: modes.append(net.training)):
        for direction in ("forward", "both", "forward"):
            implementation.run(direction)
    assert modes == [False, True, False]
