"""A LoD tensor as a file: a plain .npz that NumPy alone can read, with no pickle in it.

Version 1 holds `format_version`, then `lod0`, `lod1` ... (outermost first), then `data`.
"""

import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from typing import IO, Any

import numpy as np

from .arrays import as_integer
from .errors import InputError, InputTypeError
from .files import replacing
from .lod import LoDTensor, as_lod, rows_of, wrap
from .operands import require_lod

File = str | os.PathLike[str] | IO[bytes]

VERSION = 1
UNPACKED_BYTES = 512 * 2**20


def save(path: File, x: LoDTensor) -> None:
    """Write x to a path or a binary file. The name is used as given: no ".npz" is added.

    A path holds either its old contents or all of the new ones, whenever the program stops. A
    read-only file raises PermissionError.
    """
    x = require_lod("save", "x", x).to("cpu")
    arrays: dict[str, Any] = {"format_version": np.int64(VERSION)}
    arrays |= {f"lod{level}": offsets for level, offsets in enumerate(x.lod)}
    arrays["data"] = np.asarray(x.data)
    is_path = isinstance(path, (str, os.PathLike))
    with replacing(path) if is_path else nullcontext(_binary("save", path, "write")) as file:  # type: ignore[arg-type]
        np.savez(file, **arrays)


def load(path: File, *, max_bytes: int | None = None) -> LoDTensor:
    """Read what `save` wrote, onto the CPU. A damaged file, or any other file, raises ValueError.

    A file that would unpack to more than `max_bytes` is refused before the memory is taken. The
    default is 512 MiB or the file's own size if that is more, so whatever `save` wrote loads.

    >>> import io
    >>> save(file := io.BytesIO(), LoDTensor([1, 2, 3], [[0, 2, 3]]))
    >>> load(file).tolist()
    [[1, 2], [3]]
    """
    with open_arrays(path, max_bytes=max_bytes) as arrays:
        return _tensor(arrays)


def _tensor(arrays: "StoredArrays") -> LoDTensor:
    held = f"{sorted(arrays)!s:.200}"
    if "format_version" not in arrays:
        raise InputError(
            f"load: kernels.save did not write this file: it holds {held} and no format_version. "
            "For other .npz files, use lodviz.read or numpy.load."
        )
    version = arrays["format_version"]
    if version.shape != () or version.dtype.kind not in "iu" or version < 1:
        raise InputError(f"load: the file is damaged: its format_version is {version!s:.80}.")
    if version > VERSION:
        raise InputError(
            f"load: the file has format version {version}, but this release reads up to version "
            f"{VERSION}. A newer lodviz wrote it: upgrade to read it."
        )
    levels = [f"lod{level}" for level in range(max(len(arrays) - 2, 1))]
    if set(arrays) != {"format_version", "data", *levels}:
        raise InputError(
            f"load: the file is damaged: it holds {held}, and not just format_version, data and "
            "lod0, lod1 ... with none missing."
        )
    damaged = "load: the file is damaged"
    try:
        data = rows_of(damaged, arrays["data"])
        return wrap(data, as_lod(damaged, "its LoD", [arrays[name] for name in levels], len(data)))
    except TypeError as error:  # the caller's argument had the right type; its contents are wrong
        raise InputError(str(error)) from None


@contextmanager
def open_arrays(path: File, *, max_bytes: int | None = None) -> Iterator["StoredArrays"]:
    """The arrays of any .npz by name, with the checks of `load`. None is read until it is asked for.

    >>> import io
    >>> np.savez(file := io.BytesIO(), rows=np.zeros((3, 2)))
    >>> with open_arrays(file) as arrays:
    ...     arrays.shapes
    {'rows': (3, 2)}
    """
    limit = None if max_bytes is None else as_integer("load", "max_bytes", max_bytes)
    with ExitStack() as stack:
        is_path = isinstance(path, (str, os.PathLike))
        file = stack.enter_context(open(path, "rb")) if is_path else _binary("load", path, "seek")  # type: ignore[arg-type]
        if limit is None:
            limit = max(UNPACKED_BYTES, file.seek(0, os.SEEK_END))
        with _reporting_damage():
            archive = stack.enter_context(zipfile.ZipFile(file))
        # zipfile never yields more than a member's stated size, so the stated sizes are a true bound.
        if (size := sum(member.file_size for member in archive.infolist())) > limit:
            raise InputError(
                f"load: the file unpacks to {size:,} bytes, and the limit is {limit:,}. "
                "If you trust it, pass max_bytes."
            )
        yield StoredArrays(archive)


class StoredArrays(Mapping[str, np.ndarray]):
    """An open .npz. `shapes`, `dtypes` and `nbytes` tell what reading would take."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        with _reporting_damage():
            headers = {name: _header(archive, member) for name, member in self._members.items()}
        self.shapes = {name: shape for name, (shape, _) in headers.items()}
        self.dtypes = {name: dtype for name, (_, dtype) in headers.items()}
        self.nbytes = sum(member.file_size for member in archive.infolist())

    def __getitem__(self, name: str) -> np.ndarray:
        if self.dtypes[name].hasobject:
            raise InputError(
                f"load: {name!r:.80} holds pickled objects, which are never loaded, as they can run code. "
                "Save the sequences as plain arrays: numpy.savez(path, *sequences)."
            )
        with _reporting_damage(), self._archive.open(self._members[name]) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy raise a dozen types between them
        raise InputError(f"load: the file is damaged, or is not an .npz: {error!s:.200}.") from error


def _header(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[tuple[int, ...], np.dtype]:
    name, npy = member.filename, np.lib.format
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name!r} is compressed in a way that NumPy never writes")
    with archive.open(member) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        # NumPy allocates whatever the header claims before it reads a byte.
        claimed, held = math.prod(shape) * dtype.itemsize, member.file_size - file.tell()
        if claimed != held and not dtype.hasobject:
            raise InputError(f"{name!r} claims {claimed:,} bytes of data, but holds {held:,}")
    return shape, dtype


def _binary(where: str, file: Any, method: str) -> IO[bytes]:
    if not hasattr(file, method) or hasattr(file, "encoding"):
        raise InputTypeError(
            f"{where}: path must be a path or a file opened in binary mode, got {file!r:.80}."
        )
    return file
