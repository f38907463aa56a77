"""Terminal I/O. Results go to standard output; progress, notes and errors go to standard error."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import msgspec
lazy import pandas as pd

from lcmodels.exceptions import InputError, Remedy
from lcmodels.progress import ProgressCallback

_CLEAR_LINE = "\r\x1b[K"
_CURSOR_UP = "\x1b[A"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # All but the newline.
_MAX_PROGRESS_WIDTH = 78
_REMEDY_SYNTAX = {
    Remedy.TARGET: "--target",
    Remedy.DEFAULT_VALUE: "--default-value",
    Remedy.LENDER: "--lender",
    Remedy.MAPPING: "lcmodels map",
    Remedy.OTHER_LENDER: "--other-lender",
    Remedy.MODELS: "--models",
    Remedy.AS_OF: "--as-of",
    Remedy.YIELD: "--yield",
    Remedy.PRICE: "--price",
}


def format_error(error: Exception) -> str:
    """Return the error's message, followed by the flags and commands that resolve it."""
    remedies = error.remedies if isinstance(error, InputError) else ()
    hint = " or ".join(_REMEDY_SYNTAX[remedy] for remedy in remedies)
    return f"{error} See {hint}." if hint else str(error)


def print_line(text: str = "", file: TextIO | None = None) -> None:
    """Print text that may come from a user's file, replacing control characters and those that file cannot encode."""
    file = file or sys.stdout
    encoding = file.encoding or "utf-8"
    text = _CONTROL_CHARACTER.sub(" ", text).replace("−", "-").replace("–", "-")
    print(text.encode(encoding, "replace").decode(encoding), file=file)


def print_note(text: str) -> None:
    """Print a line to standard error, over the progress line if there is one."""
    if sys.stderr.isatty():
        sys.stderr.write(_CLEAR_LINE)
    print_line(text, sys.stderr)


def print_json(value: object) -> None:
    """Print value as indented JSON."""
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def print_table(table: pd.DataFrame) -> None:
    """Print table without its index, followed by a blank line. An empty table prints nothing."""
    if len(table):
        print_line(table.to_string(index=False) + "\n")


def discard_stdout() -> None:
    """Redirect standard output to the null device, so that later flushes cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that is silent for a second, then updates one terminal line or logs a line every 5 seconds."""
    is_terminal, next_report_time = sys.stderr.isatty(), time.monotonic() + 1

    def report_progress(fraction_done: float, step: str) -> None:
        nonlocal next_report_time
        if time.monotonic() >= next_report_time:
            next_report_time = time.monotonic() + (0.2 if is_terminal else 5)
            print_note(f"{fraction_done:4.0%} {step}"[:_MAX_PROGRESS_WIDTH])
            if is_terminal:
                sys.stderr.write(_CURSOR_UP)

    try:
        yield report_progress
    finally:
        if is_terminal:
            sys.stderr.write(_CLEAR_LINE)
