"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import polars as pl
lazy import fastexcel

from lcmodels.exceptions import InputError
from lcmodels.io.tabular import limits
from lcmodels.io.tabular.sheet import HEADER_SEARCH_ROWS, ColumnNamePredicate, Sheet, find_header

_ERROR_LITERALS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}  # any other error Xyz is "#XYZ!"
_BYTES_PER_CELL = 32
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[^"]*?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')

type CellReference = tuple[bytes, bytes]  # column letters and row number, such as (b"AB", b"12")


def read_workbook_sheets(
    path: Path, archive: zipfile.ZipFile, name: str, is_expected: ColumnNamePredicate, notes: list[str]
) -> Iterator[Sheet]:
    """Yield the visible, non-empty sheets, and append a note for each hidden one. archive is path, opened as a zip."""
    for member in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        _validate_dimensions(archive, member, name)
    try:
        workbook = fastexcel.read_excel(path.read_bytes())
        for title in workbook.sheet_names:
            worksheet = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if worksheet.visible != "visible":
                notes.append(f"The hidden sheet {title} was skipped; unhide it to have it read.")
            elif (grid := _read_grid(worksheet)).height:
                sheet_name = name if len(workbook.sheet_names) == 1 else f"{name}: {title}"
                first_rows = [[cell or "" for cell in row] for row in grid.head(HEADER_SEARCH_ROWS).rows()]
                header_index, header = find_header(first_rows, is_expected, sheet_name)
                grid.columns = [str(index) for index in range(grid.width)]
                yield Sheet(sheet_name, header, grid.lazy().slice(header_index + 1), header_index + 2, grid.height)
    except fastexcel.FastExcelError as error:
        raise zipfile.BadZipFile(str(error)) from error


def _read_grid(worksheet: fastexcel.ExcelSheet) -> pl.DataFrame:
    """Return the cells as strings. Error cells hold their literal, as in Excel's CSV, so that they are not blanks."""
    cells, cell_errors = worksheet.to_arrow_with_errors()
    grid = pl.DataFrame(cells)
    literals: dict[int, dict[int, str]] = {}  # by column index, then by row index
    for error in cell_errors.errors if cell_errors else []:
        if match := re.search(r"Error\((\w+)\)", error.detail):
            row, column = error.offset_position
            literals.setdefault(column, {})[row] = _ERROR_LITERALS.get(match[1], f"#{match[1].upper()}!")
    return grid.with_columns(
        grid[:, column].scatter(list(by_row), list(by_row.values())) for column, by_row in literals.items()
    )


def _validate_dimensions(archive: zipfile.ZipFile, member: str, name: str) -> None:
    """Raise InputError if a worksheet is too large. In its dense grid, one distant cell can exhaust memory."""
    with archive.open(member) as xml:
        declared_cells = _DIMENSION.findall(xml.read(4096))
        if not declared_cells or _is_within_limits(_find_last_cell(declared_cells)):
            return
        # The declared dimension includes cells that are only formatted, which use no memory.
        xml.seek(0)
        last_cell, remainder = (b"A", b"1"), b""
        for block in iter(partial(xml.read, limits.BLOCK_BYTES), b""):
            complete_rows, _, remainder = (remainder + block).rpartition(b"row>")
            last_cell = _find_last_cell([last_cell, *_FILLED_CELL.findall(complete_rows)])
    if not _is_within_limits(last_cell):
        raise InputError(
            f"{name} has values as far as cell {b''.join(last_cell).decode()}, which is past the limit of "
            f"{limits.MAX_COLUMNS:,} columns or of memory. Delete what lies outside the table, or save it as CSV."
        )


def _find_last_cell(cells: Iterable[CellReference]) -> CellReference:
    """Return the bottom right corner of the cells' bounding box."""
    columns, rows = zip(*cells, strict=True)
    return max(set(columns), key=lambda letters: (len(letters), letters)), max(set(rows), key=int)


def _is_within_limits(last_cell: CellReference) -> bool:
    letters, row = last_cell
    width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
    return width <= limits.MAX_COLUMNS and _BYTES_PER_CELL * width * int(row) <= limits.MAX_UNPACKED_BYTES
