"""File inputs: uploads, files of the data directory and simulated files. A rejected file changes no state."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st
from msgspec import Struct
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from lcmodels.datasets.simulator import simulate
from lcmodels.exceptions import InputError
from lcmodels.formatting import capitalize_first, format_truncated_list
from lcmodels.loans.lenders.builtin import BUILTIN_LENDERS
from lcmodels.loans.lenders.lender import Lender
from lcmodels.ui import choices, mapping_questions, messages, session_state, text
from lcmodels.workspace import data_store, mappings
from lcmodels.workspace.paths import ensure_workspace_directory

FileNames = tuple[str, ...]
type Simulator = Callable[[io.BytesIO], object]


class _LoadRequest(Struct, frozen=True):
    """Files that the user asked a file picker to load."""

    names: FileNames = ()
    is_upload: bool = False
    new_names: FileNames = ()  # added to the data directory by this upload, and deleted if it is abandoned


def make_simulator(lender: Lender, loan_count: int, listing: bool = False, holdings: bool = False) -> Simulator | None:
    """Return a function that writes simulated loans in lender's layout, or None unless lender is built in."""
    if lender.name not in [builtin.name for builtin in BUILTIN_LENDERS]:
        return None
    return lambda file: simulate(file, loan_count, listing=listing, holdings=holdings, lender=lender.name)


def draw_file_picker(
    label: str,
    selected_names: FileNames,
    load: Callable[[FileNames], object],
    simulator: Simulator | None = None,
    can_append: bool | Callable[[FileNames], object] = False,
) -> None:
    """Draw an upload box, a selector of files in the data directory, and their messages.

    Once files are in use, the controls fold into one line that names them.

    If load raises an error that has a mapping question, the question is drawn, and load is retried once it is answered.

    Args:
        label: The kind of files, such as "listings". Also the prefix of the widget keys.
        selected_names: The files in use.
        load: Validates and selects the named files, or raises InputError. Returns False if it needs more user input.
        simulator: Writes simulated loans as CSV. If given, a "Try simulated" button is drawn.
        can_append: Whether an upload is added to the selected files when compatible, instead of replacing them.
            A function also has to accept the combined files, by not raising InputError.
    """
    available_names = list(data_store.list_data_files())
    selected_names = tuple(name for name in selected_names if name in available_names)
    request_key = f"{label} requested"
    pending = choices.Choice(f"{label} awaiting answer", _LoadRequest, _LoadRequest())

    def try_load(request: _LoadRequest) -> mapping_questions.Question | None:
        try:
            if request.is_upload:
                _load_uploads(label, selected_names, request.names, load, can_append)
            else:
                load(request.names)
        except InputError as error:
            if (question := mapping_questions.find_question(error)) is None:
                raise
            _replace_pending_request(pending, request, (*request.names, *selected_names))
            return question
        _replace_pending_request(pending, _LoadRequest(), request.names)
        return None

    with st.container(key=f"file picker {label}"):
        file_names = text.escape_markdown(format_truncated_list(list(selected_names), 3))
        summary = f"{capitalize_first(label)}: **{file_names}** · Change"
        box = st.expander(summary, icon=":material/description:", type="compact") if selected_names else st.container()
    left, right = box.columns(2)
    with left.container(key=f"upload area {label}", gap="xsmall"):
        with draw_upload_box(f"Upload {label}: CSV, zip, gzip, xlsx, Parquet or JSON", label) as uploaded_files:
            if uploaded_files:
                with store_uploads(uploaded_files) as uploaded_names:
                    try_load(_LoadRequest(uploaded_names, True, get_new_uploads()))
        data_directory = text.format_code(str(ensure_workspace_directory("data").absolute()))
        large_file_remedy = (
            f"For a file over {st.get_option('server.maxUploadSize'):,} MB, copy it into "
            f"{data_directory}, click Refresh, and choose it under Files in use."
        )
        st.caption(large_file_remedy)
    with right.container(horizontal=True, vertical_alignment="bottom"):
        choices.bind_widget(
            st.multiselect, list(selected_names), lambda names: st.session_state.update({request_key: names})
        )(
            "Files in use",
            available_names,
            key=f"{label} in use",
            placeholder="Choose from the data folder",
            help=large_file_remedy,
            select_all=False,
            wrap=True,
        )
        st.button("Refresh", key=f"refresh {label}", help="List the files in the data folder again")
        if simulator and st.button(
            "Try simulated", key=f"simulate {label}", help="Simulated loans, to try the app with"
        ):
            with st.spinner("Simulating loans"), messages.post_input_errors(label):
                simulator(content := io.BytesIO())
                content.seek(0)
                st.session_state[request_key] = [data_store.add_data(f"Simulated {label}.csv", content)[0]]
    if request_key in st.session_state:  # Load here, because a widget callback cannot show progress.
        with messages.post_input_errors(label):
            try_load(_LoadRequest(tuple(st.session_state[request_key])))
        del st.session_state[request_key]
        st.rerun()
    messages.show_message(label)
    if (request := pending.get()).names:
        question = None
        if session_state.resolve_data_paths(request.names):
            with messages.post_input_errors(label), _track_new_uploads(request.new_names):
                question = try_load(request)
        if question is None:
            pending.set(_LoadRequest())
            st.rerun()
        mapping_questions.draw_question(
            question, label, lambda: _replace_pending_request(pending, _LoadRequest(), selected_names)
        )
    _draw_assigned_lenders(selected_names)


