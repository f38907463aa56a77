"""The mapping editor: a proposed or saved mapping beside its tape, with its open questions and its checks."""

from collections.abc import Callable
from contextlib import suppress

import streamlit as st
from msgspec import Struct, structs

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_money, format_percent
from lcmodels.io.inference.checks import Checks, check_mapping, format_fee
from lcmodels.io.inference.fields import assess_fields
from lcmodels.io.inference.proposal import Proposal, propose_mapping
from lcmodels.io.inference.statuses import count_status_words
from lcmodels.io.inference.writing import to_toml
from lcmodels.io.parsing.layout import UnknownTapeError
from lcmodels.io.parsing.sheet_reader import NotLoansError
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.lenders.mapping_file import SUFFIX
from lcmodels.ui import actions, cached, downloads, session_state, text
from lcmodels.ui.choices import Choice, bind_widget, persist_widget
from lcmodels.ui.panels.mapping_controls import MappingControls, build_columns_table
from lcmodels.ui.uploads import FileNames
from lcmodels.workspace.books import BookSource
from lcmodels.workspace.mappings import save_mapping
from lcmodels.workspace.paths import ensure_workspace_directory, sanitize_file_name


class Draft(Struct, frozen=True):
    """A mapping that is being edited."""

    file: str  # the tape's name in the data directory
    lender: Lender
    replacing: str | None = None  # the file name of the saved mapping that it replaces


DRAFT: Choice[Draft | None] = Choice("mapping draft", Draft | None, None)


def get_proposal(file_name: str) -> Proposal:
    """Return the cached proposal for a file of the data directory."""
    source = BookSource(session_state.resolve_data_paths((file_name,)))
    return cached.get_or_compute(
        (source.cache_key, "proposal"), lambda progress: propose_mapping(source.files[0], None, progress)
    )


def is_unknown_tape(error: InputError, file_names: FileNames, allow_anonymous: bool = False) -> bool:
    """Return whether reading file_names raised error because one of them is a loan tape that has no mapping.

    With allow_anonymous, any table counts as a tape, whatever its column names suggest.
    """
    if isinstance(error, UnknownTapeError | NotLoansError):
        with suppress(InputError):
            return get_proposal(_find_unreadable_file(file_names)).is_loan_tape or allow_anonymous
    return False


def draw_mapping_editor(file_names: FileNames, on_save: Callable[[], object], on_cancel: Callable[[], object]) -> None:
    """Draw the editor for the draft's file or, if there is no draft, for the first of file_names that is unreadable."""
    draft = DRAFT.get()
    if not (draft and draft.file in file_names and session_state.resolve_data_paths((draft.file,))):
        file_name = _find_unreadable_file(file_names)
        draft = Draft(file_name, get_proposal(file_name).lender)
    lender, proposal = draft.lender, get_proposal(draft.file)
    controls = MappingControls(lender, proposal.tape, lambda edited: DRAFT.set(structs.replace(draft, lender=edited)))

    def save() -> str:
        replaced_path = ensure_workspace_directory("lenders") / draft.replacing if draft.replacing else None
        path = save_mapping(lender, replaced_path)
        DRAFT.set(structs.replace(draft, replacing=path.name))  # in case on_save then refuses the loans
        on_save()
        DRAFT.set(None)
        return f"Saved the mapping {lender.name}."

    def cancel() -> None:
        DRAFT.set(None)
        on_cancel()

    if not draft.replacing:
        text.show_caption("This is proposed from the column names. Once saved, it reads any file with these columns.")
    unnamed = structs.replace(lender, name="your lender")  # so that typing a name does not read the file again
    key = BookSource((str(proposal.tape.path),), lender=unnamed).cache_key
    with st.container():
        checks, assessments, status_counts = cached.get_or_compute(
            (key, "checks"),
            lambda progress: (
                check_mapping(proposal.tape.path, unnamed, progress),
                assess_fields(proposal, unnamed),
                count_status_words(unnamed, proposal.tape),
            ),
        )
        _draw_checks(checks, lender)
    with st.container():
        controls.draw_open_fields(assessments)
    with st.container():
        if status_counts:
            controls.draw_status_words(status_counts)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bind_widget(st.text_input, lender.name, lambda name: controls.update(name=name.strip()))(
            "Lender's name", key="mapping name", width=260
        )
        controls.draw_currency()
        actions.draw_action_button("Save mapping", save, type="primary", disabled=not checks.is_readable)
        file_name = f"{sanitize_file_name(f'{lender.name} mapping')}{SUFFIX}"
        downloads.draw_download_button("As TOML", file_name, lambda _: to_toml(lender))
        actions.draw_action_button("Cancel" if draft.replacing else "Skip this file", cancel, key="leave mapping")

    with persist_widget(st.expander)("Columns", expanded=True, key="mapping columns"):
        controls.draw_field_editor()
        text.draw_table(build_columns_table(lender, proposal.tape, assessments), is_text=True)
    if lender.grades:
        controls.draw_grade_order()
    controls.draw_fee()
    if lender.other_columns:
        controls.draw_other_columns()


def _find_unreadable_file(file_names: FileNames) -> str:
    """Return the first file that cannot be read by itself, or the first file if all can."""
    existing_names = [name for name in file_names if session_state.resolve_data_paths((name,))]
    for name in existing_names if len(existing_names) > 1 else ():
        try:
            cached.get_book(BookSource(session_state.resolve_data_paths((name,))))
        except InputError:
            return name
    return existing_names[0]


def _draw_checks(checks: Checks, lender: Lender) -> None:
    if checks.is_readable:
        metrics = [("Simulated loans" if checks.simulated else "Loans", f"{checks.loans:,}", f"read as {checks.kind}")]
        if checks.balance:
            balance = format_money(checks.balance, lender.currency, digits=2)
            metrics.append(("Balance", balance, "owed on the open loans"))
        if checks.annualized_return is not None:
            annualized_return = format_percent(checks.annualized_return, 2)
            metrics.append(("Return", annualized_return, "a year, on matured loans, after the fee"))
        text.draw_metrics(*metrics)
        text.show_caption(f"The investor is taken to pay {format_fee(lender.servicing)}. Change that under Fee.")
    for level, show in {"fault": text.show_error, "doubt": text.show_warning}.items():
        if messages := [check.text for check in checks.findings if check.level == level]:
            show(" ".join(messages))
