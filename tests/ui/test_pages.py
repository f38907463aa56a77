"""Page content under AppTest. Expected figures are computed here from the loans."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import lcmodels as lc
from apptest_helpers import (
    PAGES,
    assert_no_exception,
    click_button,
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
    unescape_markdown,
)
from lcmodels.formatting import format_money, format_percent
from lcmodels.loans.dates import format_issue_period
from lcmodels.reports.tables import EDGE_LABEL
from lcmodels.resources import APP_DIRECTORY
from lcmodels.ui.pickers import ScoreOption
from lcmodels.workspace import model_store, strategy_store
from lcmodels.workspace.paths import ensure_workspace_directory
from lcmodels.workspace.scored_loans import load_evaluation_with_loans
from samples import make_loan_frame


def load_walk_forward_loans(years):
    """Return the scored walk-forward loans of the model "Mine" in a range such as "2015" or "2015-2016"."""
    path = model_store.list_model_files()["Mine"]
    loans = load_evaluation_with_loans(lc.load_model(path), path).loans.walk_forward.loans
    bounds = [int(year) for year in years.split("-")]
    return loans[loans["issue_d"].dt.year.between(bounds[0], bounds[-1])]


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("state", ["empty", "full", "starter on my loans", "classifiers", "table"])
def test_every_tab_renders_without_error_or_cli_flag(states, page, state):
    app = open_page(page, states[state])
    for name in iter_tabs(app):
        assert not app.error, join_text(app.error)
        assert " --" not in join_text([*app.info, *app.warning, *app.caption, *app.markdown])
        assert name is None or next(tab for tab in app.tabs if tab.label == name).children


def test_strategy_figures_match_each_vintage_range(states):
    app = open_page("strategy", states["full"])
    walk_forward = lc.load_model(model_store.list_model_files()["Mine"]).evaluation.walk_forward
    assert app.selectbox("years").value == walk_forward.latest_range_name
    for years in (walk_forward.latest_range_name, list(walk_forward.ranges)[-1]):
        assert_no_exception(app.selectbox("years").set_value(years).run())
        loans = load_walk_forward_loans(years)
        bought = loans[(loans["cashflow"] >= 0.0512) & (loans["term"] == 36)]
        ratio = bought["actual_defaults"].sum() / bought["expected_defaults"].sum()
        share, share_note = get_headline_figures(app)["share"]
        assert share == format_percent(len(bought) / len(loans))
        assert share_note.splitlines()[0] == f"{len(bought):,} of {len(loans):,} loans"
        assert get_headline_figures(app)["predicted"][0] == format_percent(bought["cashflow"].mean())
        assert f"{ratio:.2f}× as many as predicted" in get_headline_figures(app)["defaults"][1]
        assert f"simulated loans issued {format_issue_period(loans)}" in get_slider_data(app)["title"]


def test_baseline_return_ignores_filters(states):
    filtered, unfiltered = open_page("strategy", states["full"]), open_page("strategy", {"model file": "Mine"})
    baseline_return = get_slider_data(unfiltered)["figures"][0]["values"][-1]
    assert f"All loans, {baseline_return}" in [line["name"] for line in get_slider_data(filtered)["lines"]]


def test_strategy_views_agree_on_loan_count(states):
    app = open_page("strategy", states["full"] | {"strategy tab": "Selected loans"})
    figures = get_headline_figures(app)
    counts, realized_return = figures["share"][1].splitlines()[0].removesuffix(" loans"), figures["return"][0]
    bought, offered_count = counts.split(" of ")
    assert f"backtest on {offered_count} simulated loans" in get_slider_data(app)["title"]
    downloaded = pd.read_csv(io.BytesIO(click_download(app, "Selected loans as CSV")))
    assert f"{len(downloaded):,}" == bought
    assert list(app.dataframe[0].value["id"]) == list(downloaded["id"].astype(str)[:2_000])
    assert (downloaded["cashflow"].min() >= 0.0512, set(downloaded["term"])) == (True, {36})
    row = get_table(open_page("strategy", states["full"] | {"strategy tab": "Saved strategies"}), "Buys").iloc[0]
    assert row["Bought"].startswith(counts)
    assert row["Backtest return"].startswith(realized_return)


def test_balance_weighted_measure(states):
    app = open_page("strategy", {"model file": "Mine", "measure": "Weighted by balance"})
    walk_forward = lc.load_model(model_store.list_model_files()["Mine"]).evaluation.walk_forward
    curve, loans = (
        walk_forward.ranges[walk_forward.latest_range_name].backtest.curve,
        load_walk_forward_loans(walk_forward.latest_range_name),
    )
    assert get_slider_data(app)["lines"][0]["values"][-1] == pytest.approx(curve.all_loans.by_balance, abs=1e-6)
    volume_note = next(item for item in get_slider_data(app)["figures"] if item["name"] == "share")["notes"][-1]
    assert volume_note.endswith(f"{format_money(loans['loan_amnt'].sum(), 'USD', short=True)} in whole loans")


def test_range_of_outcomes_with_filters(states):
    choices = {"strategy tab": "Range of outcomes", "account size": 10_000, "loans a month": 2_000}
    app = open_page("strategy", states["full"] | choices)
    assert "400 notes (your account)" in list(get_table(app, "Median")["Portfolio"])
    threshold = get_choices(assert_no_exception(app.button("use suggested m").click().run()))["strategy"]["min_return"]
    loans = load_walk_forward_loans(app.selectbox("years").value)
    passing_count = ((loans["cashflow"] >= threshold) & (loans["term"] == 36)).sum()
    assert f"from the {passing_count:,} loans above M = {format_percent(threshold, 2)}" in join_text(app.caption)
    assert "It would take" in join_text(app.number_input("account size").set_value(10**8).run().warning)


def test_model_without_walk_forward_uses_holdout():
    frozen_path = next((APP_DIRECTORY / "tests" / "frozen" / "strategies").glob("*.lcm"))
    app = open_page("strategy", {"model file": model_store.add_model("Old", frozen_path.read_bytes())})
    assert get_slider_data(app)["title"].startswith("Holdout test on")
    assert (
        get_headline_figures(app)["share"][1]
        .splitlines()[0]
        .endswith(f"of {lc.load_model(frozen_path).evaluation.test.loan_count:,} loans")
    )


def test_model_switch_preserves_share():
    app = open_page("strategy")
    assert get_choices(app.number_input("m").set_value(7.0).run())["strategy"]["min_return"] == 0.07
    threshold = app.number_input("share").set_value(25.0).run().number_input("m").value
    assert_no_exception(app.selectbox("model").set_value("ridge").run())
    assert app.number_input("share").value == pytest.approx(25, abs=0.5)
    assert app.number_input("m").value != pytest.approx(threshold, abs=1)


def test_classifier_selection_survives_strategy_page(states):
    app = assert_no_exception(open_page("rank", states["full"]).selectbox("model").set_value("logistic").run())
    assert "predicts no return" in join_text(switch_page(app, "strategy").info)
    assert switch_page(app, "rank").selectbox("model").value == "logistic"


def test_rank_tabs_render_for_classifier_without_fallback_regressor(states):
    app = open_page("rank", states["full"] | {"strategy": {"by": "logistic"}})
    assert "Mean predicted return" in get_metrics(app)
    for name in iter_tabs(app):
        assert not app.error, join_text(app.error)
        if name == "Order":
            assert b"ranks by risk" in click_download(app, "Report as HTML")


def test_rank_matches_backtest_and_supports_top_share(states):
    app = open_page("strategy", states["full"]).number_input("m").set_value(6.5).run()
    share, realized_return = get_headline_figures(app)["share"][0], get_headline_figures(app)["return"][0]
    scores = lc.rank(
        lc.load_model(model_store.list_model_files()["Mine"]), ensure_workspace_directory("data") / "listing.csv"
    ).table
    count = ((scores["expected_return"] >= 0.065) & (scores["term"] == 36)).sum()
    switch_page(app, "rank")
    assert (get_metrics(app)["Loans selected"], get_metrics(app)["Backtest return"]) == (str(count), realized_return)
    assert f"{format_percent(count / 300)} of the 300 listed loans" in join_text(app.caption)
    assert f"M = 6.50% bought {share}," in join_text(app.caption)
    click_button(app, "Clear filters").segmented_control("rule").set_value("Best share").run()
    assert get_metrics(app.number_input("top").set_value(20.0).run())["Loans selected"] == "60"
    assert float(get_headline_figures(switch_page(app, "strategy"))["share"][0][:-1]) == pytest.approx(20, abs=0.5)


def test_history_without_payments_falls_back_to_model_file(states):
    loans = make_loan_frame(2_000, seed=5)
    kept_columns = [name for name in loans if not name.startswith(("total_", "last_", "recover", "out_", "collection"))]
    loans[kept_columns].to_csv(ensure_workspace_directory("data") / "no payments.csv", index=False)
    choices = {"model file": "Mine", "history": {"files": ["no payments.csv"]}}
    app = open_page("strategy", choices | {"on my loans": True})
    assert get_headline_figures(app) == get_headline_figures(open_page("strategy", choices))
    assert "Mine cannot be tested on no payments.csv" in join_text(app.warning)
    assert "cannot be tested" not in join_text(app.toggle("on my loans").set_value(False).run().warning)


def test_own_loans_backtest_reports_exclusions(states):
    app = open_page(
        "strategy", states["full"] | {"on my loans": True, "strategy": {"by": "ridge"}, "strategy tab": "Model details"}
    )
    loan_count = get_headline_figures(app)["share"][1].splitlines()[0].split()[-2]
    assert f"These are {loan_count} of the 9,000 loans in history.csv" in join_text(app.info)
    assert "that the model Mine was trained on" in join_text(app.info)
    assert (
        get_table(app, "Model file")
        .set_index("Model file")
        .loc["Holdout test loans"]
        .item()
        .endswith("from history.csv")
    )


def test_rate_as_score_matches_highest_rate_baseline():
    loans = make_loan_frame(3_000)
    loans.assign(mine=loans["int_rate"].str.strip(" %").astype(float) * 100).to_csv(
        ensure_workspace_directory("data") / "a.csv", index=False
    )
    app = open_page("strategy", {"history": {"files": ["a.csv"]}})
    assert_no_exception(app.selectbox("model").set_value(ScoreOption.OWN_SCORE).run())
    lines = {line["name"]: np.array(line["values"], float) for line in get_slider_data(app)["lines"]}
    np.testing.assert_allclose(lines["Realized"], lines["Highest rate first"], atol=2e-6)
    assert (app.selectbox("score column").value, "%" in get_headline_figures(app)["m"][0]) == ("mine", False)
    assert all(not app.error for _ in iter_tabs(app))
    switch_page(app, "compare").selectbox("beside").set_value(ScoreOption.OWN_SCORE).run()
    assert "mine" in list(get_table(assert_no_exception(app), EDGE_LABEL)["Model"])


def test_other_lender_requires_confirmation():
    with (ensure_workspace_directory("data") / "prosper.csv").open("wb") as file:
        lc.simulate(file, 50, listing=True, lender="Prosper")
    app = open_page("rank", {"listings": ["prosper.csv"], "show filters": True})
    assert not get_metrics(app)
    assert "holds Prosper loans, and Starter was trained on LendingClub's" in join_text(app.info)
    assert "of the 50 listed loans" in join_text(assert_no_exception(app.toggle[0].set_value(True).run()).caption)
    assert "scored by a model trained on LendingClub's" in join_text(app.warning)
    assert (app.multiselect("filter grade").label, app.multiselect("filter grade").options[0]) == ("Rating", "AA")


def test_filters_with_no_match_can_be_cleared(states):
    app = open_page("strategy", states["full"] | {"strategy": lc.Strategy(filters=(lc.Filter("annual_inc", low=1e9),))})
    assert "No loan of the backtest passes" in join_text(app.error)
    assert not click_button(app, "Clear filters").error


def test_filter_on_missing_column_can_be_removed():
    make_loan_frame(40, listing=True)[["loan_amnt", "term", "int_rate", "grade"]].to_csv(
        ensure_workspace_directory("data") / "bare.csv"
    )
    filters = (lc.Filter("dti", high=0.2), lc.Filter("term", low=36, high=36))
    app = open_page("rank", {"listings": ["bare.csv"], "strategy": lc.Strategy(filters=filters)})
    assert len(app.error) == 1
    assert "of the 40 listed loans" in join_text(click_button(app, filters[0].describe("USD")).caption)
    assert [item["field"] for item in get_choices(app)["strategy"]["filters"]] == ["term"]


def test_saved_strategy_error_is_confined_to_its_row(states):
    empty_strategy = lc.Strategy("cashflow", 0.05, (lc.Filter("annual_inc", low=1e9),))
    lc.save_strategy("Nothing", model_store.list_model_files()["Mine"], empty_strategy)
    app = open_page("strategy", states["full"] | {"strategy tab": "Saved strategies"})
    strategy_store.delete_strategy("Nothing")
    rows = get_table(app, "Buys").set_index("Strategy")
    assert rows.loc["Nothing", "Bought"].startswith("No loan of the backtest passes")
    assert rows.loc["Short", "Backtest return"].startswith(get_headline_figures(app)["return"][0])


def test_compare_counts_test_loans_and_cites_walk_forward(states):
    app, evaluation = (
        open_page("compare", states["full"] | {"compare tab": "Precision and recall"}),
        lc.load_model(model_store.list_model_files()["Mine"]).evaluation,
    )
    completed_count = int(get_table(app, "Support")["Support"].iloc[-1].replace(",", ""))
    summary = next(element for element in app.markdown if element.value.startswith("Holdout test"))
    assert re.match(f"Holdout test: {evaluation.test.loan_count:,} loans .*simulated", unescape_markdown(summary.value))
    open_count = evaluation.test.loan_count - completed_count
    assert (f"omit {open_count:,} loan" in unescape_markdown(summary.help)) == (open_count > 0)
    strategy_app = open_page("strategy", {"model file": "Mine"})
    edges = get_table(strategy_app, "3-year Treasury").set_index("Issued")
    edge = edges.loc[strategy_app.selectbox("years").value, EDGE_LABEL]
    assert f"ranking edge is {edge} points" in join_text(app.caption)


def test_comparison_excludes_training_loans(states, book):
    app = assert_no_exception(open_page("compare", states["full"]).selectbox("beside").set_value("Risk").run())
    assert get_table(app, "Risk")["Risk"].iloc[0].startswith("Logistic, loans through")
    risk_model = lc.load_model(model_store.list_model_files()["Risk"])
    compared_count = int(re.search(r"the same ([\d,]+) simulated loans", join_text(app.caption))[1].replace(",", ""))
    assert 0 < compared_count <= (~risk_model.match_training_loans(book)).sum() < len(book.loans)
    assert "rows left out" in join_text(app.caption)


def test_simulated_listing_is_labeled():
    app = click_button(open_page("rank"), "Try simulated")
    assert len(app.dataframe[0].value) == 500
    assert "These listings are simulated" in join_text(app.warning)


def test_large_listing_is_ranked():
    make_loan_frame(30_000, listing=True)[["loan_amnt", "term", "int_rate", "grade"]].to_csv(
        ensure_workspace_directory("data") / "large.csv"
    )
    assert "of the 30,000 listed loans" in join_text(open_page("rank", {"listings": ["large.csv"]}).caption)


def test_missing_columns_note_is_per_file():
    loans = make_loan_frame(80, listing=True)[["id", "loan_amnt", "term", "int_rate", "grade", "annual_inc", "dti"]]
    loans[:40][["loan_amnt", "term", "int_rate", "grade"]].to_csv(ensure_workspace_directory("data") / "bare.csv")
    loans[40:].to_csv(ensure_workspace_directory("data") / "whole.csv")
    notes_by_selection = [
        [
            unescape_markdown(note.value)
            for note in open_page("rank", {"listings": files}).markdown
            if unescape_markdown(note.value).startswith("bare.csv lacks")
        ]
        for files in (["bare.csv"], ["bare.csv", "whole.csv"], ["whole.csv", "bare.csv"])
    ]
    assert notes_by_selection[0] == notes_by_selection[1] == notes_by_selection[2]
    assert "Annual income" in str(notes_by_selection[0])
