"""The setup and teardown common to every page."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from lcmodels.ui import LOGO_PATH, choices, downloads, jobs, mapping_questions, messages

_DIRECTORY = Path(__file__).parent
_SCRIPT = (_DIRECTORY / "frame.js").read_text(encoding="utf-8")


@contextmanager
def page_frame(title: str) -> Iterator[None]:
    """Wrap a page's body: load styles and choices, show input errors and job progress, and start downloads."""
    st.set_page_config(f"{title} · lcmodels", layout="wide")
    st.logo(LOGO_PATH)
    st.html(_DIRECTORY / "page.css")
    choices.start_page(title)
    with st.container():
        jobs.adopt_trained_model()
    with mapping_questions.catch_input_errors():
        yield
    jobs.draw_job_bar()
    script_data = {"page": title, "tab": choices.get_tab_id(), "downloads": downloads.end_page()}
    st.components.v2.component("frame", js=_SCRIPT)(key="frame", data=script_data)
    messages.end_page()
    choices.end_page(title)
