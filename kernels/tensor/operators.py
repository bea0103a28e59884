"""Python's operators for traced arrays and LoD tensors. The work is in ops/arithmetic.py."""

from types import SimpleNamespace
from typing import Any

from .errors import InputTypeError

# That module is built on these types, so it puts its functions here when it is imported.
arithmetic = SimpleNamespace()
OWN_GRADIENT = "To use it inside vjp, give it a gradient with kernels.custom_op(forward, backward)."


def _both_ways(name: str) -> tuple[Any, Any]:
    def method(self: Any, other: Any) -> Any:
        return getattr(arithmetic, name)(self, other)

    def reflected(self: Any, other: Any) -> Any:
        return getattr(arithmetic, name)(other, self)

    return method, reflected


class Operators:
    __slots__ = ()

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __pow__, __rpow__ = _both_ways("power")
    __matmul__, __rmatmul__ = _both_ways("matmul")

    def __neg__(self) -> Any:
        return arithmetic.negative(self)

    def __abs__(self) -> Any:
        return arithmetic.absolute(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """Make `array + traced` and `np.tanh(traced)` work."""
        known = arithmetic.UFUNCS
        if method != "__call__" or options or ufunc.__name__ not in known:
            raise InputTypeError(
                f"numpy.{ufunc.__name__} cannot be used this way on a {type(self).__name__}. "
                f"These work, though not in place (write h = h + x): {', '.join(known)}.",
                advice=OWN_GRADIENT,
            )
        return known[ufunc.__name__](*inputs)
