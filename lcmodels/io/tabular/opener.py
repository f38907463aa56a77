"""Opening a file of any supported format, or a data frame, as one or more sheets."""

import csv
import gzip
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import pandas as pd
import polars as pl
from isal import igzip, isal_zlib

from lcmodels.exceptions import InputError
from lcmodels.io.tabular.limits import BLOCK_BYTES, validate_size
from lcmodels.io.tabular.records import read_frame_sheet, read_parquet_sheet
from lcmodels.io.tabular.sheet import ColumnNamePredicate, NotTableError, Sheet
from lcmodels.io.tabular.text import read_header, read_text_sheet
from lcmodels.io.tabular.workbooks import read_workbook_sheets
from lcmodels.progress import ProgressCallback, ignore_progress

type TableInput = Path | pd.DataFrame | pl.DataFrame | pl.LazyFrame
type HeaderFilter = Callable[[list[str]], str | None]  # describes a table that is to be skipped; None to read it

_GZIP_MAGIC, _ZIP_MAGIC, _PARQUET_MAGIC, _OLE_MAGIC = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_HIDDEN_MEMBER = re.compile(r"(^|/)(\.[^./]|__MACOSX)")
_CORRUPTION_ERRORS: tuple[Any, ...] = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    isal_zlib.error,
    EOFError,
    csv.Error,
    RecursionError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


@contextmanager
def open_sheets(
    source: TableInput,
    is_expected: ColumnNamePredicate,
    progress: ProgressCallback = ignore_progress,
    header_filter: HeaderFilter = lambda header: None,
) -> Iterator[list[Sheet]]:
    """Yield at least one sheet, readable until the context exits. The format is detected from the content.

    Raises InputError for a missing, damaged or oversized file.

    Args:
        is_expected: Truthy for the column names that the caller expects; it locates the header below title lines.
        header_filter: The archive members that it describes are skipped, unless it describes every member.
    """
    if not isinstance(source, Path):
        yield [read_frame_sheet(source)]
        return
    if not source.is_file():
        raise InputError(f"{source} is not a file. Check the name and the directory.")
    utf_8_path = Path(os.fsencode(source).decode(errors="replace"))
    name = utf_8_path.name
    with tempfile.TemporaryDirectory(prefix="lcmodels-", ignore_cleanup_errors=True) as temp_directory:
        opener = _Opener(Path(temp_directory), cache(is_expected), progress, header_filter)
        try:
            path = source
            if utf_8_path != source:  # Polars opens only UTF-8 paths
                (path := Path(temp_directory, "link")).symlink_to(source.absolute())
            sheets = list(opener.read_sheets(path, name))
            if not sheets:
                raise InputError(" ".join([f"{name} has no table in it. Choose another file.", *opener.notes]))
            yield [replace(sheets[0], notes=tuple(opener.notes)), *sheets[1:]]
        except _CORRUPTION_ERRORS as error:
            cause = str(error).strip().partition("\n")[0][:120]
            raise InputError(f"{name} is damaged or cut short ({cause}). Download or save it again.") from error
        except OSError as error:
            raise InputError(
                f"{name} could not be read: {error.strerror or error}. Check its permissions, and the free space for "
                "temporary files."
            ) from error


@dataclass
class _Member:
    """An archive member that holds a table."""

    info: zipfile.ZipInfo
    name: str
    is_gzip: bool
    skip_reason: str | None = None
    sheets: list[Sheet] | None = None  # set if it had to be unpacked to read its header


