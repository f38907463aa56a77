"""Result messages of actions. Each is posted under a widget's key and displayed next to that widget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.ui import text


def post_message(key: str, message_text: str, show: Callable[[str], None] = text.show_success) -> None:
    """Queue a message under key. show is text.show_success, show_info, show_warning or show_error."""
    st.session_state.setdefault("messages", {})[key] = message_text, show


@contextmanager
def post_input_errors(key: str) -> Iterator[None]:
    """Catch an InputError that the block raises, and post its message under key."""
    try:
        yield
    except InputError as error:
        post_message(key, str(error), text.show_error)


def is_posted(key: str) -> bool:
    """Return whether a message is queued under key."""
    return key in st.session_state.get("messages", {})


def show_message(key: str) -> None:
    """Display the message posted under key, if any. In a row of controls, page.css puts it on a separate line."""
    if message := st.session_state.get("messages", {}).get(key):
        message_text, show = message
        st.session_state.setdefault("displayed messages", {})[key] = message
        with st.container(key=f"message {key}"):
            show(message_text)


def end_page() -> None:
    """Clear the messages at the end of a complete run. Show as a toast any that no widget displayed."""
    displayed_messages = st.session_state.pop("displayed messages", {})
    for key, message in st.session_state.pop("messages", {}).items():
        if displayed_messages.get(key) != message:
            st.toast(text.escape_markdown(message[0]), duration="long")
