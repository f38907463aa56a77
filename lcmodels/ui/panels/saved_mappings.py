"""The panel that shows, edits, downloads, adds and deletes the workspace's mappings."""

from contextlib import suppress
from pathlib import Path

import pandas as pd
import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.io.inference.checks import format_fee
from lcmodels.io.inference.statuses import STATUS_LABELS, get_status_keys
from lcmodels.io.parsing.column_names import read_column_names
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.lenders.mapping_file import load_lender, parse_lender, read_mapping_text
from lcmodels.ui import actions, cached, downloads, messages, session_state, text, uploads
from lcmodels.ui.choices import persist_widget
from lcmodels.ui.panels import history
from lcmodels.ui.panels.mapping import DRAFT, Draft
from lcmodels.ui.panels.mapping_controls import build_columns_table
from lcmodels.workspace import data_store
from lcmodels.workspace.books import BookSource
from lcmodels.workspace.mappings import delete_mapping, list_mapping_files, load_saved_lenders, save_mapping


def draw_saved_mappings() -> None:
    """Draw the expander with the saved mappings and an upload box for new ones."""
    with persist_widget(st.expander)("Saved mappings", key="saved mappings"):
        if paths_by_name := {path.name: path for path in list_mapping_files()}:
            _draw_mapping_details(_draw_mapping_selector(paths_by_name))
        else:
            text.show_caption("None yet. Upload a tape from any lender, and a mapping is proposed for it.")
        with uploads.draw_upload_box("Add a mapping: TOML", "mapping file", several=False) as uploaded_files:
            for file in uploaded_files:
                lender = parse_lender(file.getvalue().decode("utf-8-sig", "replace"), file.name)
                save_mapping(lender)
                messages.post_message("mapping file", f"Saved the mapping {lender.name}.")
        messages.show_message("mapping file")


def _draw_mapping_selector(paths_by_name: dict[str, Path]) -> Path:
    """Draw the list of mappings with its buttons, and return the selected mapping's path."""
    labels = {name: name for name in paths_by_name}  # An invalid mapping is listed under its file name.
    labels |= {path.name: lender.name for path, lender in load_saved_lenders().items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        file_name = persist_widget(st.selectbox)(
            "Mapping", list(paths_by_name), format_func=lambda name: labels[name], key="mapping"
        )
        path = paths_by_name[file_name]
        actions.draw_action_button("Edit", lambda: _open_editor(path), key="edit mapping")
        downloads.draw_download_button("Mapping as TOML", path.name, lambda _: read_mapping_text(path))
        actions.draw_delete_button(f"the mapping {labels[file_name]}", lambda: _delete_mapping(path), "delete mapping")
    return path


def _draw_mapping_details(path: Path) -> None:
    with text.catch_input_errors():
        lender = load_lender(path)
        text.draw_table(build_columns_table(lender), is_text=True)
        status_rows = [(word, STATUS_LABELS[key]) for word, key in get_status_keys(lender).items()]
        text.draw_table(pd.DataFrame(status_rows, columns=["Status word", "Meaning"]), is_text=True)
        captions = {
            "Grades, the safest first": ", ".join(lender.grades),
            "Also known at listing": ", ".join(lender.custom_features),
            "Servicing": format_fee(lender.servicing),
        }
        for label, value in captions.items():
            if value:
                text.show_caption(f"{label}: {value}.")


def _open_editor(path: Path) -> None:
    """Open the mapping with a data file that it reads, which supplies the sample values and the checks."""
    lender = load_lender(path)
    data_files = data_store.list_data_files()
    active_first = sorted(data_files, key=lambda name: name not in session_state.HISTORY.get().files)
    file_name = next((name for name in active_first if _has_mapped_columns(data_files[name], lender)), None)
    if file_name is None:
        raise InputError(f"No file in the data folder has the columns of {lender.name}. Upload one, then edit.")
    DRAFT.set(Draft(file_name, lender, replacing=path.name))
    history.ask_for_mapping((file_name,), is_edit=True)


def _has_mapped_columns(file: Path, lender: Lender) -> bool:
    with suppress(InputError):
        column_names = set(read_column_names(file))
        return all(
            any(set(source.required_names) <= column_names for source in lender.get_column_sources(name))
            for name in lender.columns
        )
    return False


def _delete_mapping(path: Path) -> None:
    """Delete the mapping, and deselect the active history if no other lender can read it."""
    delete_mapping(path)
    try:
        if source := session_state.get_history_source():
            cached.get_book(source)
    except InputError:
        session_state.HISTORY.set(BookSource(()))
