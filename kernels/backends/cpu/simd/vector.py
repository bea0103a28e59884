"""The vector as a Numba type, and its arithmetic. Each operation is one LLVM instruction."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any  # for annotations: vectors exist only inside compiled code


def _register_file() -> tuple[int, int]:
    """Bytes in a vector register, and how many there are, on the processor Numba compiles for."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    if "+avx512f" in features.split(","):
        return 64, 32
    if "+avx" in features.split(","):
        return 32, 16
    return 16, 16 if triple.startswith("x86") else 32


REGISTER_BYTES, REGISTERS = _register_file()


class VectorType(types.Type):
    """`lanes` values of one `dtype`. LLVM spreads a long one over several registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    """Emit `scalar` copied into every lane."""
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(blank, scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(cgutils.int32_t, lanes), None))


def call_llvm(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    """Emit a call to one of LLVM's own functions."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def llvm_suffix(vector: VectorType) -> str:
    return f"v{vector.lanes}f{vector.dtype.bitwidth}"


def _common(*operands: Any) -> VectorType | None:
    """The one vector type among `operands`, if all the others are plain numbers."""
    others = {kind for kind in operands if not isinstance(kind, types.Integer | types.Float)}
    vector = others.pop() if len(others) == 1 else None
    return vector if isinstance(vector, VectorType) and isinstance(vector.dtype, types.Float) else None


def _as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Numbers take the vector's dtype, so a Python constant never widens float32 to float64."""
    vector = _common(*kinds)
    assert vector is not None
    return [
        value
        if kind == vector
        else splat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
        for kind, value in zip(kinds, values)
    ]


def _define(operation: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    def typer(a: Any, b: Any) -> VectorType | None:
        vector = _common(a, b)
        return VectorType(types.boolean, vector.lanes) if vector and gives_mask else vector

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *_as_vectors(context, builder, signature.args, args))

    type_callable(operation)(lambda context: typer)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(operation, *kinds)(lower)


for _name, _emit in {
    "add": ir.IRBuilder.fadd,
    "sub": ir.IRBuilder.fsub,
    "mul": ir.IRBuilder.fmul,
    "truediv": ir.IRBuilder.fdiv,
}.items():
    _define(getattr(operator, _name), _emit)
    _define(getattr(operator, "i" + _name), _emit)

for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), lambda builder, a, b, s=_symbol: builder.fcmp_ordered(s, a, b), True)
_define(operator.ne, lambda builder, a, b: builder.fcmp_unordered("!=", a, b), True)


@type_callable(operator.or_)
def _type_either(context: Any) -> Any:
    return lambda a, b: a if isinstance(a, VectorType) and a.dtype == types.boolean and a == b else None


lower_builtin(operator.or_, VectorType, VectorType)(lambda context, builder, _, args: builder.or_(*args))

type_callable(operator.neg)(lambda context: lambda x: _common(x))
lower_builtin(operator.neg, VectorType)(lambda context, builder, signature, args: builder.fneg(args[0]))


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, as one instruction where the processor has it."""
    vector = _common(a, b, c)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        args = _as_vectors(context, builder, signature.args, args)
        return call_llvm(builder, f"llvm.fmuladd.{llvm_suffix(signature.return_type)}", args[0].type, args)

    return vector and (vector(a, b, c), emit)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `mask` holds, `b` in the others."""
    vector = _common(a, b)
    if vector is None or mask != VectorType(types.boolean, vector.lanes):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *_as_vectors(context, builder, signature.args[1:], args[1:]))

    return vector(mask, a, b), emit


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    """Whether `mask` holds in at least one lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(mask.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit


@intrinsic
def first_lane(typing: Any, x: Any) -> Any:
    """As a plain number."""
    return x.dtype(x), lambda context, builder, _, args: builder.extract_element(args[0], cgutils.int32_t(0))


@intrinsic
def is_single(typing: Any, x: Any) -> Any:
    """Whether `x` holds float32. A constant, so a branch on it costs nothing."""
    return types.boolean(x), lambda *_: cgutils.bool_t(x.dtype == types.float32)


@intrinsic
def power_of_two(typing: Any, n: Any) -> Any:
    """2 ** n for whole `n` in the normal range, made by writing n into the exponent's bits."""
    info = np.finfo(str(n.dtype))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(ir.IntType(info.bits), n.lanes)
        # Adding 2 ** nmant leaves the biased exponent in the lowest bits, with no float-to-int cast.
        shifted = builder.fadd(args[0], ir.Constant(floats, 2.0**info.nmant + info.maxexp - 1))
        bits = builder.shl(builder.bitcast(shifted, integers), ir.Constant(integers, info.nmant))
        return builder.bitcast(bits, floats)

    return n(n), emit


def convert(context: Any, builder: Any, value: Any, source: VectorType, target: VectorType) -> Any:
    """Emit the same lanes in another float dtype."""
    if source == target:
        return value
    change = builder.fpext if target.dtype == types.float64 else builder.fptrunc
    return change(value, context.get_value_type(target))


@intrinsic
def widen(typing: Any, x: Any) -> Any:
    """The same lanes as float64, in which a long sum of float32 loses nothing."""
    wide = VectorType(types.float64, x.lanes)
    return wide(x), lambda context, builder, _, args: convert(context, builder, args[0], x, wide)


@intrinsic
def narrow(typing: Any, x: Any, like: Any) -> Any:
    """The same lanes in the dtype of the array `like`."""
    vector = VectorType(like.dtype, x.lanes)
    return vector(x, like), lambda context, builder, _, args: convert(context, builder, args[0], x, vector)


def lane_numbers(numbers: Any) -> Any:
    return ir.Constant(ir.VectorType(cgutils.int32_t, len(numbers)), list(numbers))


def first_lanes(builder: Any, count: Any, lanes: int) -> tuple[Any, Any]:
    """Emit `count` cut to between 0 and `lanes`, and the mask of that many lanes."""
    count = builder.select(builder.icmp_signed(">", count, count.type(lanes)), count.type(lanes), count)
    count = builder.select(builder.icmp_signed("<", count, count.type(0)), count.type(0), count)
    limit = splat(builder, builder.trunc(count, cgutils.int32_t), lanes)
    return count, builder.icmp_signed("<", lane_numbers(range(lanes)), limit)


@intrinsic
def keep(typing: Any, x: Any, count: Any, others: Any) -> Any:
    """The first `count` lanes of `x`, and `others` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, mask = first_lanes(builder, args[1], x.lanes)
        return builder.select(mask, *_as_vectors(context, builder, signature.args[::2], args[::2]))

    return x(x, types.intp, others), emit


def _across(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Each round combines every lane with a partner half as far away as in the round before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, lanes = args[0], signature.return_type.lanes
        for shift in range(1, lanes.bit_length()):
            partners = lane_numbers([lane ^ lanes >> shift for lane in range(lanes)])
            value = combine(builder, value, builder.shuffle_vector(value, value, partners))
        return value

    return emit


@intrinsic
def sum_across(typing: Any, x: Any) -> Any:
    """The sum of all the lanes, in every lane."""
    return x(x), _across(ir.IRBuilder.fadd)


@intrinsic
def max_across(typing: Any, x: Any) -> Any:
    """The largest of all the lanes, or NaN if any is, in every lane."""

    def larger(builder: Any, a: Any, b: Any) -> Any:
        wins = builder.or_(builder.fcmp_ordered(">", a, b), builder.fcmp_unordered("!=", a, a))
        return builder.select(wins, a, b)

    return x(x), _across(larger)
