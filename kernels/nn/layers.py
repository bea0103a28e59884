"""The layers of `kernels.nn`: each holds its weights and calls one op."""

from collections.abc import Callable
from typing import Any

import torch

from ..convert.torch_call import call
from ..ops.recurrent.op import GATES, STATES, gru, lstm, rnn
from ..ops.row_conv.op import row_conv
from ..tensor.arrays import as_integer
from ..tensor.errors import InputError, InputTypeError


def _positive(layer: Any, name: str, value: Any) -> int:
    if as_integer(type(layer).__name__, name, value) < 1:
        raise InputError(f"{type(layer).__name__}: {name} must be at least 1, got {value}.")
    return int(value)


def _require_boundaries(layer: Any, x: Any, lod: Any) -> None:
    if lod is None and isinstance(x, torch.Tensor) and not x.is_nested:
        raise InputTypeError(
            f"{type(layer).__name__}: x is a plain tensor, which does not say where its sequences start. "
            "Pass a jagged tensor, a PackedSequence, or rows with lod=offsets. "
            "The rows of a padded batch are padded[mask]."
        )


class RowConv(torch.nn.Module):
    """Row convolution: each row is mixed with the `taps - 1` rows after it, inside its own sequence.

    `weight` is the filter of `row_conv`, of shape (taps, width). `row_conv_stream` runs it on a live stream.
    """

    def __init__(self, width: int, taps: int, *, device: Any = None, dtype: Any = None) -> None:
        super().__init__()
        self.width, self.taps = _positive(self, "width", width), _positive(self, "taps", taps)
        self.weight = torch.nn.Parameter(torch.empty(self.taps, self.width, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights as PyTorch does for a convolution with groups=width."""
        torch.nn.init.uniform_(self.weight, -(self.taps**-0.5), self.taps**-0.5)

    def forward(self, x: Any, lod: Any = None) -> Any:
        """x is (rows, width), and so is the result."""
        _require_boundaries(self, x, lod)
        return call(row_conv, (x, self.weight), {}, lod)

    def extra_repr(self) -> str:
        return f"{self.width}, taps={self.taps}"


class _Recurrent(torch.nn.Module):
    """The parameters have the names, shapes and first values of one layer of the `torch.nn` module."""

    op: Callable[..., Any]
    cell: str

    def __init__(
        self, input_size: int, hidden_size: int, *, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.input_size = _positive(self, "input_size", input_size)
        self.hidden_size, self.bias = _positive(self, "hidden_size", hidden_size), bool(bias)

        def parameter(*columns: int) -> Any:
            empty = torch.empty(GATES[self.cell] * self.hidden_size, *columns, device=device, dtype=dtype)
            return torch.nn.Parameter(empty)

        self.weight_ih_l0, self.weight_hh_l0 = parameter(self.input_size), parameter(self.hidden_size)
        for name in "bias_ih_l0", "bias_hh_l0":
            self.register_parameter(name, parameter() if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every weight and bias as PyTorch does."""
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -(self.hidden_size**-0.5), self.hidden_size**-0.5)

    def forward(self, x: Any, hx: Any = None, lod: Any = None) -> tuple[Any, Any]:
        """Take x, (rows, input_size), and a first state. Return out, (rows, hidden_size), and the last.

        A state is (1, sequences, hidden_size), in the caller's order. An LSTM's is a pair of them, (h, c).
        """
        _require_boundaries(self, x, lod)
        biases = [self.bias_ih_l0, self.bias_hh_l0]
        if not self.bias:
            biases = [self.weight_hh_l0.new_zeros(len(self.weight_hh_l0))] * 2
        weights = self.weight_ih_l0, self.weight_hh_l0, *biases
        out, *finals = call(type(self).op, (x, *weights, *self._first_states(hx)), {}, lod)
        states = tuple(final.unsqueeze(0) for final in finals)
        return out, states if len(states) > 1 else states[0]

    def _first_states(self, hx: Any) -> list[Any]:
        if hx is None:
            return []
        states = list(hx) if isinstance(hx, (tuple, list)) else [hx]
        fit = all(isinstance(each, torch.Tensor) and each.ndim == 3 and len(each) == 1 for each in states)
        if not fit or len(states) != len(STATES[self.cell]):
            wanted = "a pair (h, c), each" if self.cell == "lstm" else "one tensor"
            raise InputError(
                f"{type(self).__name__}: hx must be {wanted} of shape (1, sequences, {self.hidden_size}), "
                f"got {[tuple(getattr(each, 'shape', ())) for each in states]}. Offsets are passed as lod=."
            )
        return [state[0] for state in states]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        # A module made with bias=False computes what this one does with biases of zero.
        weight = state_dict.get(f"{prefix}weight_hh_l0")
        biases = f"{prefix}bias_ih_l0", f"{prefix}bias_hh_l0"
        if self.bias and weight is not None and state_dict.keys().isdisjoint(biases):
            state_dict.update({name: weight.new_zeros(len(weight)) for name in biases})
        super()._load_from_state_dict(state_dict, prefix, *others)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + ("" if self.bias else ", bias=False")


class RNN(_Recurrent):
    """One layer of `torch.nn.RNN` with tanh, whose `state_dict` it loads. `out, h_n = layer(x, h_0)`."""

    op, cell = rnn, "rnn"


class GRU(_Recurrent):
    """One layer of `torch.nn.GRU`, whose `state_dict` it loads. `out, h_n = layer(x, h_0)`."""

    op, cell = gru, "gru"


class LSTM(_Recurrent):
    """One layer of `torch.nn.LSTM`, whose `state_dict` it loads. `out, (h_n, c_n) = layer(x, (h_0, c_0))`."""

    op, cell = lstm, "lstm"
