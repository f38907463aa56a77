"""The commands' input and output files."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

lazy import pandas as pd

from lcmodels.cli.terminal import print_note, show_progress
from lcmodels.exceptions import InputError
from lcmodels.io.atomic import is_stream, open_output
from lcmodels.progress import ProgressCallback
from lcmodels.workspace.paths import find_unused_path
lazy from lcmodels.loans.book import Book
lazy from lcmodels.persistence.model_file import STARTER_PATH
lazy from lcmodels.reports.downloads import to_csv, to_excel
lazy from lcmodels.workspace.books import BookSource
lazy from lcmodels.workspace.model_store import list_model_files


def open_book(source: BookSource) -> Book:
    """Open source with a progress line, and print the book's warnings."""
    with show_progress() as progress:
        book = source.open(progress)
    for warning in book.warnings:
        print_note(warning)
    return book


def resolve_model_path(name: str | None) -> Path:
    """Return the file for --model: an existing path, else a model saved in the workspace. None is the starter."""
    if name is None:
        return STARTER_PATH
    return Path(name) if Path(name).exists() else list_model_files().get(name, Path(name))


def validate_output_paths(outputs: list[Path | None], inputs: list[str | Path | None]) -> None:
    """Raise InputError if an output is repeated, unwritable or also an input. Call it before any long computation."""
    file_paths = [path.resolve() for path in outputs if path and (path.is_file() or not path.exists())]
    if len(set(file_paths)) < len(file_paths):
        raise InputError(
            f"{file_paths[0].name} is named for two outputs, so one would replace the other. Use two names."
        )
    for path in filter(None, outputs):
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise InputError(f"{path} cannot be written: it is a directory, or its parent is missing. Choose another.")
        if path.exists() and any(Path(other).exists() and path.samefile(other) for other in inputs if other):
            raise InputError(f"{path} is one of the input files. Write to another.")


@contextmanager
def report_output(path: Path | None, keep_backup: bool = False) -> Iterator[Path | None]:
    """Yield a path for a backup of the existing file, or None. After the block, report the write on standard error.

    keep_backup is for outputs that cannot simply be regenerated. Streams get neither a backup nor a report.
    """
    if path is None or is_stream(path):
        yield None
        return
    message = f"Replaced {path}." if path.exists() else f"Wrote {path}."
    backup_path = find_unused_path(path) if keep_backup and path.exists() else None
    yield backup_path
    print_note(f"{message} The earlier file is kept as {backup_path.name}." if backup_path else message)


def write_output(path: Path | None, content: bytes, keep_backup: bool = False) -> None:
    """Write content to path or, for None, to standard output. See report_output for keep_backup."""
    with (
        report_output(path, keep_backup) as backup_path,
        open_output(path, backup_path) if path else open(sys.stdout.fileno(), "wb", closefd=False) as file,
    ):
        file.write(content)


def write_table(
    table: pd.DataFrame, path: Path | None, build_workbook: Callable[[ProgressCallback], bytes] | None = None
) -> None:
    """Write CSV or, for an .xlsx path, a workbook: build_workbook's, or by default only the table."""
    is_excel = path is not None and path.suffix.lower() == ".xlsx"
    with show_progress() as progress:
        content = (build_workbook or partial(to_excel, table))(progress) if is_excel else to_csv(table)
    write_output(path, content)