@dataclass
class _Opener:
    """The state that is shared by all members of one file."""

    temp_directory: Path
    is_expected: ColumnNamePredicate
    progress: ProgressCallback
    header_filter: HeaderFilter
    notes: list[str] = field(default_factory=list)  # on what was skipped
    unpacked_bytes: int = 0
    names_by_content: dict[tuple[int, int], str] = field(default_factory=dict)  # keyed by unpacked size and CRC-32

    def read_sheets(self, path: Path, name: str, is_nested: bool = False) -> Iterator[Sheet]:
        """Yield the sheets of path. is_nested: it was unpacked from an archive, so it may not be another archive."""
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == _PARQUET_MAGIC:
            yield read_parquet_sheet(path, name)
        elif magic == _OLE_MAGIC:
            raise InputError(f"{name} is an old or protected Excel file. Save it as .xlsx or CSV.")
        elif magic.startswith(_GZIP_MAGIC) and not is_nested:
            with igzip.open(path) as stream:
                yield from self._unpack_sheets(stream, name)
        elif magic == _ZIP_MAGIC:
            with zipfile.ZipFile(path) as archive:
                if "xl/workbook.xml" in archive.namelist():
                    validate_size(name, unpacked_bytes=sum(info.file_size for info in archive.infolist()))
                    yield from read_workbook_sheets(path, archive, name, self.is_expected, self.notes)
                elif is_nested:
                    raise NotTableError(f"{name} is a zip inside another archive. Unpack the outer one first.")
                else:
                    yield from self._read_members(archive, name)
        else:
            yield read_text_sheet(path, name, self.temp_directory, self.is_expected, self.progress)

    def _read_members(self, archive: zipfile.ZipFile, name: str) -> Iterator[Sheet]:
        infos = [info for info in archive.infolist() if not (info.is_dir() or _HIDDEN_MEMBER.search(info.filename))]
        self.notes += [f"{name}: {info.filename} is empty and was skipped." for info in infos if not info.file_size]
        infos = [info for info in infos if info.file_size]
        if len(infos) == 1:
            with _open_member(archive, infos[0], name) as stream:
                yield from self._unpack_sheets(stream, name)
            return
        members = []
        for info in infos:
            with self._skip_non_table(member_name := f"{name}: {info.filename}"):
                members.append(self._inspect_member(archive, info, member_name))
        is_filtered = not all(member.skip_reason for member in members)
        sheets: dict[zipfile.ZipInfo, list[Sheet]] = {}
        # A gzip's checksum is known only once it is unpacked, so it goes first and its plain copy is never unpacked.
        for member in sorted(members, key=lambda member: not member.is_gzip):
            info = member.info
            if is_filtered and member.skip_reason:
                self.notes.append(f"{member.name} holds {member.skip_reason} and was skipped.")
            elif member.sheets is not None:
                sheets[info] = member.sheets
            elif not self._skip_duplicate(member.name, info.file_size, info.CRC):
                with self._skip_non_table(member.name), _open_member(archive, info, member.name) as stream:
                    sheets[info] = self._unpack_sheets(stream, member.name)
        for info in infos:
            yield from sheets.get(info, [])

    def _inspect_member(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: str) -> _Member:
        """Apply header_filter to a member. For delimited text, only the first block is decompressed."""
        with _open_member(archive, info, name) as stream:
            member = _Member(info, name, is_gzip=isinstance(stream, gzip.GzipFile))
            is_binary = stream.read(4) in (_PARQUET_MAGIC, _ZIP_MAGIC, _OLE_MAGIC)
        with _open_member(archive, info, name) as stream:
            header = None if is_binary else read_header(stream, name, self.is_expected)
        if header is not None:
            return replace(member, skip_reason=self.header_filter(header))
        with _open_member(archive, info, name) as stream:
            sheets = self._unpack_sheets(stream, name)
        reasons = [self.header_filter(sheet.header) for sheet in sheets]
        return replace(member, sheets=sheets, skip_reason=reasons[0] if reasons and all(reasons) else None)

    @contextmanager
    def _skip_non_table(self, name: str) -> Iterator[None]:
        try:
            yield
        except NotTableError:
            self.notes.append(f"{name} holds no table and was skipped.")

    def _skip_duplicate(self, name: str, size: int, checksum: int) -> bool:
        """Return whether content of this size and CRC-32 has been unpacked already, and add a note if so."""
        if original_name := self.names_by_content.get((size, checksum)):
            self.notes.append(f"{name} is a copy of {original_name} and was skipped.")
        return original_name is not None

    def _unpack_sheets(self, stream: IO[bytes], name: str) -> list[Sheet]:
        """Copy stream to disk and open it. Bytes are counted, as an archive's declared sizes cannot be trusted."""
        size = checksum = 0
        with tempfile.NamedTemporaryFile(dir=self.temp_directory, delete=False) as output:
            for block in iter(partial(stream.read, BLOCK_BYTES), b""):
                size += output.write(block)
                checksum = isal_zlib.crc32(block, checksum)
                validate_size(name, unpacked_bytes=self.unpacked_bytes + size)
                self.progress(0, f"Unpacking {name}: {size / 2**20:,.0f} MB")
                if len(block) == BLOCK_BYTES and not block.strip(block[:1]):
                    raise InputError(f"{name} unpacks to one byte over and over, not to a table. Download it again.")
        self.unpacked_bytes += size
        if self._skip_duplicate(name, size, checksum):
            return []
        self.names_by_content[size, checksum] = name
        return list(self.read_sheets(Path(output.name), name, is_nested=True))


@contextmanager
def _open_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: str) -> Iterator[IO[bytes]]:
    """Open a member for reading, decompressed again if it is a gzip."""
    try:
        with archive.open(info) as stream:
            is_gzip = stream.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
    except (RuntimeError, NotImplementedError) as error:  # encrypted, or an unsupported compression method
        raise InputError(f"{name} cannot be unpacked here. Unpack it yourself, then try again.") from error
    with archive.open(info) as stream:
        yield igzip.open(stream) if is_gzip else stream
