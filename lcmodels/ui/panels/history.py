"""The loan history selector, and the read options for files in no recognized layout."""

from enum import StrEnum
from pathlib import Path

import streamlit as st
from msgspec import Struct, field, structs

from lcmodels.datasets.simulator import simulate
from lcmodels.evaluation.splits import select_labelled_loans
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.io.parsing.column_names import read_column_names
from lcmodels.io.parsing.layout import UnknownTapeError
from lcmodels.io.parsing.targets import AmbiguousTargetError
from lcmodels.loans.columns import normalize_name
from lcmodels.ui import actions, cached, mapping_questions, messages, session_state, text, uploads
from lcmodels.ui.choices import Choice, bind_widget
from lcmodels.ui.panels import mapping
from lcmodels.ui.session_state import HISTORY
from lcmodels.ui.uploads import FileNames
from lcmodels.workspace.books import BookSource

_PICKER_LABEL = "loan history"
_SIMULATED_LOAN_COUNT = 40_000
_MAPPING_HELP = "If these are issued loans whose statuses and payments were not recognised"


class _ReadMode(StrEnum):
    TAPE = "As loans, by a mapping"
    TABLE = "As a table, by its target"


class PendingUpload(Struct, frozen=True):
    """Files that cannot be read until the user chooses read options. The selected history is unchanged meanwhile."""

    source: BookSource = BookSource(())
    message: str = field(default="", name="why")  # Why the files could not be read.
    uploaded: FileNames = ()  # New files, which are deleted from the data directory if never read.
    values: tuple[str, ...] = ()  # The target's values, if it is ambiguous which means default.
    is_tape: bool = False  # Read with a column mapping instead of a target column.
    is_edit: bool = False  # The files only illustrate a saved mapping that is being edited, and are not selected.


PENDING_UPLOAD = Choice("history waiting", PendingUpload, PendingUpload())


def pick_history(for_training: bool) -> BookSource | None:
    """Draw the history's file picker. Return the selected source, or None if there is none or an upload is pending.

    If for_training, reject a history that has too few labelled loans to train on.
    """

    def load(names: FileNames) -> bool:
        current = HISTORY.get()
        if set(names) & set(current.files):  # Adding or removing a file keeps the read options.
            return select_history(structs.replace(current, files=names), for_training)
        try:
            return select_history(BookSource(names), for_training)
        except InputError as error:
            if mapping_questions.find_question(error):
                raise
            if not (isinstance(error, UnknownTapeError) or _may_have_target(names)):
                raise
            is_tape = mapping.is_unknown_tape(error, names)
            _set_pending_upload(
                PendingUpload(BookSource(names), str(error), uploads.get_new_uploads(), is_tape=is_tape)
            )
            return False

    uploads.draw_file_picker(
        _PICKER_LABEL, HISTORY.get().files, load, lambda file: simulate(file, _SIMULATED_LOAN_COUNT), can_append=True
    )
    pending = PENDING_UPLOAD.get()
    if session_state.resolve_source(pending.source):
        with st.container(border=True):
            _draw_read_options(pending, for_training)
        return None
    source = session_state.get_history_source()
    if source and (source.target or cached.get_book(source).kind == "listing"):
        _draw_target_inputs(HISTORY.get(), for_training)
        if not source.target:
            st.button("Map its columns", on_click=ask_for_mapping, args=[HISTORY.get().files], help=_MAPPING_HELP)
    return source


def ask_for_mapping(names: FileNames, is_edit: bool = False) -> None:
    """Open the mapping editor for the named data files. Saving selects them, unless is_edit."""
    _set_pending_upload(PendingUpload(BookSource(names), is_tape=True, is_edit=is_edit))


