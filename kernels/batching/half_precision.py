"""How much half precision inside a PyTorch model can move its result.

A result that ends as float32 shows nothing of the bfloat16 that made it. But what another batch
changes is known: a product adds in another order, and some of its cells round the other way. So
do that to every product on purpose, and see how far the result moves.
"""

from typing import Any

import torch

# Only these are disturbed. Masks and counts must stay exact, and cell-by-cell steps always round alike.
_PRODUCTS = {
    *("linear", "bilinear", "matmul", "__matmul__", "__rmatmul__", "einsum", "tensordot"),
    *("mm", "bmm", "mv", "addmm", "baddbmm", "addmv"),
    *("conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d"),
    *("scaled_dot_product_attention", "multi_head_attention_forward"),
    *("lstm", "gru", "rnn_tanh", "rnn_relu", "lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell"),
    *("softmax", "mean"),
}


class Jitter(torch.overrides.TorchFunctionMode):
    """While this is entered, half-precision products are off by up to one last place."""

    def __init__(self) -> None:
        super().__init__()
        self.used = False
        self.random = torch.Generator().manual_seed(0)  # the caller's own stream must not move

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") not in _PRODUCTS:
            return result
        return tuple(map(self._shaken, result)) if type(result) is tuple else self._shaken(result)

    def _shaken(self, tensor: Any) -> Any:
        if getattr(tensor, "dtype", None) not in (torch.float16, torch.bfloat16) or tensor.is_nested:
            return tensor
        self.used = True
        shares = torch.rand(tensor.shape, generator=self.random, device="cpu").to(tensor.device) - 0.5
        return (tensor.float() * (1 + shares * torch.finfo(tensor.dtype).eps)).to(tensor.dtype)
