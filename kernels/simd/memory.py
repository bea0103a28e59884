"""Moving vectors between arrays and registers.

An index is an integer or a tuple of them, one for each axis, and is never negative. Arrays are
C-contiguous and need no alignment. Like Numba's own indexing, nothing is checked unless
NUMBA_BOUNDSCHECK=1, and then every lane that is touched must lie inside its row.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.extending import intrinsic

from .vector import REGISTER_BYTES, VectorType, call_llvm, llvm_suffix, splat

# AVX-512 masks a load or store for free. Elsewhere it is worth a branch to mask only a row's tail.
_MASKS_ARE_FREE = REGISTER_BYTES == 64


def _vector_of(array: Any, registers: int = 1) -> VectorType:
    if not (isinstance(array, types.Array) and array.layout == "C" and isinstance(array.dtype, types.Float)):
        raise errors.TypingError(f"simd: the array must be C-contiguous float32 or float64, got {array}.")
    return VectorType(array.dtype, registers * REGISTER_BYTES * 8 // array.dtype.bitwidth)


def _constant(registers: Any) -> Any:
    """`registers` decides the result's type, so its value must be part of the signature."""
    registers = types.literal(registers) if isinstance(registers, int) else registers
    if not isinstance(registers, types.IntegerLiteral):
        raise errors.TypingError(f"simd: registers must be a constant integer, got {registers}.")
    return registers


def _locate(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, list[Any], list[Any]]:
    """The address of args[0][args[1]], with that index and the array's shape."""
    kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, args[1]), index_kind))
    else:
        parts = [(args[1], index_kind)]
    if len(parts) != kind.ndim:
        raise errors.TypingError(f"simd: {kind} needs one index for each axis, got {len(parts)}.")
    index = [context.cast(builder, value, part, types.intp) for value, part in parts]
    array = context.make_array(kind)(context, builder, args[0])
    address = cgutils.get_item_pointer(context, builder, kind, array, index)
    return address, index, cgutils.unpack_tuple(builder, array.shape)


def _access(context: Any, builder: Any, signature: Any, args: Any, vector: VectorType, count_at: int) -> Any:
    """The vector's address and, if a count was given, whether it is whole and its mask."""
    address, index, shape = _locate(context, builder, signature, args)
    count = lanes = cgutils.intp_t(vector.lanes)
    is_whole = mask = None
    if isinstance(signature.args[count_at], types.Integer):
        count = context.cast(builder, args[count_at], signature.args[count_at], types.intp)
        is_whole = builder.icmp_signed(">=", count, lanes)
        count = builder.select(is_whole, lanes, count)
        numbers = ir.Constant(ir.VectorType(cgutils.int32_t, vector.lanes), list(range(vector.lanes)))
        limit = splat(builder, builder.trunc(count, cgutils.int32_t), vector.lanes)
        mask = builder.icmp_signed("<", numbers, limit)
    if context.enable_boundscheck:
        with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            last = builder.add(index[-1], builder.sub(count, count.type(1)))
            for position, size in zip([*index, last], [*shape, shape[-1]]):
                cgutils.do_boundscheck(context, builder, position, size)
    return builder.bitcast(address, context.get_value_type(vector).as_pointer()), is_whole, mask


def _count_kind(count: Any) -> Any:
    return types.intp if isinstance(count, types.Integer) else types.none


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """How many of the array's elements fill one register. A compile-time constant."""
    count = _vector_of(array).lanes
    return types.intp(array), lambda *_: cgutils.intp_t(count)


@intrinsic(prefer_literal=True)
def full(typing: Any, array: Any, value: Any, registers: Any = 1) -> Any:
    """A vector of the array's dtype with `value` in every lane."""
    registers = _constant(registers)
    vector = _vector_of(array, registers.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return splat(builder, args[1], vector.lanes)

    return vector(array, array.dtype, registers), emit


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, count: Any = None, registers: Any = 1) -> Any:
    """The elements from `index` onwards. Lanes past `count` are zero, and their memory is not read."""
    registers = _constant(registers)
    vector, align = _vector_of(array, registers.literal_value), array.dtype.bitwidth // 8

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, is_whole, mask = _access(context, builder, signature, args, vector, 2)
        zeros = ir.Constant(context.get_value_type(vector), None)

        def masked() -> Any:
            name = f"llvm.masked.load.{llvm_suffix(vector)}.p0"
            return call_llvm(builder, name, zeros.type, [address, cgutils.int32_t(align), mask, zeros])

        if mask is None:
            return builder.load(address, align=align)
        if _MASKS_ARE_FREE:
            return masked()
        result = cgutils.alloca_once(builder, zeros.type)
        with builder.if_else(is_whole, likely=True) as (whole, partial):
            with whole:
                builder.store(builder.load(address, align=align), result)
            with partial:
                builder.store(masked(), result)
        return builder.load(result)

    return vector(array, types.unliteral(index), _count_kind(count), registers), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any, count: Any = None) -> Any:
    """Write `vector` from `index` onwards, or only its first `count` lanes."""
    if not (isinstance(vector, VectorType) and vector.dtype == _vector_of(array).dtype and array.mutable):
        raise errors.TypingError(f"simd: cannot store {vector} in {array}.")
    align = array.dtype.bitwidth // 8

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, is_whole, mask = _access(context, builder, signature, args, vector, 3)

        def masked() -> None:
            name = f"llvm.masked.store.{llvm_suffix(vector)}.p0"
            call_llvm(builder, name, ir.VoidType(), [args[2], address, cgutils.int32_t(align), mask])

        if mask is None:
            builder.store(args[2], address, align=align)
        elif _MASKS_ARE_FREE:
            masked()
        else:
            with builder.if_else(is_whole, likely=True) as (whole, partial):
                with whole:
                    builder.store(args[2], address, align=align)
                with partial:
                    masked()

    return types.void(array, index, vector, _count_kind(count)), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start moving the element's cache line into the L2 cache. An index out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_locate(context, builder, signature, args)[0], cgutils.voidptr_t)
        for_reading, into_l2, data_cache = map(cgutils.int32_t, (0, 2, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [address, for_reading, into_l2, data_cache])

    return types.void(array, index), emit
