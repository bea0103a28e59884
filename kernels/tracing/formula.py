"""Writing a scalar's history as one line of arithmetic, short enough to read."""

from collections.abc import Callable
from typing import Any

from ..tensor.scalars import Scalar

MAX_TERMS = 48  # the start of a longer sum becomes one operand
MAX_FACTORS = 6  # and so does the start of a longer product
MAX_INLINE = 24  # a part with more numbers and operations than this becomes one operand
_PRECEDENCE = {"+": 1, "−": 1, "×": 2, "/": 2, "^": 3}
_GATES = ("sigmoid", "tanh")  # always shown as one operand, however short


def format_number(value: float) -> str:
    """Whole numbers in full, others to four significant digits."""
    return str(int(value)) if abs(value) < 1e12 and value == int(value) else f"{value:.4g}"


def spell_out(top: Scalar, is_named: Callable[[Scalar], bool], operand: Callable[[Scalar], Any]) -> list[Any]:
    """Text and `operand(scalar)` items, for the named scalars and for parts too long to show."""

    def original(scalar: Scalar) -> Scalar:
        return scalar.original(is_named)

    def is_long(scalar: Scalar) -> bool:
        pending = [scalar]
        for _ in range(MAX_INLINE):
            if not pending:
                return False
            scalar = original(pending.pop())
            if not is_named(scalar) and scalar.op not in (*_GATES, "blocked"):
                pending += scalar.operands
        return bool(pending)

    def terms(scalar: Scalar) -> list[Scalar]:
        pending = list(scalar.operands)
        found: list[Scalar] = []
        while pending:
            term = original(pending.pop())
            if term.op == "+" and not is_named(term) and len(found) + len(pending) < MAX_TERMS:
                pending += term.operands
            else:
                found.append(term)
        return found[::-1]

    def part(scalar: Scalar, needs: int, opened: bool = False) -> list[Any]:
        """`scalar` inside a larger expression, in brackets unless it binds as tightly as `needs`.

        If `opened`, a product shows its factors however long they are. Otherwise a sum of long
        products would show no arithmetic.
        """
        scalar = original(scalar)
        if is_named(scalar) or scalar.op in _GATES or (not (opened and scalar.op == "×") and is_long(scalar)):
            items, binds = [operand(scalar)], 0 if scalar.value < 0 else 4
        else:
            items = whole(scalar)
            signed = scalar.op == "negative" or (scalar.op == "number" and scalar.value < 0)
            binds = 0 if signed else _PRECEDENCE.get(scalar.op, 4)
        return items if binds >= needs else ["(", *items, ")"]

    def whole(scalar: Scalar) -> list[Any]:
        match scalar.op:
            case "number":
                return [format_number(scalar.value)]
            case "blocked":
                return [f"[{scalar.note}]"]
            case "copy":
                source = original(scalar.operands[0])
                return [operand(source)] if is_named(source) else whole(source)
            case "negative":
                return ["−", *part(scalar.operands[0], 2)]
            case "+":
                first, *others = terms(scalar)
                added = (item for term in others for item in (" + ", *part(term, 1, opened=True)))
                return [*part(first, 0, opened=True), *added]
            case "−" | "×" | "/" | "^" as symbol:
                (left, right), binds = scalar.operands, _PRECEDENCE[symbol]
                return [
                    *part(left, binds + (symbol == "^"), opened=id(scalar) in chain),
                    f" {symbol} ",
                    *part(right, binds + (symbol != "×")),
                ]
            case "max" | "min" as choice:
                first, *others = scalar.operands[:MAX_TERMS]
                listed = [*part(first, 0), *(item for each in others for item in (", ", *part(each, 0)))]
                more = len(scalar.operands) - MAX_TERMS
                return [f"{choice}(", *listed, f" and {more:,} more)" if more > 0 else ")"]
            case function:
                inner = original(scalar.operands[0])
                # Under the top function, even a long sum is written out, since the line has nothing else.
                alone = scalar is shown and not is_named(inner) and inner.op == "+"
                return [f"{function}(", *(whole(inner) if alone else part(inner, 0)), ")"]

    shown = original(top.operands[0]) if top.op == "copy" else top
    # A product written a × b × c is one line, so its first factors are not folded into a part.
    chain: set[int] = set()
    factor = shown
    while factor.op == "×" and len(chain) < MAX_FACTORS:
        chain.add(id(factor))
        factor = original(factor.operands[0])
    return whole(top)
