"""The Strategy page: one figure for a strategy, and the account that follows the slider."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import lcmodels as lc
from apptest_helpers import (
    assert_no_exception,
    click_download,
    get_choices,
    get_headline_figures,
    get_metrics,
    get_slider_data,
    get_table,
    iter_tabs,
    join_text,
    open_page,
    switch_page,
)
from benchmarks import browser as browser_helpers
from lcmodels.cli import main
from lcmodels.formatting import format_percent, format_points
from lcmodels.resources import APP_DIRECTORY
from lcmodels.ui.pickers import ScoreOption
from lcmodels.workspace import model_store
from lcmodels.workspace.choices import save_choices
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame

ACCOUNT = {"account size": 20_000, "note": 50, "loans a month": 900}


def get_lines(app):
    """Return each chart line's value at the slider's marker, by name. A horizontal line is omitted."""
    data = get_slider_data(app)
    return {line["name"]: line["values"][data["index"]] for line in data["lines"] if len(line["values"]) > 2}


def write_scored_history(dropped_columns=()):
    loans = make_loan_frame(3_000)
    loans = loans.assign(mine=loans["int_rate"].str.strip(" %").astype(float) * 100)
    loans = loans.drop(columns=list(dropped_columns), errors="ignore")
    loans.to_csv(ensure_workspace_directory("data") / "a.csv", index=False)
    return {"history": {"files": ["a.csv"]}}


def test_first_screen_matches_model_summary(starter):
    app, summary = open_page("strategy"), starter.summary()
    point = summary["models"]["cashflow"]["at_suggested_m"][summary["record"]["latest"]]
    figures = get_headline_figures(app)
    assert [figures[name][0] for name in ("return", "predicted", "share")] == [
        format_percent(point[key]) for key in ("annualized", "promised", "share")
    ]
    assert (
        f"{format_percent(point['predicted_low'])} to {format_percent(point['predicted_high'])}"
        in figures["predicted"][1]
    )
    held = summary["record"]["interval_held"]
    assert f"interval in {sum(held.values())} of {len(held)} vintages" in join_text(app.caption)
    best_decile = summary["record"]["spans"][summary["record"]["latest"]]["best_tenth"]
    app.number_input("share").set_value(10.0).run()
    assert get_headline_figures(app)["return"][0] == format_percent(best_decile["annualized"])


def test_excess_returns_are_the_gaps_between_the_lines(states):
    app = open_page("strategy", states["full"])
    lines, metrics = get_lines(app), get_metrics(app)
    for name in ("Best grade first", "Highest rate first"):
        gap = lines["Realized and projected"] - lines[name]
        assert metrics[f"Excess return over {name.lower()}"] == f"{format_points(gap)} points"


@pytest.mark.parametrize(
    ("typed", "shown"), [(-1.44, "−1.44%"), (7.777, "7.78%"), (1e9, "100.00%"), (-1e9, "−100.00%")]
)
def test_typed_threshold_is_the_one_shown(typed, shown):
    app = assert_no_exception(open_page("strategy", ACCOUNT).number_input("m").set_value(typed).run())
    figures = get_headline_figures(app)
    assert figures["m"][0] == shown
    assert "nan" not in json.dumps(figures) + join_text([*app.caption, *app.warning, *app.metric])


def test_threshold_above_every_score_buys_nothing():
    app = open_page("strategy").number_input("m").set_value(90.0).run()
    assert get_headline_figures(app)["share"][1].startswith("0 of")


def test_starter_account_matches_command(capsys):
    app = open_page("strategy", ACCOUNT)
    threshold = get_choices(app)["strategy"]["min_return"]
    main(["account", "--capital=20000", "--note=50", "--loans-per-month=900", f"--min-return={threshold}", "--json"])
    expected, data = json.loads(capsys.readouterr().out), get_slider_data(app)
    assert get_lines(app)["Account"] == pytest.approx(expected["annualized_return"], abs=1e-6)
    assert get_headline_figures(app)["idle"][0] == format_percent(expected["idle_cash_share"], 0)
    values = data["value_chart"]["series"][0]["rows"][data["index"]]
    assert (values[0], values[-1]) == pytest.approx((20_000, expected["total_payout"]), rel=0.001)
    app.button("use suggested m").click().run()
    assert get_choices(app)["strategy"]["min_return"] == expected["suggested_min_return"]


def test_suggested_threshold_respects_filters_and_carries_to_rank(states):
    app = open_page("strategy", states["full"] | ACCOUNT | {"strategy tab": "Range of outcomes"})
    assert "400 notes (your account)" in list(get_table(app, "Median")["Portfolio"])
    threshold = app.button("use suggested m").click().run().number_input("m").value
    data = get_slider_data(app)
    assert data["index"] == data["suggested_index"]
    assert 0 < int(get_headline_figures(app)["idle"][0][:-1]) <= 10
    assert data["lines"][0]["shares"][-1] == data["lines"][-1]["shares"][-1] < 0.9
    assert switch_page(app, "rank").number_input("m").value == threshold


@pytest.mark.parametrize(
    ("choices", "message"),
    [({"account size": 10**8}, "It would take"), ({"account size": 10}, "cannot buy a note of $25")],
)
def test_unfilled_account_gives_remedy(choices, message):
    app = open_page("strategy", choices)
    assert message in join_text(app.warning)
    assert get_headline_figures(app)["return"] == get_headline_figures(open_page("strategy"))["return"]


@pytest.mark.parametrize("by", ["xgboost-regressor", "ridge"])
def test_account_works_for_holdout_models(by):
    assert np.isfinite(get_lines(open_page("strategy", ACCOUNT | {"strategy": {"by": by}}))["Account"])


def test_earlier_model_file_keeps_its_chart_without_an_account():
    frozen_path = next((APP_DIRECTORY / "tests" / "frozen" / "strategies").glob("*.lcm"))
    app = open_page("strategy", ACCOUNT | {"model file": model_store.add_model("Old", frozen_path.read_bytes())})
    assert "earlier version" in join_text(app.warning)
    assert "Realized" in get_lines(app)
    assert all(not app.error for _ in iter_tabs(app))


def test_own_score_takes_typed_threshold_and_account():
    app = open_page("strategy", write_scored_history() | ACCOUNT)
    app.selectbox("model").set_value(ScoreOption.OWN_SCORE).run().number_input("score m").set_value(1234.5).run()
    assert get_headline_figures(assert_no_exception(app))["m"][0] == "1,234.5"
    assert np.isfinite(get_lines(app)["Account"])
    assert app.button("use suggested m").click().run().number_input("score m").value != 1234.5


def test_selected_loans_have_filter_columns_and_no_invented_ids():
    strategy = lc.Strategy("cashflow", 0.05, (lc.Filter("dti", high=0.2),))
    choices = {"on my loans": True, "strategy": strategy, "strategy tab": "Selected loans"}
    app = open_page("strategy", write_scored_history(["id", "url"]) | choices)
    assert "id" not in app.dataframe[0].value
    table = pd.read_csv(io.BytesIO(click_download(app, "Selected loans as CSV")))
    assert 0.19 < table["dti"].max() <= 0.2 + 1e-6
    assert ("id" in table, table["row"].is_unique) == (False, True)


def test_account_follows_drag_without_the_server(browser, workspace_root):
    save_choices("first", ACCOUNT)
    with browser_helpers.serve_app(workspace_root) as (address, _):
        page = browser_helpers.open_page(browser, f"{address}?tab=first")
        figure, value_line = page.locator("[data-show=account]"), page.locator(".values > svg .account")
        expect(figure).to_contain_text("%", timeout=90_000)
        box, threshold_input = page.get_by_role("slider").bounding_box(), page.get_by_label("M, %", exact=True)
        initial_figure, initial_line = figure.inner_text(), value_line.get_attribute("d")
        initial_threshold = threshold_input.input_value()
        page.mouse.move(box["x"] + 100, box["y"] + 14)
        page.mouse.down()
        page.mouse.move(box["x"] + 12, box["y"] + 14, steps=5)
        assert figure.inner_text() != initial_figure
        assert value_line.get_attribute("d") != initial_line
        assert threshold_input.input_value() == initial_threshold
        page.mouse.up()
        expect(threshold_input).to_have_value(page.locator("[data-show=m]").inner_text()[:-1], timeout=90_000)
        page.close()
