"""Moving vectors between arrays and registers.

An index is an integer or a tuple of them, one for each axis, and is never negative. Arrays are
C-contiguous and need no alignment. Like Numba's own indexing, nothing is checked unless
NUMBA_BOUNDSCHECK=1, and then every lane that is touched must lie inside its row.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.extending import intrinsic

from .compiling import inline
from .vector import (
    REGISTER_BYTES,
    VectorType,
    call_llvm,
    convert,
    first_lanes,
    lane_numbers,
    llvm_suffix,
    splat,
)

CACHE_LINE = 64
FLOAT64 = np.empty(0, np.float64)  # for `aligned_zeros`, which takes its dtype from an array
# AVX-512 masks a load or store for free, until it runs out of mask registers. For a vector of more bytes
# than this, it is worth a branch to mask only a row's tail.
_FREE_MASK_BYTES = 4 * 64 if REGISTER_BYTES == 64 else 0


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


def _count_kind(count: Any) -> Any:
    return types.intp if isinstance(count, types.Integer) else types.none


def _integers(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """An index or a shape, given as one integer or a tuple of them."""
    if not isinstance(kind, types.BaseTuple):
        return [context.cast(builder, value, kind, types.intp)]
    parts = zip(cgutils.unpack_tuple(builder, value), kind)
    return [context.cast(builder, part, part_kind, types.intp) for part, part_kind in parts]


class _Place:
    """Emits the code that reads or writes at array[index], from an intrinsic's (type, value) pairs."""

    def __init__(self, context: Any, builder: Any, array: tuple[Any, Any], index: tuple[Any, Any]) -> None:
        self.context, self.builder, self.kind = context, builder, array[0]
        self.array = context.make_array(self.kind)(context, builder, array[1])
        self.index = _integers(context, builder, *index)
        self.align = self.kind.dtype.bitwidth // 8
        if len(self.index) != self.kind.ndim:
            raise errors.TypingError(f"simd: {self.kind} needs one index an axis, got {len(self.index)}.")

    def address(self, pointee: Any) -> Any:
        element = cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, self.index)
        return self.builder.bitcast(element, pointee.as_pointer())

    def next_row(self) -> None:
        self.index[0] = self.builder.add(self.index[0], cgutils.intp_t(1))

    def load(self, vector: VectorType, count: Any) -> Any:
        builder, zeros = self.builder, ir.Constant(self.context.get_value_type(vector), None)
        address, result = self.address(zeros.type), cgutils.alloca_once(builder, zeros.type)
        for mask in self._cases(vector, count):
            if mask is None:
                builder.store(builder.load(address, align=self.align), result)
            else:
                name = f"llvm.masked.load.{llvm_suffix(vector)}.p0"
                args = [address, cgutils.int32_t(self.align), mask, zeros]
                builder.store(call_llvm(builder, name, zeros.type, args), result)
        return builder.load(result)

    def store(self, vector: VectorType, value: Any, count: Any) -> None:
        address = self.address(value.type)
        for mask in self._cases(vector, count):
            if mask is None:
                self.builder.store(value, address, align=self.align)
            else:
                name = f"llvm.masked.store.{llvm_suffix(vector)}.p0"
                args = [value, address, cgutils.int32_t(self.align), mask]
                call_llvm(self.builder, name, ir.VoidType(), args)

    def _cases(self, vector: VectorType, count: Any) -> Any:
        """Yields once inside each branch that is needed: None for a whole vector, else its mask."""
        builder, lanes = self.builder, cgutils.intp_t(vector.lanes)
        if count is None:
            self._check_bounds(lanes)
            yield None
            return
        is_whole = builder.icmp_signed(">=", count, lanes)
        count, mask = first_lanes(builder, count, vector.lanes)
        self._check_bounds(count)
        if vector.lanes * self.align <= _FREE_MASK_BYTES:
            yield mask
            return
        with builder.if_else(is_whole, likely=True) as (whole, partial):
            with whole:
                yield None
            with partial:
                yield mask

    def _check_bounds(self, count: Any) -> None:
        if self.context.enable_boundscheck:
            builder, shape = self.builder, cgutils.unpack_tuple(self.builder, self.array.shape)
            with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
                last = builder.add(self.index[-1], builder.sub(count, count.type(1)))
                for position, size in zip([*self.index, last], [*shape, shape[-1]]):
                    cgutils.do_boundscheck(self.context, builder, position, size)


