"""Text files: delimited rows, or JSON."""

import csv
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import IO

import chardet
import polars as pl

from lcmodels.exceptions import InputError
from lcmodels.io.tabular import limits
from lcmodels.io.tabular.limits import BLOCK_BYTES, validate_size
from lcmodels.io.tabular.records import read_json_sheet
from lcmodels.io.tabular.sheet import (
    HEADER_SEARCH_ROWS,
    OVERFLOW_COLUMN,
    ColumnNamePredicate,
    ColumnTypes,
    NotTableError,
    Sheet,
    find_header,
    score_header,
)
from lcmodels.progress import ProgressCallback

_UTF_8_ENCODINGS = ["ascii", "utf-8", "utf-8-sig"]
_ENCODINGS = [*_UTF_8_ENCODINGS, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251"]
_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 2**18
_MAX_LINES_PER_ROW = 100  # quoted cells can contain line breaks
# This also matches after a code fence or comments, so that the JSON parser reports them.
_JSON_START = re.compile(r"(?:\s*(?:```.*|//.*|/\*(?s:.*?)\*/))*+\s*(\[\s*[{\]]|\{)")


def read_text_sheet(
    path: Path, name: str, temp_directory: Path, is_expected: ColumnNamePredicate, progress: ProgressCallback
) -> Sheet:
    """Return the table in a text file. Text that Polars cannot read directly is converted in temp_directory."""
    validate_size(name, unpacked_bytes=path.stat().st_size)
    with path.open("rb") as file:
        encoding, head = _decode_head(file, name)
    open_text = partial(path.open, encoding=encoding, errors="replace")
    if _JSON_START.match(head):
        with open_text() as source:
            return read_json_sheet(source.read(), name)
    if encoding not in _UTF_8_ENCODINGS or re.search(r"\r[^\r\n]", head):  # Polars needs UTF-8 and line feeds
        with open_text() as source, _create_temp_file(temp_directory) as output:
            shutil.copyfileobj(source, output, BLOCK_BYTES)
        path = Path(output.name)

    separator = _detect_separator(head, is_expected)
    first_rows = _parse_first_rows(head, separator)
    header_index, header = find_header(first_rows, is_expected, name)
    estimated_row_count = path.stat().st_size * (len(head.splitlines()) + 1) // len(head)
    if estimated_row_count > limits.MAX_ROWS // 2:
        _validate_line_count(path, name)
    last_lines = _read_last_lines(path)
    is_truncated = _is_truncated(last_lines, separator, first_rows[header_index:])

    def make_sheet(csv_path: Path) -> Sheet:
        scan = partial(_scan_csv, csv_path, separator, header_index, len(header))
        return Sheet(name, header, scan({}), header_index + 2, estimated_row_count, is_truncated, scan_typed=scan)

    @cache
    def repair_quoting() -> Sheet:
        with open_text() as source, _create_temp_file(temp_directory) as output:
            _copy_with_standard_quoting(source, output, name, separator, progress)
        return make_sheet(Path(output.name))

    escaped_separator = re.escape(separator)
    is_padded = separator == " " or re.search(rf'{escaped_separator} +"[^"{escaped_separator}\r\n]', head)
    ends_in_quotes = is_truncated and last_lines[-1].count('"') % 2
    return repair_quoting() if is_padded or ends_in_quotes else replace(make_sheet(path), repair_quoting=repair_quoting)


def read_header(stream: IO[bytes], name: str, is_expected: ColumnNamePredicate) -> list[str] | None:
    """Return the column names of delimited text, from the first block of stream; None for JSON."""
    _, head = _decode_head(stream, name)
    if _JSON_START.match(head):
        return None
    return find_header(_parse_first_rows(head, _detect_separator(head, is_expected)), is_expected, name)[1]


def _decode_head(stream: IO[bytes], name: str) -> tuple[str, str]:
    """Return the encoding of stream and its first _HEAD_CHARACTERS characters."""
    block = stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES)
    encoding = chardet.detect(block, max_bytes=len(block) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise NotTableError(f"{name} is not text, nor another kind of file that can be read. Save it as CSV or .xlsx.")
    encoding = "utf-8" if encoding == "ascii" else encoding.lower()  # later blocks need not be ASCII
    head = block[: 4 * _HEAD_CHARACTERS].decode(encoding, "replace")[:_HEAD_CHARACTERS]
    if not head.strip():
        raise NotTableError(f"{name} is empty. Export it again, with a header and at least one row.")
    return encoding, head


def _scan_csv(path: Path, separator: str, header_index: int, column_count: int, types: ColumnTypes) -> pl.LazyFrame:
    return pl.scan_csv(
        path,
        has_header=False,
        skip_rows=header_index + 1,
        separator=separator,
        schema={key: types.get(key, pl.String) for key in [*map(str, range(column_count)), OVERFLOW_COLUMN]},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
        glob=False,
    )


def _parse_rows(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text[: csv.field_size_limit()], newline=None)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _parse_first_rows(head: str, separator: str) -> list[list[str]]:
    return list(islice(_parse_rows(head, separator), HEADER_SEARCH_ROWS))


def _detect_separator(head: str, is_expected: ColumnNamePredicate) -> str:
    """Return the separator that gives the best header. A space, which also separates words, is the last resort."""
    score_row = partial(score_header, is_expected=is_expected)
    rows = {separator: _parse_first_rows(head, separator) for separator in [*_SEPARATORS, " "]}
    best_separator = max(_SEPARATORS, key=lambda separator: max(map(score_row, rows[separator])))
    is_one_column = len(max(rows[best_separator], key=score_row)) == 1
    widths = {len(list(filter(None, row))) for row in rows[" "]} - {0}
    return " " if is_one_column and len(widths) == 1 and widths != {1} else best_separator


def _validate_line_count(path: Path, name: str) -> None:
    """Raise InputError for too many rows, which is much faster than parsing them."""
    with path.open("rb") as file:
        line_count = 0
        for block in iter(partial(file.read, BLOCK_BYTES), b""):
            line_count += block.count(b"\n")
            validate_size(name, row_count=line_count - HEADER_SEARCH_ROWS)


def _read_last_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - csv.field_size_limit() // 2, 0))
        return io.StringIO(file.read().decode(errors="replace"), newline=None).readlines()[-_MAX_LINES_PER_ROW:]


def _is_truncated(last_lines: list[str], separator: str, first_rows: list[list[str]]) -> bool:
    """Return whether the last row ends inside a quoted cell, or has fewer cells than other rows.

    first_rows starts with the header. Truncation inside an unquoted last cell is undetectable: it looks like any file
    without a final line break.
    """
    widths = {len(row) for row in first_rows[1:-1] if len(row) > 2}  # shorter rows are notes and totals
    has_final_newline = last_lines[-1].endswith("\n")
    if has_final_newline and (len(widths) != 1 or not last_lines[-1].strip()):
        return False  # some programs omit a row's trailing blank cells
    for line_count in range(1, len(last_lines) + 1):
        # The sentinel parses as its own row only if every quote before it is closed.
        rows = list(_parse_rows("".join(last_lines[-line_count:]).removesuffix("\n") + "\nend", separator))
        if rows[1:] == [["end"]] and len(rows[0]) >= min(widths, default=len(first_rows[0])):
            return False
    max_note_width = 2 if has_final_newline else 1
    return len(next(_parse_rows(last_lines[-1], separator))) > max_note_width


def _create_temp_file(directory: Path) -> IO[str]:
    return tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", dir=directory, delete=False)


def _copy_with_standard_quoting(
    source: IO[str], output: IO[str], name: str, separator: str, progress: ProgressCallback
) -> None:
    """Rewrite rows with the csv module, which accepts stray quotes, such as in 6" pipe, that Polars rejects."""
    parse_rows = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    row_lines: list[str] = []

    def record_lines() -> Iterator[str]:
        for line in source:
            row_lines.append(line)
            yield line

    writer, row_count = csv.writer(output, delimiter=separator), 0
    try:
        for row in parse_rows(record_lines()):
            if len(row_lines) > 1:  # an unclosed quote would merge the following rows into one cell
                next(parse_rows(row_lines, strict=True))
            writer.writerow(row)
            row_count += 1
            row_lines.clear()
            if row_count % 10_000 == 0:
                progress(0, f"Repairing the quotation marks of {name}: row {row_count:,}")
    except csv.Error as error:
        raise InputError(
            f"{name}: row {row_count + 1} opens a quotation mark that is not closed. Close or remove it; if the "
            "file was cut short, download it again."
        ) from error
