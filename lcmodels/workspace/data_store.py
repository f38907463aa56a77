"""The workspace's data files: uploads, and files that the user copies into its data directory."""

import filecmp
import shutil
from pathlib import Path
from typing import IO

from lcmodels.io.atomic import open_atomic, sync_file
from lcmodels.workspace.cache import remove_stale_entries
from lcmodels.workspace.mappings import assign_lender
from lcmodels.workspace.paths import (
    ensure_workspace_directory,
    find_unused_path,
    get_workspace_root,
    list_files,
    lock_workspace,
    sanitize_file_name,
)

_COPY_BUFFER_BYTES = 2**22
_BACKGROUND_SYNC_BYTES = 2**27  # A larger upload goes to the disk while it is being parsed, which takes longer.


def list_data_files() -> dict[str, Path]:
    """Return the only files that the app may open, by relative name, newest first. Links to outside are omitted."""
    root = (get_workspace_root() / "data").resolve()
    paths = [path for path in list_files(root, "**/[!.]*") if path.resolve().is_relative_to(root)]
    return {path.relative_to(root).as_posix(): path for path in paths}


def add_data(name: str, content: IO[bytes]) -> tuple[str, bool]:
    """Store an upload, unless it duplicates a file of that name. Return the stored name, and whether it is new."""
    with lock_workspace() as scratch_directory:
        target_path = ensure_workspace_directory("data") / sanitize_file_name(name)
        upload_path = scratch_directory / "upload"
        with open_atomic(upload_path, scratch_directory, durable=False) as file:
            shutil.copyfileobj(content, file, _COPY_BUFFER_BYTES)
            sync_file(file, in_background=file.tell() > _BACKGROUND_SYNC_BYTES)
        for existing_name, existing_path in list_data_files().items():
            if existing_name.startswith(target_path.stem) and filecmp.cmp(upload_path, existing_path, shallow=False):
                upload_path.unlink()
                return existing_name, False
        return upload_path.rename(find_unused_path(target_path)).name, True


def delete_data(name: str) -> None:
    """Delete a data file, its assigned lender, and every cache entry derived from it."""
    if path := list_data_files().get(name):
        assign_lender(path, None)
    with lock_workspace():
        if path:
            path.unlink(missing_ok=True)
        remove_stale_entries()
