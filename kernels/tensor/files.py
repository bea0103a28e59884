"""Replacing a file in one step. The project writes every file in this way."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A binary file to write, which takes the place of `path` once the block has ended without an error.

    The path holds either its old contents or all of the new ones, even if the disk fills or the program
    is killed. A symbolic link stays a link, permissions are kept, and a read-only file is refused.
    """
    given = Path(path)
    if given.exists() and not given.is_file():  # a pipe or a device has no old contents; a folder raises
        with given.open("wb") as file:
            yield file
        return
    target = given.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(target.parent)!r}. Make it first.")
    old = target.stat() if target.exists() else None
    # A rename checks only the folder's permissions, and os.access is always true for the superuser.
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only, so it was left as it is", str(given))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")  # a rename is atomic only within one file system
    try:
        with draft.open("xb") as file:
            if old:
                with suppress(PermissionError, AttributeError):  # only the superuser may, and not on Windows
                    os.chown(draft, old.st_uid, old.st_gid)
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
