"""In-memory cache of model files, books and results, shared by all browser tabs."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakSet

import pandas as pd
import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.io.parsing.layout import AmbiguousLenderError, UnknownWordsError
from lcmodels.loans.book import Book
from lcmodels.persistence.model_file import load_model
from lcmodels.progress import ProgressCallback
from lcmodels.training.bundle import ModelBundle
from lcmodels.ui import session_state, text
from lcmodels.ui.memory import release_free_memory
from lcmodels.workspace import data_store, model_store
from lcmodels.workspace.books import BookSource, get_cached_summary

_RELEASE_DELAY_SECONDS = 20  # After a tab disconnects, so that a reload still finds its results.
_SLOW_COMPUTE_SECONDS = 1  # A longer computation has used enough temporary memory to be worth releasing.


class _Entry:
    """A cached value, which is dropped when the last tab that used it has closed."""

    def __init__(self) -> None:
        self.values: list[Any] = []  # Empty on a miss.
        self.sessions: set[_Session] = set()


class _Session:
    """The cache entries that one browser tab has used."""

    def __init__(self) -> None:
        self.entries: WeakSet[_Entry] = WeakSet()

    def schedule_release(self) -> None:
        timer = threading.Timer(_RELEASE_DELAY_SECONDS, self._release)
        timer.daemon = True
        timer.start()

    def _release(self) -> None:
        for entry in list(self.entries):
            entry.sessions.discard(self)
            if not entry.sessions:
                entry.values = []
        release_free_memory()


@st.cache_resource(scope="session", on_release=_Session.schedule_release, show_spinner=False)
def _get_session() -> _Session:
    return _Session()


@st.cache_resource(max_entries=16, ttl=1800, show_spinner=False)
def _get_large_entry(key: str) -> _Entry:
    return _Entry()


@st.cache_resource(max_entries=200, ttl=1800, show_spinner=False)
def _get_small_entry(key: str) -> _Entry:
    return _Entry()


def get_or_compute[T](key: object, compute: Callable[[ProgressCallback], T], is_large: bool = False) -> T:
    """Return the value cached under repr(key), calling compute with a progress callback on a miss.

    compute runs outside Streamlit's cache, which would replay its progress bar on every hit. Set is_large if the value
    holds loans; fewer of those are retained.
    """
    entry, session = (_get_large_entry if is_large else _get_small_entry)(repr(key)), _get_session()
    entry.sessions.add(session)
    session.entries.add(entry)
    with text.show_progress() as progress:
        if not (values := entry.values):
            start_time = time.monotonic()
            values = entry.values = [compute(progress)]
            if time.monotonic() - start_time > _SLOW_COMPUTE_SECONDS:
                release_free_memory()
    return values[0]


@dataclass(frozen=True)
class LoadedModel:
    """A loaded model file, with its display name and a cache key that changes when the file does."""

    name: str
    path: Path
    key: object
    bundle: ModelBundle


def get_model(name: str | None = None) -> LoadedModel:
    """Return the cached LoadedModel of that name, or by default the selected one (the starter if that was deleted).

    Raises InputError if name is unknown.
    """
    files, name = model_store.list_model_files(), name or session_state.resolve_model_name()
    if name not in files:
        raise InputError(f"The model file {name} was deleted. Choose another.")
    key = files[name], files[name].stat().st_mtime_ns
    bundle = get_or_compute(key, lambda _: load_model(files[name]), is_large=True)
    bundle.file_name = name  # A strategy's copy of a model is stored under its checksum.
    return LoadedModel(name, files[name], key, bundle)


def delete_data(name: str) -> None:
    """Delete a file from the data directory, and clear the cache, which may hold its loans."""
    data_store.delete_data(name)
    _get_large_entry.clear()
    _get_small_entry.clear()


def get_book(source: BookSource) -> Book:
    """Return the loans of source, read on first use."""

    def try_open(progress: ProgressCallback) -> Book | InputError:
        try:
            return source.open(progress)
        except (AmbiguousLenderError, UnknownWordsError) as error:  # Every rerun raises these until they are answered.
            return error.with_traceback(None)

    if isinstance(result := get_or_compute(source.cache_key, try_open, is_large=True), InputError):
        raise result.with_traceback(None)
    return result


def get_summary(source: BookSource) -> dict[str, pd.DataFrame]:
    """Return the summary tables of source's loans, by breakdown name."""
    book = get_book(source)
    return get_or_compute((source.cache_key, "summary"), lambda _: get_cached_summary(source, book))
