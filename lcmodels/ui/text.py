"""Text, metrics and tables. Strings are displayed literally, never interpreted as Markdown or HTML."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.progress import ProgressCallback
from lcmodels.training.provenance import Provenance

# Definitions shared by all pages.
M_DEFINITION = "M is the minimum predicted annual return at which a loan is bought."
NAR_DEFINITION = (
    "NAR, net annualized return, is one loan's gain or loss as a yearly rate, as the first paper defines it."
)

_MAX_MOBILE_TEXT_COLUMNS = 3
_MAX_EXPANDED_NOTE_LENGTH = 250
_PROGRESS_DELAY_SECONDS = 0.4
_PROGRESS_INTERVAL_SECONDS = 0.2


def escape_markdown(text: str) -> str:
    """Return text on one line, with Markdown syntax escaped.

    Streamlit detects links and icons even in escaped text, so a word joiner (U+2060) is inserted into them.
    """
    text = re.sub(r"(?i)(:(?=\S)|@|www(?=\.))", "\\1\u2060", " ".join(text.split()))
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def format_code(value: str) -> str:
    """Return value as a Markdown code span, which, unlike the output of escape_markdown, can be copied exactly."""
    delimiter = "`" * (value.count("`") + 1)
    return f"{delimiter} {' '.join(value.splitlines())} {delimiter}"


def show_text(text: str) -> None:
    """Display a paragraph."""
    st.markdown(escape_markdown(text))


def show_caption(text: str, help: str | None = None) -> None:
    """Display a paragraph in small type, with an optional help tip. Newlines separate the tip's paragraphs."""
    st.caption(escape_markdown(text), help=format_help(help))


def format_help(text: str | None) -> str | None:
    """Return plain text as the Markdown of a help tip, with one paragraph for each line."""
    return "\n\n".join(map(escape_markdown, text.splitlines())) if text else None


def show_provenance(*provenances: Provenance) -> None:
    """Display each result's provenance on one line, with the details in a help tip."""
    with st.container(key="provenance", gap=None):
        for provenance in provenances:
            show_caption(provenance.line, "\n".join(f"{label}: {text}" for label, text in provenance.block.items()))


def show_warning(message: str) -> None:
    """Display a warning box."""
    st.warning(escape_markdown(message), icon=":material/warning:")


def show_info(*lines: str) -> None:
    """Display an information box with one line per argument."""
    st.info("  \n".join(map(escape_markdown, lines)), icon=":material/info:")


def show_notes(notes: list[str]) -> None:
    """Display notes in an information box. A long note's text after its first colon is collapsed."""
    long_notes = [note for note in notes if len(note) > _MAX_EXPANDED_NOTE_LENGTH and ": " in note]
    if short_notes := [note for note in notes if note not in long_notes]:
        show_info(*short_notes)
    for summary, _, details in (note.partition(": ") for note in long_notes):
        with st.expander(escape_markdown(summary), icon=":material/info:"):
            show_text(details)


def show_success(message: str) -> None:
    """Display a confirmation box."""
    st.success(escape_markdown(message), icon=":material/check_circle:")


def show_error(message: str) -> None:
    """Display an error box."""
    st.error(escape_markdown(message), icon=":material/error:")


@contextmanager
def catch_input_errors(show: Callable[[str], None] = show_error) -> Iterator[None]:
    """Catch an InputError that the block raises and display it with show, so the rest of the page still renders."""
    try:
        yield
    except InputError as error:
        show(str(error))


def draw_page_heading(title: str, subtitle: str) -> Any:
    """Draw the page's title and subtitle. Return the empty column to their right."""
    left, right = st.columns([5, 4], vertical_alignment="bottom")
    with left.container(gap=None):
        st.title(title, anchor=False)
        st.caption(subtitle)
    return right


def draw_section_heading(title: str) -> None:
    """Draw a subheading. title is Markdown, so the caller must escape user text."""
    st.subheader(title, anchor=False)


def draw_metrics(*metrics: tuple[str, str, str]) -> None:
    """Draw a row of metrics, each a (label, value, caption) tuple."""
    with st.container(horizontal=True, border=True, gap="medium"):
        for label, value, caption in metrics:
            with st.container(gap=None):
                st.metric(escape_markdown(label), escape_markdown(value))
                show_caption(caption)


def draw_table(rows: pd.DataFrame, is_text: bool = False) -> None:
    """Draw rows as a static HTML table, if there are any. Set is_text to left-align and wrap cells of text."""
    if not len(rows):
        return
    column_names = [escape(str(name)) for name in rows.columns]
    body = "".join(_format_row(column_names, cells) for cells in rows.itertuples(index=False))
    head = "".join(f"<th>{name}</th>" for name in column_names)
    css_classes = "" if not is_text else "text" if len(column_names) <= _MAX_MOBILE_TEXT_COLUMNS else "text cards"
    markup = f'<table class="lc-table {css_classes}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    st.html(f'<div class="lc-scroll">{markup}</div>')


def _format_row(column_names: list[str], cells: tuple[object, ...]) -> str:
    pairs = zip(column_names, cells, strict=True)
    return "<tr>" + "".join(f'<td data-label="{name}">{escape(str(cell))}</td>' for name, cell in pairs) + "</tr>"


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a progress callback. Its bar appears after a short delay and is removed when the block exits."""
    placeholder, next_update_time = st.empty(), time.monotonic() + _PROGRESS_DELAY_SECONDS

    def update_progress(fraction: float, message: str) -> None:
        nonlocal next_update_time
        if time.monotonic() >= next_update_time:
            next_update_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
            placeholder.progress(min(float(fraction), 1.0), escape_markdown(message))

    try:
        yield update_progress
    finally:
        placeholder.empty()
