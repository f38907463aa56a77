"""A disk cache of results that can be rebuilt from the user's files, such as books and scored test loans.

An entry is a directory with one Arrow IPC file for each frame in its value, and an index file with the rest. Arrow
does not detect corruption, so the index also holds checksums.
"""

import hashlib
import mmap
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from isal.isal_zlib import crc32
from msgspec import Struct

from lcmodels.exceptions import InputError
from lcmodels.io.tabular.limits import GB
from lcmodels.workspace.paths import (
    ensure_workspace_directory,
    get_workspace_root,
    list_files,
    lock_workspace,
    remove_path,
)

MAX_CACHE_BYTES = 8 * GB
_INDEX_NAME = "index.msgpack"
_BLOCK_BYTES = 2**17
_READ_ERRORS = (OSError, ValueError, msgspec.MsgspecError)


class _EntryIndex(Struct):
    source_sizes: dict[bytes, int]  # The size of each source file, by path.
    value: bytes  # MessagePack, with each frame replaced by its (file name, checksum).
    value_checksum: int


def put_entry(key: object, value: object, source_paths: Iterable[str | Path]) -> None:
    """Cache a value. Write errors, such as a full disk, are ignored: they only cause a later miss.

    Args:
        key: Any object, identified by its repr.
        value: Anything that msgspec encodes, with pandas frames anywhere in it. Column names must be strings.
        source_paths: The files that value derives from. Deleting or replacing one removes the entry.
    """
    with suppress(InputError, OSError), lock_workspace() as scratch_directory:
        staging_directory, entry_directory = scratch_directory / "entry", _get_entry_directory(key)
        try:
            _write_entry(staging_directory, value, source_paths)
            remove_path(entry_directory)
            staging_directory.rename(entry_directory)
        finally:
            remove_path(staging_directory)
        _evict_old_entries()


def get_entry(key: object, value_type: Any) -> Any:
    """Return the value cached under key, or None if it is missing, damaged, stale or not a value_type."""
    with suppress(*_READ_ERRORS):
        remove_stale_entries()
        directory = _get_entry_directory(key)
        index = _read_index(directory)
        if crc32(index.value) == index.value_checksum:
            os.utime(directory / _INDEX_NAME)  # Eviction is by last use.
            return msgspec.msgpack.decode(
                index.value, type=value_type, dec_hook=lambda _, reference: _read_frame(directory, *reference)
            )
    return None


def remove_stale_entries() -> None:
    """Remove every entry whose source files were deleted or replaced, so that no row outlives its file."""
    for directory in (get_workspace_root() / "cache").glob("*"):
        if not _has_current_sources(directory):
            remove_path(directory)


def hash_key(key: object) -> str:
    """Return 32 hexadecimal digits that identify key by its repr."""
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:32]


def _get_entry_directory(key: object) -> Path:
    return ensure_workspace_directory("cache") / hash_key(key)


def _write_entry(directory: Path, value: object, source_paths: Iterable[str | Path]) -> None:
    def encode_object(item: Any) -> Any:
        if isinstance(item, pd.DataFrame):
            return _write_frame(directory / f"{len(list(directory.iterdir()))}.arrow", item)
        return item.item()  # A NumPy scalar.

    directory.mkdir()
    source_sizes = {os.fsencode(Path(path).resolve()): Path(path).stat().st_size for path in source_paths}
    encoded = msgspec.msgpack.encode(value, enc_hook=encode_object)
    (directory / _INDEX_NAME).write_bytes(msgspec.msgpack.encode(_EntryIndex(source_sizes, encoded, crc32(encoded))))


def _read_index(directory: Path) -> _EntryIndex:
    return msgspec.msgpack.decode((directory / _INDEX_NAME).read_bytes(), type=_EntryIndex)


def _has_current_sources(directory: Path) -> bool:
    with suppress(*_READ_ERRORS):
        source_sizes = _read_index(directory).source_sizes
        return all(Path(os.fsdecode(path)).stat().st_size == size for path, size in source_sizes.items())
    return False


def _evict_old_entries() -> None:
    """Remove the least recently used entries beyond MAX_CACHE_BYTES, but never the newest."""
    total_bytes = 0
    for position, index_path in enumerate(list_files(ensure_workspace_directory("cache"), f"*/{_INDEX_NAME}")):
        total_bytes += sum(path.stat().st_size for path in index_path.parent.iterdir())
        if total_bytes > MAX_CACHE_BYTES and position > 0:
            remove_path(index_path.parent)


def _write_frame(path: Path, frame: pd.DataFrame) -> tuple[str, int]:
    """Write frame as an Arrow IPC file, and return its name and checksum."""
    # from_pandas turns NaN into null, which forces a copy on reading, so float columns are added separately.
    # The first is not, since a table with no columns loses its row count.
    float_names = [name for name, dtype in frame.dtypes.items() if dtype in (np.float32, np.float64)][1:]
    table = pa.Table.from_pandas(frame.drop(columns=float_names), nthreads=1)
    for name in float_names:
        table = table.add_column(frame.columns.get_loc(name), name, pa.array(frame[name].to_numpy()))
    with path.open("w+b") as file:
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)
        return path.name, _compute_checksum(file)


def _read_frame(directory: Path, name: str, checksum: int) -> pd.DataFrame:
    """Read an Arrow IPC file. Numeric columns stay memory-mapped, copy-on-write."""
    with (directory / name).open("rb") as file:
        if _compute_checksum(file) != checksum:
            raise ValueError(f"{name} does not match its checksum")
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    buffer = pa.py_buffer(mapping)
    frame = pa.ipc.open_file(buffer).read_all().to_pandas(split_blocks=True, use_threads=False)

    def make_writable(column: pd.Series) -> Any:
        """Replace Arrow's read-only view with a writable view of the same memory or, failing that, a copy."""
        if isinstance(column.dtype, np.dtype):
            offset = column.to_numpy().ctypes.data - buffer.address
            if 0 <= offset < buffer.size:
                return np.frombuffer(mapping, column.dtype, len(column), offset)
        return column.array.copy()

    return pd.DataFrame({name: make_writable(column) for name, column in frame.items()}, frame.index, copy=False)


def _compute_checksum(file: IO[bytes]) -> int:
    """Return the file's CRC-32. It reads blocks, not the memory map, so that unused columns never become resident."""
    file.seek(0)
    checksum = 0
    while block := file.read(_BLOCK_BYTES):
        checksum = crc32(block, checksum)
    return checksum
