"""Atomic file writes: a path has either its old content or all of the new."""

import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from lcmodels.exceptions import InputError


@contextmanager
def open_atomic(
    path: Path, scratch_directory: Path | None = None, durable: bool = True, backup_path: Path | None = None
) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces path when the block succeeds. An OSError becomes an InputError.

    Args:
        path: The file to write.
        scratch_directory: Where to create the temporary file, on path's file system. By default, beside path.
        durable: Whether to fsync before replacing.
        backup_path: Receives the existing content, which also stays at path until it is replaced.
    """
    temporary_path = (scratch_directory or path.parent) / f".{secrets.token_hex(8)}.part"
    try:
        with temporary_path.open("xb") as file:
            yield file
            if durable:
                sync_file(file)
        if backup_path:
            _link_or_copy(path, backup_path)
        temporary_path.replace(path)
    except OSError as error:
        raise InputError(
            f"{path.name} could not be saved: {error.strerror or error}. Check the directory and the free space."
        ) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def sync_file(file: IO[bytes], in_background: bool = False) -> None:
    """Write file's content through to the disk. With in_background, return at once; the process waits at exit."""

    def sync_and_close(descriptor: int) -> None:
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    file.flush()
    if in_background and os.name == "posix":  # Windows cannot rename a file that is open.
        threading.Thread(target=sync_and_close, args=[os.dup(file.fileno())], daemon=False).start()
    else:
        os.fsync(file.fileno())


def is_stream(path: Path) -> bool:
    """Return whether path is a pipe or a device, which must be written in place and not replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def open_output(path: Path, backup_path: Path | None = None) -> AbstractContextManager[IO[bytes]]:
    """Open a path that the user chose for writing: atomically, unless it is a pipe or a device."""
    return path.open("wb") if is_stream(path) else open_atomic(path, backup_path=backup_path)


def _link_or_copy(source_path: Path, target_path: Path) -> None:
    try:
        target_path.hardlink_to(source_path.resolve())
    except OSError:  # The file system has no hard links.
        with source_path.open("rb") as source, open_atomic(target_path) as target:
            shutil.copyfileobj(source, target)