def _draw_read_options(pending: PendingUpload, for_training: bool) -> None:
    names = pending.source.files
    text.draw_section_heading(text.escape_markdown(f"How should {format_truncated_list(list(names))} be read?"))
    mode = _ReadMode.TAPE if pending.is_tape else _ReadMode.TABLE
    bind_widget(st.segmented_control, mode, lambda mode: PENDING_UPLOAD.update(is_tape=mode == _ReadMode.TAPE))(
        "Read it", list(_ReadMode), required=True, label_visibility="collapsed", key="way"
    )

    def close() -> None:
        _set_pending_upload(PendingUpload())

    if pending.is_tape:
        with text.catch_input_errors():
            return mapping.draw_mapping_editor(
                names, close if pending.is_edit else lambda: select_history(BookSource(names), for_training), close
            )
    else:
        text.show_info(pending.message or "Choose the column that holds each row's outcome.")
        if replaced_names := [name for name in HISTORY.get().files if name not in names]:
            text.show_caption(f"Choosing it replaces the history in use, {format_truncated_list(replaced_names)}.")
        _draw_target_inputs(pending.source, for_training, pending.values)
    return actions.draw_action_button("Skip this file", close)


def select_history(source: BookSource, for_training: bool) -> bool:
    """Validate source, whose files are names and not paths, and select it. Return True or raise InputError."""
    if resolved_source := session_state.resolve_source(source):
        if for_training:
            select_labelled_loans(cached.get_book(resolved_source))
        cached.get_summary(resolved_source)
    replaced_names = [name for name in HISTORY.get().files if name not in source.files]
    if replaced_names and PENDING_UPLOAD.get().source.files == source.files:  # The file picker reports other changes.
        new_files, old_files = format_truncated_list(list(source.files)), format_truncated_list(replaced_names)
        message = f"Now using {new_files} in place of {old_files}, which you can choose again under Files in use."
        messages.post_message(_PICKER_LABEL, message, text.show_info)
    HISTORY.set(source)
    _set_pending_upload(PendingUpload())
    return True


def _set_pending_upload(pending: PendingUpload) -> None:
    """Replace the pending upload, and delete the previous one's files that are now unused."""
    for name in set(PENDING_UPLOAD.get().uploaded) - {*pending.source.files, *HISTORY.get().files}:
        cached.delete_data(name)
    PENDING_UPLOAD.set(pending)


def _get_column_names(names: FileNames) -> list[str]:
    first_source = BookSource(session_state.resolve_data_paths(names)[:1])
    return cached.get_or_compute(
        (first_source.cache_key, "headings"), lambda _: read_column_names(Path(first_source.files[0]))
    )


def _may_have_target(names: FileNames) -> bool:
    """Return whether the files may be a labelled table, whose column names can resemble a listing's."""
    column_names = _get_column_names(names)
    return len(column_names) > 1 and not {"loanstatus", "totalpymnt"} <= set(map(normalize_name, column_names))


def _draw_target_inputs(source: BookSource, for_training: bool, ambiguous_values: tuple[str, ...] = ()) -> None:
    """Draw the selectors of a labelled table's target column and of the value that means default."""

    def select_target(column: str, default_value: str | None = None) -> None:
        new_source = structs.replace(source, target=column, default_value=default_value)
        try:
            select_history(new_source, for_training)
        except AmbiguousTargetError as error:
            _set_pending_upload(PendingUpload(new_source, str(error), PENDING_UPLOAD.get().uploaded, error.values))

    with st.container(horizontal=True):
        bind_widget(st.selectbox, source.target, select_target)(
            "Target column",
            _get_column_names(source.files),
            key="target",
            placeholder="The column that holds the outcome",
        )
        if not (source.target and (resolved_source := session_state.resolve_source(source))):
            return
        column, value, values = source.target, None, list(ambiguous_values)
        if not ambiguous_values and (target := cached.get_book(resolved_source).target):
            value = target.default_means
            values = [value] if target.is_loss else sorted([value, target.other])
        bind_widget(st.selectbox, value, lambda value: select_target(column, value))(
            "A default is", values, key="default value"
        )
