"""Helpers that drive the app's pages with AppTest, without a browser."""

import json
import secrets
from xml.etree import ElementTree

import msgspec
import pandas as pd
from streamlit.testing.v1 import AppTest

from lcmodels.resources import APP_DIRECTORY
from lcmodels.workspace.choices import save_choices

PAGES = sorted(path.stem for path in (APP_DIRECTORY / "pages").glob("*.py"))


def open_page(page, choices=None, tab=None):
    """Open page in a new session, starting from choices or from the choices of an earlier tab id."""
    app = AppTest.from_file(APP_DIRECTORY / "app.py", default_timeout=180)
    if tab is None:
        save_choices(tab := secrets.token_hex(4), msgspec.to_builtins(choices or {}))
    app.query_params["tab"] = tab
    return switch_page(app, page)


def switch_page(app, page):
    return assert_no_exception(app.switch_page(f"pages/{page}.py").run())


def reload_page(app, page):
    return open_page(page, tab=app.session_state["tab id"])


def get_choices(app):
    return app.session_state["choices"]


def get_model_file_name(app):
    """Return the file name in the model selector's label, such as "Mine" in "Cash-flow model (Mine)"."""
    selector = app.selectbox("model")
    return selector.options[selector.index].partition(" (")[2].removesuffix(")")


def select_model_file(app, name):
    """Select the default model of the named file in the model selector."""
    selector = app.selectbox("model")
    index = next(index for index, label in enumerate(selector.options) if label.endswith(f" ({name})"))
    return assert_no_exception(selector.select_index(index).run())


def iter_tabs(app):
    """Open each tab of the page and yield its label. Yield None once for a page without tabs."""
    tab_bars = [block for block in app.get("tab_container") if block.key]
    for key, label in [(tab_bar.key, tab.label) for tab_bar in tab_bars for tab in tab_bar.tabs] or [(None, None)]:
        if key:
            get_choices(app)[key] = label
        assert_no_exception(app.run())
        yield label


def click_button(app, label):
    return assert_no_exception(
        next(button for button in app.button if unescape_markdown(button.label) == label).click().run()
    )


def upload_file(app, name, content):
    """Upload bytes or text to the page's first upload box."""
    content = content.encode() if isinstance(content, str) else content
    return assert_no_exception(app.file_uploader[0].upload(name, content).run())


def click_download(app, label):
    return click_button(app, label).session_state["downloads"][f"download {label}"].content


def assert_no_exception(app):
    assert not app.exception, "\n".join([app.exception[0].value, *app.exception[0].stack_trace])
    return app


def unescape_markdown(markdown):
    return markdown.replace("\\", "").replace("\u2060", "")


def join_text(elements):
    return unescape_markdown(" ".join(element.value for element in elements))


def get_metrics(app):
    return {unescape_markdown(metric.label): unescape_markdown(metric.value) for metric in app.metric}


def get_headline_figures(app):
    """Return the (value, note) of each headline figure at the slider's marker, by name."""
    data = get_slider_data(app)
    return {
        figure["name"]: (figure["values"][data["index"]], figure["notes"][data["index"]]) for figure in data["figures"]
    }


def get_slider_data(app):
    component = next(
        element.proto for element in app.get("bidi_component") if element.proto.component_name == "threshold"
    )
    return json.loads(component.json)


def get_table(app, column_name):
    """Return the first HTML table that has this column, as a frame of strings."""
    markup = next(html.value for html in app.html if f"<th>{column_name}</th>" in html.value)
    rows = [[cell.text or "" for cell in row] for row in ElementTree.fromstring(markup).iter("tr")]
    return pd.DataFrame(rows[1:], columns=rows[0])
