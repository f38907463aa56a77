"""Widget values persist. Widgets are discovered, not listed, so new ones are covered automatically."""

import pytest

from apptest_helpers import (
    PAGES,
    assert_no_exception,
    get_choices,
    get_model_file_name,
    iter_tabs,
    join_text,
    open_page,
    reload_page,
    switch_page,
)
from lcmodels.ui.choices import TAB_ID_FIELD
from lcmodels.workspace.choices import save_choices
from lcmodels.workspace.paths import ensure_workspace_directory

WIDGET_TYPES = [
    *("number_input", "text_input", "text_area", "selectbox", "multiselect", "radio", "slider", "select_slider"),
    *("toggle", "checkbox", "pills", "segmented_control", "date_input"),
]


def get_widgets(app):
    widgets = {
        (widget_type, widget.key or widget.label): widget
        for widget_type in WIDGET_TYPES
        for widget in app.get(widget_type)
    }
    del widgets["text_input", TAB_ID_FIELD]  # Hidden from the user.
    return widgets


def get_widget_values(app):
    return {name: widget.value for name, widget in get_widgets(app).items()}


def change_widget(widget_type, widget):
    """Set widget to a different valid value. Return None if it has none."""
    if widget_type in ("toggle", "checkbox"):
        return widget.set_value(not widget.value)
    if widget_type in ("text_input", "text_area"):
        return widget.set_value(widget.placeholder or "Typed")
    if widget_type in ("number_input", "slider"):
        value = max(widget.min or 0, 1) if widget.value is None else widget.value
        return widget.set_value(
            value + widget.step if value + widget.step <= (widget.max or 1e9) else value - widget.step
        )
    is_multi_select = isinstance(widget.value, list)
    selected_options = [
        str(widget.format_func(value))
        for value in (widget.value if is_multi_select else [widget.value])
        if value is not None
    ]
    other_options = [option for option in widget.options if option not in selected_options]
    if not other_options:
        return widget.set_value(widget.value[:-1]) if is_multi_select else None
    if widget_type == "selectbox":
        return widget.select_index(widget.options.index(other_options[-1]))
    return widget.set_value([*widget.value, other_options[0]] if is_multi_select else other_options[0])


def assert_changes_persist(app, page, changed_keys):
    """Change every widget, then check the values after a page switch and a reload.

    A change that hides other widgets is checked recursively and then undone.
    """
    while name := next((name for name in get_widgets(app) if name not in changed_keys), None):
        changed_keys.add(name)
        previous_choices, previous_keys = dict(get_choices(app)), set(get_widgets(app))
        if get_widgets(app)[name].disabled or not change_widget(name[0], get_widgets(app)[name]):
            continue
        assert_no_exception(app.run())
        assert get_choices(app) != previous_choices or app.error, f"{name} is not a choice"
        if previous_keys - set(get_widgets(app)):
            assert_changes_persist(app, page, changed_keys)
            app = open_page(page, previous_choices)
    expected_values = get_widget_values(app)
    assert (
        get_widget_values(switch_page(switch_page(app, "train" if page == "papers" else "papers"), page))
        == expected_values
    )
    assert get_widget_values(reload_page(app, page)) == expected_values


@pytest.mark.parametrize("page", PAGES)
def test_widgets_survive_page_switch_and_reload(states, page):
    app, changed_keys = open_page(page, states["full"]), set()
    for _ in iter_tabs(app):
        assert_changes_persist(open_page(page, get_choices(app)), page, changed_keys)
    assert changed_keys


def test_new_tab_uses_latest_choices_and_reload_keeps_its_own(states):
    first_tab, second_tab = open_page("rank", states["full"]), open_page("rank", states["full"])
    first_tab.number_input("m").set_value(3.0).run()
    second_tab.number_input("m").set_value(4.0).run()
    assert open_page("rank", tab="").number_input("m").value == 4.0
    assert reload_page(first_tab, "rank").number_input("m").value == 3.0


def test_stale_choices_use_defaults(states):
    stale_choices = {
        "model file": "Deleted",
        "strategy": {"by": "no such model", "filters": [{"field": "no such field"}]},
        "listings": ["deleted.csv", "listing.csv"],
        "history": {"files": ["deleted.csv"]},
        "rank tab": "Order",
        "strategy tab": "Walk-forward",
        "budget": -5,
        "note": "many",
        "measure": None,
        "beside": ["Deleted"],
        "cut-off": 1_000,
        "training": "no such job",
    }
    for page in PAGES:
        assert not open_page(page, stale_choices).error
    app = open_page("rank", stale_choices)
    assert [get_model_file_name(app), app.number_input("budget").value] == ["Starter", 2_500]
    assert "of the 300 listed loans" in join_text(open_page("rank", stale_choices | {"rank tab": "Ranking"}).caption)


def test_corrupt_choices_file_uses_defaults():
    save_choices("tab", {})
    (ensure_workspace_directory("choices") / "tab.json").write_text("{damaged")
    assert get_model_file_name(open_page("strategy", tab="tab")) == "Starter"
