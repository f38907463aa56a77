import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import lcmodels as lc
from lcmodels.exceptions import InputError
from lcmodels.loans.survival import find_exit_events
from lcmodels.models.cash_flow_model import CashFlowModel
from samples import score_in_file_order

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def history(history_file):
    return pd.read_csv(history_file, low_memory=False)


@pytest.fixture(scope="module")
def listings(listing_file):
    return pd.read_csv(listing_file)


@pytest.fixture(scope="module")
def model(history):
    return CashFlowModel(trees=30).fit(history)


def test_predictions_equal_rank(model, listings, bundle, listing_file):
    predictions = np.column_stack([model.predict(listings), model.predict_proba(listings)[:, 1]])
    assert_array_equal(predictions.round(6), score_in_file_order(bundle, listing_file))
    assert_allclose(model.predict_proba(listings).sum(axis=1), 1)


def test_input_types_agree(model, listings, listing, book):
    expected = model.predict(listings)
    for loans in (pl.from_pandas(listings), listing, listing.loans):
        assert_allclose(model.predict(loans), expected, atol=1e-7)
    assert_array_equal(clone(model).fit(book.loans).predict(listings), expected)


def test_rows_are_independent(model, listings):
    expected = model.predict(listings)
    for indices in ([0], [17], [299], [5, 5, 3, 5, 200, 3], np.arange(300)[::-1]):
        assert_allclose(model.predict(listings.iloc[indices]), expected[indices], atol=1e-6)


def test_rows_with_one_id_get_their_own_scores(model, listings):
    expected = model.predict(listings)
    assert_allclose(model.predict(listings.assign(id=listings["id"].iloc[0])), expected, atol=1e-7)


def test_unreadable_rows_are_nan(model, listings):
    expected, damaged = model.predict(listings), listings.astype(object)
    damaged.iloc[[0, 40]] = None
    damaged.iloc[7, damaged.columns.str.replace("_", "").str.lower() == "intrate"] = None
    expected[[0, 7, 40]] = np.nan
    with pytest.warns(UserWarning, match="3 unreadable rows"):
        assert_allclose(model.predict(damaged), expected, atol=1e-6)


@pytest.mark.slow
def test_as_of_ignores_later_loans(book, listings):
    month = book.loans["issue_d"].sort_values().iloc[len(book) * 3 // 4]
    model = CashFlowModel(trees=5, as_of=str(month))
    expected = clone(model).fit(book[book.loans["issue_d"] < month]).predict(listings)
    assert_array_equal(model.fit(book).predict(listings), expected)
    assert not np.allclose(model.set_params(as_of=None).fit(book).predict(listings), expected)


@pytest.mark.slow
def test_raw_fold_is_dated_like_the_whole_history(history, book, listings):
    issue_months = book.loans["issue_d"]
    for is_in_fold in (issue_months < issue_months.sort_values().iloc[len(book) // 4], book.loans.index % 3 == 0):
        expected = CashFlowModel(trees=5).fit(book[is_in_fold])
        actual = CashFlowModel(trees=5).fit(history[is_in_fold])
        assert actual.pipeline_.training_loan_count == expected.pipeline_.training_loan_count
        assert_allclose(actual.predict(listings), expected.predict(listings), atol=1e-4)


def test_score_matches_pairwise_definition(model, book):
    sample = book[::10]
    months, is_default, _ = find_exit_events(sample.loans, book.lender.servicing)
    risk = model.predict_proba(sample)[:, 1]
    outlives = (months > months[:, None]) | ((months == months[:, None]) & ~is_default)
    expected = (risk[:, None] > risk)[is_default[:, None] & outlives].mean()
    assert model.score(sample) == pytest.approx(expected, abs=1e-4)
    assert expected > 0.6


@pytest.mark.slow
def test_model_selection(history, listings):
    assert (cross_val_score(CashFlowModel(trees=5), history, cv=KFold(2, shuffle=True, random_state=0)) > 0.6).all()
    search = GridSearchCV(make_pipeline(CashFlowModel(trees=5)), {"cashflowmodel__depth": [1, 3]}, cv=2).fit(history)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.predict(listings).shape == (len(listings),)


def test_pickle_round_trip(model, listings):
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(listings), model.predict(listings))
    with pytest.raises(NotFittedError):
        clone(model).predict(listings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("as_of", "soon"),
        ("trees", 0),
        ("depth", 2.5),
        ("leaf", -1),
        ("max_loans", None),
        ("random_state", -1),
        ("recipe", "Wu"),
        ("exclude", "dti"),
        ("lender", 3),
    ],
)
def test_invalid_parameter_raises_at_fit(book, name, value):
    model = CashFlowModel(**{name: value})
    with pytest.raises(InputError, match=f"Got {name}="):
        model.fit(book)


def test_invalid_training_input(book, listings):
    with pytest.raises(InputError, match="payment history"):
        CashFlowModel().fit(listings)
    with pytest.raises(InputError, match="payment history"):
        CashFlowModel(as_of="1999-01").fit(book)
    with pytest.raises(InputError, match="int_rate and term"):
        CashFlowModel(exclude=["term"]).fit(book)
    with pytest.raises(InputError, match="Got X="):
        CashFlowModel().fit(np.ones((5, 5)))


def test_other_lender_raises(model, tmp_path):
    with (tmp_path / "prosper.csv").open("wb") as file:
        lc.simulate(file, 50, listing=True, lender="Prosper")
    for loans in (pd.read_csv(tmp_path / "prosper.csv"), lc.read_loans(tmp_path / "prosper.csv").loans):
        with pytest.raises(InputError, match="loans of Prosper"):
            model.predict(loans)
