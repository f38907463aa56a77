"""File downloads. A click reruns the page and builds the file in that run, so the file matches the screen.

st.download_button would serve the previous run's data, which omits a value typed without pressing Enter.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote
from weakref import WeakValueDictionary

import pandas as pd
import streamlit as st
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lcmodels.progress import ProgressCallback, make_range_progress
from lcmodels.ui import messages, text
lazy from lcmodels.reports.downloads import to_csv, to_excel


@dataclass
class Download:
    """A built file, and the random token in its URL."""

    name: str
    content: bytes
    token: str = field(default_factory=secrets.token_urlsafe)


# An entry lives as long as its session's state references it.
_downloads_by_token: WeakValueDictionary[str, Download] = WeakValueDictionary()


def draw_download_button(
    label: str, file_name: str, build_content: Callable[[ProgressCallback], bytes | str], icon: str = "download"
) -> None:
    """Draw a button that downloads file_name. build_content is called only after a click."""
    key, pending_keys = f"download {label}", st.session_state.setdefault("pending downloads", set())
    st.button(text.escape_markdown(label), key=key, icon=f":material/{icon}:", on_click=pending_keys.add, args=[key])
    if key in pending_keys:  # Stays pending until the file is built, even if a rerun interrupts this run.
        with (
            messages.post_input_errors(key),
            st.container(key=f"message {key} progress"),
            st.spinner("Making the file"),
        ):
            with text.show_progress() as progress:
                content = build_content(progress)
            download = Download(file_name, content.encode() if isinstance(content, str) else content)
            _downloads_by_token[download.token] = st.session_state.setdefault("downloads", {})[key] = download
        pending_keys.discard(key)
    messages.show_message(key)


def draw_table_downloads(title: str, build_table: Callable[[ProgressCallback], pd.DataFrame]) -> None:
    """Draw the buttons "<title> as CSV" and "<title> as Excel" for the table that build_table returns."""

    def build_rows(progress: ProgressCallback) -> pd.DataFrame:
        table = build_table(make_range_progress(progress, 0, 0.8))
        progress(0.8, "Writing the file")
        return table

    stem = title.lower().replace(" ", "_")
    draw_download_button(f"{title} as CSV", f"{stem}.csv", lambda progress: to_csv(build_rows(progress)))
    draw_download_button(
        f"{title} as Excel",
        f"{stem}.xlsx",
        lambda progress: to_excel(
            build_rows(make_range_progress(progress, 0, 0.4)), make_range_progress(progress, 0.4, 1)
        ),
    )


def end_page() -> list[str]:
    """Return the relative URLs of this tab's downloads, which frame.js fetches once each.

    A pending download whose button was not drawn in this run is dropped, with a message.
    """
    pending_keys = st.session_state.get("pending downloads", set())
    while pending_keys:
        messages.post_message(pending_keys.pop(), "With that change there is nothing to download.")
    return [f"download/{download.token}" for download in st.session_state.get("downloads", {}).values()]


def _serve_download(request: Request) -> Response:
    if (download := _downloads_by_token.get(request.path_params["token"])) is None:
        return Response("This download has expired. Click its button again.", 404)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.name, safe='')}"}
    return Response(download.content, headers=headers, media_type="application/octet-stream")


# Streamlit does not prefix an app's own routes with server.baseUrlPath, so the route accepts any prefix.
ROUTE = Route("/{base_path:path}download/{token}", _serve_download)
