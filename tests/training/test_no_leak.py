"""Nothing known after listing is a feature, and nothing is fitted on test loans."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

import lcmodels as lc
from lcmodels.datasets import layouts
from lcmodels.evaluation.splits import SplitMethod, split_book
from lcmodels.evaluation.walk_forward import run_walk_forward
from lcmodels.loans.columns import LAST_FICO_COLUMNS, LISTING_TIME_COLUMNS
from lcmodels.models.cash_flow_model import CashFlowModel
from lcmodels.models.pipeline import fit_pipeline
from lcmodels.persistence.model_file import serialize_model
from samples import QUICK_SETTINGS, read_as_book, read_csv_as_text, score_in_file_order, write_csv

# Derived from the file layouts, because the column table is what is under test.
AFTER_ISSUE = sorted(set(layouts.HISTORY.split()) - set(layouts.LISTING.split()) - {"issue_d"} | {"funded_amnt"})


def test_listing_columns_exclude_post_issue_columns():
    assert set(LISTING_TIME_COLUMNS).isdisjoint([*AFTER_ISSUE, "issue_d"])


@pytest.mark.slow
@pytest.mark.parametrize("model_name", ["cashflow", "forest-regressor", "logistic"])
def test_post_issue_columns_do_not_affect_scores(bundle, history_file, tmp_path, model_name):
    table = read_csv_as_text(history_file)[:400]
    scrambled = table.assign(**{name: table[name].sample(frac=1, random_state=0).to_numpy() for name in AFTER_ISSUE})
    expected = score_in_file_order(bundle, write_csv(table, tmp_path), model_name)
    for changed in (scrambled, table.drop(columns=AFTER_ISSUE), table.assign(**dict.fromkeys(AFTER_ISSUE, "?!"))):
        assert (score_in_file_order(bundle, write_csv(changed, tmp_path), model_name) == expected).all()


def test_leaky_model_cannot_be_saved_or_rank(bundle, book, listing):
    finished = book.loans[book.loans["defaulted"].notna()]
    leaky = structs.replace(
        bundle,
        holdout_pipelines=[fit_pipeline(["logistic"], finished, ["dti", *LAST_FICO_COLUMNS], QUICK_SETTINGS)],
        production_pipeline=None,
    )
    for function in (serialize_model, lambda bundle: lc.rank(bundle, listing)):
        with pytest.raises(lc.InputError, match="last_fico_range_high"):
            function(leaky)


def test_default_split_tests_on_later_fully_matured_months(book):
    split, issue_months = split_book(book, lc.Settings()), book.loans["issue_d"]
    assert issue_months[split.learnable].max() < issue_months[split.test].min()
    assert issue_months[split.train].max() < issue_months[split.test].min()
    assert issue_months[split.test].max() == pd.Period("2014-03") < issue_months[split.later].min()
    assert split.test.sum() / (split.test | split.train).sum() == pytest.approx(0.3, abs=0.03)
    assert set(book.loans["term"][split.later]) == {36}


def test_single_month_falls_back_to_random_split(book):
    one_month = dataclasses.replace(book, loans=book.loans.assign(issue_d=pd.Period("2012-01")))
    split = split_book(one_month, lc.Settings())
    assert split.method is SplitMethod.RANDOM
    assert "do not span enough months" in split.method_description


@pytest.mark.slow
@pytest.mark.parametrize("method", ["later", "random"])
def test_test_loans_do_not_affect_holdout_pipelines(book, listing, method):
    settings = structs.replace(QUICK_SETTINGS, split=method)
    loans, test = book.loans.copy(), split_book(book, settings).test
    loans.loc[test, ["annual_inc", "total_pymnt"]] *= 2
    loans.loc[test, "defaulted"] = 1 - loans.loc[test, "defaulted"]
    bundles = [lc.train(variant, settings) for variant in (book, dataclasses.replace(book, loans=loans))]
    for pipelines in zip(bundles[0].holdout_pipelines, bundles[1].holdout_pipelines, strict=True):
        np.testing.assert_equal(*(pipeline.score(list(pipeline.models), listing.loans) for pipeline in pipelines))
    assert not lc.rank(bundles[0], listing).table.equals(
        lc.rank(bundles[1], listing).table
    )  # The production pipeline uses them.


@pytest.mark.slow
def test_later_data_does_not_affect_walk_forward_scores(history_file, book, tmp_path):
    table, month = read_csv_as_text(history_file), pd.Period("2014-01")
    issue_months, last_payments = (
        pd.to_datetime(table[name], format="%b-%Y").dt.to_period("M") for name in ("issue_d", "last_pymnt_d")
    )
    table.loc[issue_months >= month + 6, "annual_inc"] = "1000"
    is_charged_off = table["loan_status"] == "Charged Off"
    is_unknown = (last_payments >= month) | (is_charged_off & (last_payments >= month - 4))
    table.loc[is_unknown & (issue_months < month), ["loan_status", "last_pymnt_d", "total_pymnt"]] = (
        "Charged Off",
        "Jan-2019",
        "900",
    )
    table.loc[is_charged_off & last_payments.between(month - 7, month - 5), ["recoveries", "total_pymnt"]] = (
        "9000",
        "9900",
    )
    table["last_fico_range_low"] = "500"
    scored = []
    for variant in (book, read_as_book(table, tmp_path)):
        loans = run_walk_forward(CashFlowModel(trees=QUICK_SETTINGS.trees), variant).scored.loans
        scored.append(loans.loc[loans["issue_d"] < month + 6, ["id", "cashflow", "period"]])
    assert scored[0]["period"].max() == month.ordinal
    pd.testing.assert_frame_equal(*scored)


@pytest.mark.slow
@pytest.mark.parametrize("has_ids", [True, False])
def test_evaluate_excludes_training_loans(bundle, book, has_ids):
    evaluation = lc.evaluate(
        bundle, book if has_ids else dataclasses.replace(book, loans=book.loans.drop(columns="id"))
    )
    assert evaluation.trained_on_count == bundle.evaluation.train.loan_count
    prefix = f"Left out {evaluation.trained_on_count:,} loans that the model "
    assert any(note.startswith(prefix) and note.endswith(" was trained on.") for note in evaluation.notes)
    np.testing.assert_equal(
        evaluation.test.results["cashflow"].summary(), bundle.evaluation.test.results["cashflow"].summary()
    )


@pytest.mark.slow
def test_training_is_deterministic_per_seed(book):
    files = [serialize_model(lc.train(book, structs.replace(QUICK_SETTINGS, seed=seed))) for seed in (1, 1, 2)]
    assert files[0] == files[1] != files[2]
