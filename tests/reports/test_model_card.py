"""The model card, from a model file alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.evaluation.splits import split_book
from lcmodels.training.diagnostics import compute_diagnostics
from samples import read_as_book

SECTIONS = ["Data", "Features", "Calibration", "Drift", "Selection rate by state", "Limitations", "Provenance"]


def test_state_groups_match_manual_calculation():
    probabilities = np.arange(200) / 1000
    loans = pd.DataFrame(
        {
            "logistic default_probability": probabilities,
            "defaulted": (np.arange(200) >= 150).astype(float),
            "addr_state": pd.Categorical(["NY"] * 100 + ["CA"] * 65 + ["VT"] * 20 + ["WY"] * 15),
        }
    )
    states = compute_diagnostics("logistic", loans, []).groups["addr_state"]
    assert [(state.name, state.loans) for state in states] == [("CA", 65), ("NY", 100), ("Others", 35)]
    assert [state.selected for state in states] == [0, 0.2, 0]
    assert [state.actual for state in states] == approx([15 / 65, 0, 1])
    assert states[1].predicted == approx(0.0495)


def test_classifier_calibration_uses_holdout_loans(bundle, book):
    test = book.loans[split_book(book, bundle.settings).test].dropna(subset="defaulted")
    grade_b_loans = test[test["grade"] == "B"]
    group = next(group for group in bundle.diagnostics["logistic"].groups["grade"] if group.name == "B")
    predicted = bundle.holdout_pipelines[0].score(["logistic"], grade_b_loans)["logistic"]["default_probability"].mean()
    assert (group.loans, group.actual, group.predicted) == approx(
        (len(grade_b_loans), grade_b_loans["defaulted"].mean(), predicted)
    )


def test_cash_flow_calibration_matches_walk_forward(bundle):
    vintage_range = bundle.evaluation.walk_forward.ranges["2014"]
    group = next(group for group in bundle.diagnostics["cashflow"].groups["issue_d"] if group.name == "2014")
    assert group.actual / group.predicted == approx(
        vintage_range.backtest.curve.all_loans.actual_over_expected, rel=1e-4
    )


@pytest.mark.parametrize("by", ["cashflow", "ridge", "logistic"])
def test_card_has_all_sections_and_no_script(model_file, tmp_path, by):
    main(["card", f"--model={model_file}", f"--by={by}", f"--out={tmp_path / 'card.html'}"])
    card = (tmp_path / "card.html").read_text(encoding="utf-8")
    assert all(f"<h2>{section}</h2>" in card for section in SECTIONS)
    assert "simulated loans" in card and ("<span>CA</span>" in card or by != "cashflow") and "<th>Vintage</th>" in card
    assert "<script" not in card and "http" not in card.replace("http-equiv", "")


@pytest.mark.parametrize("name", ["li-han.lcm", "wu-table.lcm"])
def test_format_1_card_reports_missing_diagnostics(name):
    card = lc.model_card(lc.load_model(Path(__file__).parents[1] / "frozen" / name))
    assert "does not hold these figures" in card and "<h2>Features</h2>" in card


def test_column_names_are_escaped(tmp_path):
    x = np.random.default_rng(0).normal(size=600)
    table = pd.DataFrame({"<b>x</b>": x, "bad": (x + np.random.default_rng(1).normal(size=600) > 1).astype(int)})
    card = lc.model_card(lc.train(read_as_book(table, tmp_path, target="bad"), lc.Settings(models=("logistic",))))
    assert "&lt;b&gt;x" in card and "<b>x" not in card and "<td>Lowest</td>" in card
