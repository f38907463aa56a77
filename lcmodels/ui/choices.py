"""Persistent per-tab state: the user's choices, which survive a page switch, a reload and a server restart.

Wrap a widget in `persist_widget` to store its value under its key:

    budget = persist_widget(st.number_input)("Budget, $", 1, value=2_500, key="budget")

Declare a value that several modules share as a `Choice`, and connect it to a widget with `bind_widget`.
"""

import inspect
import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import msgspec
import streamlit as st
from msgspec import structs
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state.common import user_key_from_element_id

from lcmodels.exceptions import InputError
from lcmodels.ui import messages
from lcmodels.workspace.choices import load_choices, save_choices

TAB_ID_FIELD = "tab-id-field"  # The widget key by which page.css hides the field.


@dataclass(frozen=True)
class Choice[T]:
    """A named, persistent value of any type that msgspec can serialize."""

    name: str
    value_type: Any
    default: T

    def get(self) -> T:
        """Return the stored value, or the default if it is missing or is not a valid value_type."""
        with suppress(KeyError, msgspec.ValidationError, InputError):
            return msgspec.convert(_get_choices()[self.name], self.value_type)
        return self.default

    def set(self, value: T) -> None:
        """Store value, and save the tab's choices if it changed."""
        _store_choice(self.name, value)

    def update(self, **fields: Any) -> None:
        """Replace fields of the stored value, which must be a msgspec Struct."""
        self.set(structs.replace(cast(Any, self.get()), **fields))


def persist_widget[Widget: Callable[..., Any]](widget: Widget) -> Widget:
    """Wrap widget so that its value is stored under its key. Widgets with the same key share one value."""

    def draw(*args: Any, key: str, **kwargs: Any) -> Any:
        call = _get_signature(widget).bind(*args, **kwargs)
        parameters = {name: parameter.default for name, parameter in call.signature.parameters.items()} | call.arguments
        value = default = _get_widget_default(widget.__name__, parameters)
        with suppress(KeyError, ValueError, TypeError):
            value = _restore_widget_value(_get_choices()[key], default, parameters)
        if widget.__name__ == "number_input" and default is not None:  # Prevent a flash of the default value.
            call.arguments["value"] = value
        return bind_widget(widget, value, lambda new_value: _store_choice(key, new_value))(
            *call.args, key=key, **call.kwargs
        )

    return cast(Widget, draw)


def bind_widget[Widget: Callable[..., Any]](widget: Widget, value: Any, on_change: Callable[[Any], object]) -> Widget:
    """Wrap widget so that it displays value and passes each new value to on_change.

    An InputError that on_change raises is shown next to the widget.
    """

    def draw(*args: Any, key: str, **kwargs: Any) -> Any:
        def handle_change() -> None:
            with messages.post_input_errors(key):
                on_change(st.session_state[key])

        # Resending an input's current value would overwrite the text that the user is typing.
        is_text_entry = widget.__name__ in ("number_input", "text_input", "text_area")
        if not (
            is_text_entry and key in st.session_state.get("mounted widgets", ()) and st.session_state.get(key) == value
        ):
            st.session_state[key] = value
        st.session_state.setdefault("rendered widgets", set()).add(key)
        result = widget(*args, key=key, on_change=handle_change, **kwargs)
        messages.show_message(key)
        return result

    return cast(Widget, draw)


def draw_tabs[Label: str](labels: Sequence[Label], key: str) -> tuple[Label, Any]:
    """Draw a persistent tab bar. Return the open tab's label and container; the other tabs need no content."""
    containers = persist_widget(st.tabs)(labels, key=key)
    return next((label, tab) for label, tab in zip(labels, containers, strict=True) if tab.open)


def start_page(title: str) -> None:
    """Start a run of the page, and load the choices if the session is new.

    A widget counts as mounted if the previous run was of this page, drew it and completed, and the browser reports it.
    """
    if "choices" not in st.session_state:
        _start_session()
    else:
        _exchange_tab_id(get_tab_id())
    rendered_keys = st.session_state.pop("rendered widgets", set())
    is_same_page = st.session_state.pop("completed page", None) == title
    st.session_state["mounted widgets"] = rendered_keys & _get_reported_widget_keys() if is_same_page else set()