def _place(context: Any, builder: Any, signature: Any, args: Any, first: int = 0) -> _Place:
    return _Place(context, builder, *list(zip(signature.args, args))[first : first + 2])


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
    registers, count = _constant(registers), _count_kind(count)
    vector = _vector_of(array, registers.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _place(context, builder, signature, args).load(
            vector, None if count == types.none else args[2]
        )

    return vector(array, types.unliteral(index), count, registers), emit


@intrinsic
def load_wide(typing: Any, totals: Any, index: Any, like: Any) -> Any:
    """As many elements of the float64 array `totals` as `like` has lanes: a vector, or a register."""
    if _vector_of(totals).dtype != types.float64:
        raise errors.TypingError(f"simd: totals must be float64, got {totals}.")
    vector = VectorType(types.float64, (like if isinstance(like, VectorType) else _vector_of(like)).lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _place(context, builder, signature, args).load(vector, None)

    return vector(totals, types.unliteral(index), like), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any, count: Any = None) -> Any:
    """Write `vector` from `index` onwards, or only its first `count` lanes."""
    if not (isinstance(vector, VectorType) and vector.dtype == _vector_of(array).dtype and array.mutable):
        raise errors.TypingError(f"simd: cannot store {vector} in {array}.")
    count = _count_kind(count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _place(context, builder, signature, args).store(
            vector, args[2], None if count == types.none else args[3]
        )

    return types.void(array, index, vector, count), emit


@intrinsic
def put(typing: Any, array: Any, index: Any, vector: Any, count: Any, add: Any) -> Any:
    """`store` for an output: in the array's dtype, and on top of what is there if `add`."""
    if not (isinstance(vector, VectorType) and array.mutable):
        raise errors.TypingError(f"simd: cannot store {vector} in {array}.")
    target, count = VectorType(_vector_of(array).dtype, vector.lanes), _count_kind(count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place, limit = _place(context, builder, signature, args), None if count == types.none else args[3]
        value = cgutils.alloca_once_value(builder, convert(context, builder, args[2], vector, target))
        with builder.if_then(args[4]):
            builder.store(builder.fadd(place.load(target, limit), builder.load(value)), value)
        place.store(target, builder.load(value), limit)

    return types.void(array, index, vector, count, types.boolean), emit


@intrinsic
def transpose_block(typing: Any, source: Any, index: Any, target: Any, to: Any, rows: Any, cols: Any) -> Any:
    """target[to + (j, i)] = source[index + (i, j)] for i < rows and j < cols, both cut to `lanes`."""
    vector = _vector_of(source)
    if _vector_of(target) != vector or not target.mutable:
        raise errors.TypingError(f"simd: cannot store {vector} in {target}.")
    size, half = vector.lanes, vector.lanes // 2

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        reader, writer = (_place(context, builder, signature, args, first) for first in (0, 2))
        height, width = args[4:]

        def if_within(line: int, limit: Any, count: Any) -> Any:
            return builder.select(builder.icmp_signed(">", limit, limit.type(line)), count, count.type(0))

        lines = []
        for line in range(size):
            lines.append(reader.load(vector, if_within(line, height, width)))
            reader.next_row()
        # Interleaving the top half of the lines with the bottom half, log2(size) times, transposes them.
        riffles = [lane_numbers([at + i // 2 + i % 2 * size for i in range(size)]) for at in (0, half)]
        for _ in range(half.bit_length()):
            lines = [builder.shuffle_vector(*pair, r) for pair in zip(lines, lines[half:]) for r in riffles]
        for line, value in enumerate(lines):
            writer.store(vector, value, if_within(line, width, height))
            writer.next_row()

    return types.void(source, index, target, to, types.intp, types.intp), emit


def _prefetching(locality: int) -> Any:
    """An intrinsic that starts fetching an element's cache line. An index out of range is harmless."""

    @intrinsic
    def fetch(typing: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            address = _place(context, builder, signature, args).address(cgutils.int8_t)
            for_reading, into, data_cache = map(cgutils.int32_t, (0, locality, 1))
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [address, for_reading, into, data_cache])

        return types.void(array, index), emit

    return fetch


prefetch = _prefetching(2)  # into the L2 cache
prefetch_once = _prefetching(0)  # for what is read only once, and so need not push anything else out


@inline
def prefetch_span(matrix: np.ndarray, row: int, col: int, registers: int, once: bool = False) -> None:
    """`prefetch` for all that `load(matrix, (row, col), None, registers)` will read."""
    for byte in range(0, registers * REGISTER_BYTES, CACHE_LINE):
        if once:
            prefetch_once(matrix, (row, col + byte * lanes(matrix) // REGISTER_BYTES))
        else:
            prefetch(matrix, (row, col + byte * lanes(matrix) // REGISTER_BYTES))


@intrinsic
def aligned_zeros(typing: Any, like: Any, shape: Any) -> Any:
    """np.zeros(shape, like.dtype), starting on a cache line so that no register's load straddles two."""
    kind = types.Array(like.dtype, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sizes = _integers(context, builder, signature.args[1], args[1])
        strides = [cgutils.intp_t(like.dtype.bitwidth // 8)]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(strides[0], size))
        nbytes, *strides = strides
        meminfo = context.nrt.meminfo_alloc_aligned(builder, nbytes, CACHE_LINE)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(context.nrt.meminfo_data(builder, meminfo), array.data.type)
        cgutils.memset(builder, data, nbytes, 0)
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=meminfo
        )
        return array._getvalue()

    return kind(like, shape), emit
