"""Buttons that run an action and display its result."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from lcmodels.ui import messages, text


def draw_action_button(label: str, action: Callable[[], object], key: str | None = None, **options: Any) -> None:
    """Draw a button that runs action. A string that it returns, or an InputError, is shown next to the button.

    The action runs during the script and not in a callback, so it sees the current widget values and can show progress.
    options are passed to st.button.
    """
    key = key or label
    if st.button(text.escape_markdown(label), key=key, **options):
        _run_action(key, action)
    messages.show_message(key)


def draw_delete_button(description: str, action: Callable[[], object], key: str, disabled: bool = False) -> None:
    """Draw a Delete button that runs action after confirmation. description is such as "the strategy Careful"."""
    st.button("Delete", key=key, disabled=disabled, on_click=_set_pending_deletion, args=[(key, description)])
    if st.session_state.get("pending deletion") == (key, description):
        with st.container(key=f"message {key} question", horizontal=True, border=True, vertical_alignment="center"):
            text.show_text(f"Delete {description}? This cannot be undone.")
            if st.button("Delete for good", key=f"{key} {description}", type="primary"):
                _set_pending_deletion(None)
                _run_action(key, lambda: action() or f"Deleted {description}.")
            st.button("Keep it", key=f"{key} no", on_click=_set_pending_deletion, args=[None])
    messages.show_message(key)


def _set_pending_deletion(deletion: tuple[str, str] | None) -> None:
    st.session_state["pending deletion"] = deletion


def _run_action(key: str, action: Callable[[], object]) -> None:
    with messages.post_input_errors(key):
        if isinstance(confirmation := action(), str):
            messages.post_message(key, confirmation)
    st.rerun()