def end_page(title: str) -> None:
    """Record that this run of the page completed."""
    st.session_state["completed page"] = title


def get_tab_id() -> str:
    """Return the id of this tab's choices. It is in the URL, so a reloaded or duplicated tab starts from them."""
    return st.session_state["tab id"]


def _get_reported_widget_keys() -> set[str | None]:
    """Return the keys of the widgets whose values the browser sent with this rerun. This uses a private API.

    The browser loads a widget's code lazily, so a widget of the previous run may not have received its value yet.
    """
    context = get_script_run_ctx()
    widget_states = context.session_state.get_widget_states() if context else []
    return {user_key_from_element_id(state.id) for state in widget_states}


def _start_session() -> None:
    """Load the choices. A reconnected tab keeps its id; a page load gets a new one, so copies of a URL diverge."""
    new_id = st.session_state.setdefault("new tab id", secrets.token_hex(5))  # Stable if this run is interrupted.
    browser_id = _exchange_tab_id(new_id)
    is_reconnect = browser_id != new_id and re.fullmatch("[0-9a-f]{10}", browser_id)
    st.session_state["tab id"] = browser_id if is_reconnect else new_id
    st.session_state["choices"] = load_choices(browser_id if is_reconnect else st.query_params.get("tab"))
    save_choices(get_tab_id(), _get_choices())


def _exchange_tab_id(default_id: str) -> str:
    """Keep the tab id in a hidden field, and return the id that the browser holds, or default_id if it has none.

    A reconnecting browser resends its widget values, whereas its query string is the one from the page load.
    """
    return st.text_input("Tab id", default_id, key=TAB_ID_FIELD)


def _get_choices() -> dict[str, Any]:
    return st.session_state["choices"]


def _store_choice(name: str, value: object) -> None:
    choices, json_value = _get_choices(), _to_json_value(value)
    if name not in choices or choices[name] != json_value:
        choices[name] = json_value
        save_choices(get_tab_id(), choices)


def _to_json_value(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda number: number.item()))  # For NumPy scalars.


@cache
def _get_signature(widget: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(widget)


def _get_widget_default(widget_name: str, parameters: dict[str, Any]) -> Any:
    """Return the initial value that Streamlit gives a widget called with these parameters."""
    if "tabs" in parameters:
        return parameters["default"] or parameters["tabs"][0]
    if "index" in parameters:
        options = list(parameters["options"])
        return options[parameters["index"]] if options and parameters["index"] is not None else None
    if _is_multi_select(parameters):
        return list(parameters["default"] or ())
    value = next(parameters[name] for name in ("default", "expanded", "value") if name in parameters)
    if (widget_name, value) in (("number_input", "min"), ("slider", None)):
        return 0.0 if parameters["min_value"] is None else parameters["min_value"]
    return next(iter(parameters["options"])) if widget_name == "select_slider" and value is None else value


def _restore_widget_value(stored_value: Any, default: Any, parameters: dict[str, Any]) -> Any:
    """Convert stored_value to the widget's type. Raise ValueError or TypeError if the widget does not accept it."""
    if "options" in parameters or "tabs" in parameters:
        options = list(parameters["options" if "options" in parameters else "tabs"])
        json_options = _to_json_value(options)
        if _is_multi_select(parameters):
            return [options[json_options.index(item)] for item in stored_value if item in json_options][
                : parameters.get("max_selections")
            ]
        return options[json_options.index(stored_value)]
    low, high = parameters.get("min_value"), parameters.get("max_value")
    example = next((number for number in (default, low, high, parameters.get("step")) if number is not None), None)
    value = stored_value if example is None else msgspec.convert(stored_value, type(example))
    for endpoint in value if isinstance(value, tuple) else [value]:
        if (low is not None and endpoint < low) or (high is not None and endpoint > high):
            raise ValueError(f"Stored value {endpoint} is outside [{low}, {high}].")
    return value


def _is_multi_select(parameters: dict[str, Any]) -> bool:
    return "max_selections" in parameters or parameters.get("selection_mode") == "multi"
