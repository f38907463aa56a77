"""The workspace's location, its lock, and safe file names."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
lazy from filelock import BaseFileLock, FileLock

from lcmodels.exceptions import InputError

_WINDOWS_DEVICE_NAME = r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)"
# A character that some system forbids: anywhere, at either end, or as the start of a device name.
_UNSAFE_CHARACTER = re.compile(rf"(?i)[^\w .,()+'-]|^[.-]|\.$|^(?={_WINDOWS_DEVICE_NAME}).")
_MAX_ENCODED_NAME_BYTES = 200
_MAX_SANITIZED_NAME_BYTES = 120


def get_workspace_root() -> Path:
    """Return LCMODELS_HOME if it is set, otherwise the system's user data directory."""
    return Path(os.environ.get("LCMODELS_HOME") or platformdirs.user_data_dir("lcmodels", appauthor=False)).expanduser()


def ensure_workspace_directory(name: str) -> Path:
    """Return a subdirectory of the workspace, creating it if necessary."""
    path = get_workspace_root() / name
    try:
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
    except FileExistsError as error:
        raise InputError(
            f"{error.filename} is a broken link or a file, not a directory. Restore the link's target, or delete it."
        ) from error
    return path


def list_files(directory: Path, pattern: str = "*") -> list[Path]:
    """Return the regular files that match pattern, newest first. Dangling links and vanished files are skipped."""
    modified_times = {}
    for path in directory.glob(pattern):
        with suppress(OSError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                modified_times[path] = status.st_mtime_ns
    return sorted(modified_times, key=lambda path: -modified_times[path])


def create_lock(path: Path) -> BaseFileLock:
    """Return an unacquired inter-process lock that any thread may release. The system releases it on process exit."""
    if path.is_symlink():  # filelock refuses to follow links, and a lock file holds no data.
        path.unlink(missing_ok=True)
    return FileLock(path, thread_local=False)


@contextmanager
def lock_workspace() -> Iterator[Path]:
    """Hold the lock that every write to the workspace takes, and yield an empty scratch directory."""
    scratch_directory = ensure_workspace_directory("scratch")
    with create_lock(get_workspace_root() / ".lock"):
        for path in scratch_directory.iterdir():  # With the lock held, these can only be from a killed process.
            remove_path(path)
        yield scratch_directory


def remove_path(path: Path) -> None:
    """Remove a file, a link or a directory tree, if possible. A link's target is left alone."""
    with suppress(OSError):
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)


def encode_file_name(name: str) -> str:
    """Percent-encode a display name as a portable file stem. `urllib.parse.unquote` reverses it.

    Raises InputError for an empty or overlong name.
    """
    stem = _UNSAFE_CHARACTER.sub(
        lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), " ".join(name.split())
    )
    if not stem:
        raise InputError("That name is empty. Use letters or digits.")
    if len(stem.encode()) > _MAX_ENCODED_NAME_BYTES:
        raise InputError("That name is too long. Use a shorter one.")
    return stem


def sanitize_file_name(text: str) -> str:
    """Return a portable file name, replacing unsafe characters with underscores. It is not reversible."""
    name = re.sub(r"[^\w .,()+-]+", "_", text).strip(" .-")
    name = name.encode()[-_MAX_SANITIZED_NAME_BYTES:].decode(errors="ignore").strip(" .-")
    if not name:
        raise InputError("That name is empty. Use letters or digits.")
    return f"_{name}" if re.match(_WINDOWS_DEVICE_NAME, name, re.IGNORECASE) else name


def find_unused_path(path: Path) -> Path:
    """Return path if nothing exists there, otherwise the first free "stem (2).suffix", "stem (3).suffix", ..."""
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_name(f"{path.stem} ({number}){path.suffix}")
    return candidate
