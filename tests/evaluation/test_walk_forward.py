"""VintageWalkForward, and the walk-forward backtest of any estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import lcmodels as lc
from lcmodels.evaluation.pool import FIT_MONTH
from lcmodels.evaluation.prediction_intervals import INTERVAL_COLUMNS
from lcmodels.evaluation.splitter import VintageWalkForward
from lcmodels.evaluation.walk_forward import run_walk_forward
from lcmodels.models.cash_flow_model import CashFlowModel
from lcmodels.portfolio.purchase_backtest import backtest_purchases
from lcmodels.preprocessing.loan_encoder import LoanEncoder
from samples import read_as_book, read_csv_as_text

pytestmark = pytest.mark.slow

MONTH = pd.Period("2015-01")


def parse_months(dates):
    return pd.to_datetime(dates, format="%b-%Y").dt.to_period("M")


def make_classifier():
    return make_pipeline(LoanEncoder(), LogisticRegression(max_iter=1000))


@pytest.fixture(scope="module")
def frame(history_file):
    """The history in random order under an unrelated index, with repeated loans and a blank row."""
    loans = pd.read_csv(history_file)
    loans = pd.concat([loans, loans[:20], loans[:0].reindex([0])]).sample(frac=1, random_state=0)
    return loans.set_axis(np.arange(len(loans))[::-1] * 2)


@pytest.mark.parametrize("subset", ["matured", "finished"])
def test_training_rows_have_outcomes_known_before_the_test_rows(frame, subset):
    cv = VintageWalkForward(subset=subset)
    splits = list(cv.split(frame))
    assert len(splits) == cv.get_n_splits(frame) >= 2
    for train_indices, test_indices in splits:
        train, test = frame.iloc[train_indices], frame.iloc[test_indices]
        month, last_payments = parse_months(test["issue_d"]).min(), parse_months(train["last_pymnt_d"])
        assert parse_months(train["issue_d"]).max() < month
        assert last_payments.max() < month
        assert last_payments[train["loan_status"] != "Fully Paid"].max() + 8 < month
        assert {*train["loan_status"], *test["loan_status"]} == {"Fully Paid", "Charged Off"}
        maturities = parse_months(train["issue_d"]) + train["term"].str.extract(r"(\d+)")[0].astype(int)
        assert (maturities.max() < month) == (subset == "matured")
    assert frame["id"].iloc[np.concatenate([test_indices for _, test_indices in splits])].is_unique


def test_frame_and_book_give_the_same_loans(frame, book):
    cv = VintageWalkForward(["2016-01", "2015-01"])
    for frame_split, book_split in zip(cv.split(frame), cv.split(book), strict=True):
        for frame_indices, book_indices in zip(frame_split, book_split, strict=True):
            assert set(frame["id"].iloc[frame_indices].astype(int)) == set(book[book_indices].loans["id"].astype(int))


def test_cross_val_score_accepts_the_splitter(frame, book):
    defaulted = frame["loan_status"] != "Fully Paid"
    aucs = cross_val_score(make_classifier(), frame, defaulted, cv=VintageWalkForward(), scoring="roc_auc")
    assert 0.55 < aucs.mean() < 0.76
    assert 0.55 < cross_val_score(CashFlowModel(trees=5), book, cv=VintageWalkForward(["2015-01"])).item() < 0.76


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "subset"),
    [(CashFlowModel(trees=5), "all"), (make_classifier(), "matured"), (Ridge(), "matured"), (Ridge(), "finished")],
)
def test_later_outcomes_change_no_earlier_score_or_interval(history_file, book, tmp_path, model, subset):
    table = read_csv_as_text(history_file)
    issue_months, last_payments = parse_months(table["issue_d"]), parse_months(table["last_pymnt_d"])
    is_default = table["loan_status"] == "Charged Off"
    table.loc[issue_months >= MONTH + 12, "annual_inc"] = "1000"
    is_unknown = (last_payments >= MONTH) | (is_default & (last_payments >= MONTH - 4))
    outcome = {"loan_status": "Charged Off", "last_pymnt_d": "Jan-2019", "total_pymnt": "900"}
    table.loc[is_unknown & (issue_months < MONTH + 6), list(outcome)] = list(outcome.values())
    is_recovering = is_default & last_payments.between(MONTH - 7, MONTH - 5)
    table.loc[is_recovering, ["recoveries", "total_pymnt"]] = "9000", "9900"
    table["last_fico_range_low"] = "500"
    cv = VintageWalkForward(["2014-07", "2015-01", "2016-01", "2018-01"], subset=subset)
    original, changed = (run_walk_forward(model, loans, cv) for loans in (book, read_as_book(table, tmp_path)))
    columns = [original.refits[0].score_column, *INTERVAL_COLUMNS]
    original_scores, changed_scores = (
        result.scored.loans.set_index([FIT_MONTH, "id"]).filter(columns).sort_index() for result in (original, changed)
    )
    assert len(original_scores.loc[MONTH.ordinal]) > 500
    assert original_scores.shape[1] == (4 if subset == "all" else 1)
    assert original_scores.loc[: MONTH.ordinal].to_dict() == changed_scores.loc[: MONTH.ordinal].to_dict()
    assert not original_scores.equals(changed_scores)


@pytest.mark.slow
def test_default_model_trains_on_the_past_and_buys_above_the_threshold(book):
    backtest = lc.walk_forward(book, min_return=-1)
    for purchase in backtest.purchases:
        assert purchase.trained_on <= (book.loans["issue_d"] < pd.Period(purchase.period[:7])).sum()
        assert (purchase.bought, purchase.annualized) == (purchase.offered, purchase.everything)
    assert backtest.edge.low > 0


@pytest.mark.parametrize(
    ("model", "has_probability"), [(make_classifier(), True), (RidgeClassifier(), False), (Ridge(1000), False)]
)
def test_any_estimator_buys_among_all_loans_of_each_period(book, model, has_probability):
    backtest = backtest_purchases(book, model=model, cv=VintageWalkForward(["2015-01", "2016-01"]))
    years = book.loans["issue_d"].dt.year
    assert [purchase.offered for purchase in backtest.purchases] == [(years == 2015).sum(), (years > 2015).sum()]
    for purchase in backtest.purchases:
        assert 0.03 < purchase.bought / purchase.offered < 0.3
        assert np.isfinite(purchase.predicted_default_rate) == has_probability
    assert backtest.edge.low < backtest.edge.value < backtest.edge.high


@pytest.mark.parametrize("steps", [[], [(LoanEncoder(), ["row", "int_rate"])]])
def test_estimator_cannot_read_outcome_columns(book, steps):
    model = make_pipeline(make_column_transformer(*steps, (SimpleImputer(), ["total_pymnt"])), Ridge())
    with pytest.raises(ValueError, match="column"):
        backtest_purchases(book, model=model)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": VintageWalkForward(subset="all")}, 'Got subset="all".*Ridge would see outcomes'),
        ({"cv": VintageWalkForward(subset="open")}, 'Got subset="open"'),
        ({"cv": VintageWalkForward("2015-01")}, 'Got months="2015-01"'),
        ({"cv": VintageWalkForward([2015])}, r"Got months=\[2015\]"),
        ({"cv": VintageWalkForward(["2008-01"])}, "Before 2008-01, the matured loans have 0 defaults"),
        ({"cv": VintageWalkForward(["2030-01"])}, "too few loans to test"),
        ({"cv": 5}, "Got cv=5"),
        ({"model": Ridge}, "Ridge is a class"),
        ({"model": "ridge"}, 'Got model="ridge"'),
    ],
)
def test_invalid_argument_is_rejected(book, arguments, message):
    with pytest.raises(lc.InputError, match=message):
        backtest_purchases(book, **{"model": Ridge()} | arguments)


def test_history_without_splits_is_rejected(book, listing):
    with pytest.raises(lc.InputError, match='subset="finished"'):
        VintageWalkForward().get_n_splits(book[book.loans["issue_d"].dt.year >= 2016])
    with pytest.raises(lc.InputError, match="no payment columns"):
        VintageWalkForward().get_n_splits(listing)