def _replace_pending_request(
    pending: choices.Choice[_LoadRequest], request: _LoadRequest, used_names: FileNames
) -> None:
    """Store request in pending, and delete the previous request's uploads, except for used_names."""
    for name in set(pending.get().new_names) - set(used_names):
        data_store.delete_data(name)
    pending.set(request)


def _draw_assigned_lenders(names: FileNames) -> None:
    """Name the mapping that the user chose for each file, with a button that asks the question again."""
    for path, lender in mappings.get_assigned_lenders(session_state.resolve_data_paths(names)).items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(text.escape_markdown(f"{path.name} is read with the mapping {lender.name}."), width="content")
            st.button("Change", f"unassign {path}", type="tertiary", on_click=mappings.assign_lender, args=[path, None])


def accumulate_files(
    label: str, choice: choices.Choice[FileNames], validate: Callable[[Path], object]
) -> tuple[str, ...]:
    """Draw an upload box whose files are added to choice, and a button to remove each. Return their paths.

    validate raises InputError for an unusable file, which rejects the whole upload and leaves choice unchanged.
    """
    with draw_upload_box(label, choice.name) as uploaded_files:
        if uploaded_files:
            with store_uploads(uploaded_files) as new_names:
                for path in session_state.resolve_data_paths(new_names):
                    validate(Path(path))
            choice.set(tuple(dict.fromkeys([*choice.get(), *new_names])))
    messages.show_message(choice.name)

    def remove_file(name: str) -> None:
        choice.set(tuple(other for other in choice.get() if other != name))

    available_names = data_store.list_data_files()
    if names := [name for name in choice.get() if name in available_names]:
        with st.container(horizontal=True):
            for name in names:
                key = f"remove {choice.name} {name}"
                st.button(
                    text.escape_markdown(f"Remove {name}"),
                    key,
                    icon=":material/close:",
                    on_click=remove_file,
                    args=[name],
                )
    return session_state.resolve_data_paths(choice.get())


@contextmanager
def draw_upload_box(label: str, key: str, several: bool = True) -> Iterator[list[UploadedFile]]:
    """Draw an upload box and yield the newly uploaded files. An InputError from the block is posted under key.

    The box is then cleared, because Streamlit would hold its files in memory for the whole session. That takes a
    private Streamlit API, so requirements.txt bounds its version. several allows multiple files.
    """
    generation = st.session_state.get(f"{key} generation", 0)
    widget_value = st.file_uploader(label, accept_multiple_files=several, key=f"{key} {generation}")
    uploaded_files = [file for file in (widget_value if isinstance(widget_value, list) else [widget_value]) if file]
    with messages.post_input_errors(key):
        yield uploaded_files
    if uploaded_files and (context := get_script_run_ctx()):
        for file in uploaded_files:
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]
            file.close()
        st.session_state[f"{key} generation"] = generation + 1
        st.rerun()


@contextmanager
def store_uploads(uploaded_files: list[UploadedFile]) -> Iterator[FileNames]:
    """Save files in the data directory and yield their names. Delete the new ones if the block raises InputError."""
    is_new_by_name: dict[str, bool] = {}
    try:
        with st.spinner("Saving the upload"):
            for file in uploaded_files:
                name, is_new = data_store.add_data(file.name, file)
                is_new_by_name.setdefault(name, is_new)
    except InputError:
        for name in filter(is_new_by_name.get, is_new_by_name):
            data_store.delete_data(name)
        raise
    with _track_new_uploads(tuple(filter(is_new_by_name.get, is_new_by_name))):
        yield tuple(is_new_by_name)


@contextmanager
def _track_new_uploads(names: FileNames) -> Iterator[None]:
    """Make get_new_uploads return names within the block, and delete those files if it raises InputError."""
    st.session_state["new uploads"] = names
    try:
        yield
    except InputError:
        for name in names:
            data_store.delete_data(name)
        raise
    finally:
        st.session_state["new uploads"] = ()


def get_new_uploads() -> FileNames:
    """Return the names of the files that the enclosing store_uploads block added to the data directory."""
    return st.session_state.get("new uploads", ())


def _load_uploads(
    label: str,
    selected_names: FileNames,
    uploaded_names: FileNames,
    load: Callable[[FileNames], object],
    can_append: bool | Callable[[FileNames], object],
) -> None:
    previous_names = [name for name in selected_names if name not in uploaded_names]
    explanation = "To use both, choose them under Files in use."
    if can_append and previous_names:
        try:
            if callable(can_append):
                can_append((*previous_names, *uploaded_names))
            load((*previous_names, *uploaded_names))
            return messages.post_message(
                label,
                f"Added {format_truncated_list(list(uploaded_names))} to {format_truncated_list(previous_names)}.",
            )
        except InputError as error:
            if mapping_questions.find_question(error):
                raise
            explanation = f"They cannot be read together: {error}"
    if load(uploaded_names) is not False and previous_names:
        new_files, old_files = format_truncated_list(list(uploaded_names)), format_truncated_list(previous_names)
        messages.post_message(label, f"Now using {new_files} in place of {old_files}. {explanation}", text.show_info)
    return None
