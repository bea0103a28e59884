"""Row convolution on a live stream, which is what it was invented for."""

from ...tensor.arrays import as_flag
from ...tensor.device import Array
from ...tensor.errors import InputError
from ...tensor.lod import LoDTensor, rows_of
from ...tensor.operands import floats
from ..arithmetic import concatenate
from .op import row_conv


def row_conv_stream(
    chunk: Array, filter: Array, tail: Array = None, last: bool = False
) -> tuple[Array, Array]:
    """`row_conv` on one sequence that arrives a chunk of rows at a time. Returns (out, tail).

    A row's result needs the `taps - 1` rows after it, so the newest rows wait in `tail`. Pass it to
    the next call. With `last`, the sequence ends and every waiting row comes out. However the rows
    are cut into chunks, the outs joined are `row_conv` of the whole sequence.

    >>> out, tail = row_conv_stream([1, 2, 3, 4], [1, 10, 100])
    >>> out.tolist(), tail.tolist()
    ([321.0, 432.0], [3.0, 4.0])
    >>> row_conv_stream([5], [1, 10, 100], tail, last=True)[0].tolist()
    [543.0, 54.0, 5.0]
    """
    op = "row_conv_stream"
    if isinstance(chunk, LoDTensor) and chunk.lod.sequences != 1:
        raise InputError(
            f"{op}: chunk has {chunk.lod.sequences} sequences, but a stream is one sequence. "
            "Keep a tail for each stream, or use row_conv for a whole batch."
        )
    chunk, filter, tail = floats(op, chunk=chunk, filter=filter, tail=tail)
    chunk, filter = rows_of(f"{op}'s chunk", chunk), rows_of(f"{op}'s filter", filter)
    if chunk.shape == (0,):  # an empty list does not say how wide a row is
        chunk = chunk.reshape(0, *(filter if tail is None else tail).shape[1:])
    tail = chunk[:0] if tail is None else rows_of(f"{op}'s tail", tail)
    delay = max(len(filter) - 1, 0)
    if tail.shape[1:] != chunk.shape[1:] or len(tail) > delay:
        raise InputError(
            f"{op}: tail has shape {tail.shape}, but must be at most {delay} rows like the chunk's, "
            f"each of shape {chunk.shape[1:]}. Pass the tail that the previous call returned."
        )
    rows = concatenate([tail, chunk])  # new memory, so the caller may fill its chunk again
    ready = len(rows) if as_flag(op, "last", last) else max(len(rows) - delay, 0)
    return row_conv(LoDTensor(rows, [[0, len(rows)]]), filter).data[:ready], rows[ready:]
