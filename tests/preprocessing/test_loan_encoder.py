import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import lcmodels as lc
from lcmodels.preprocessing.loan_encoder import LoanEncoder
from lcmodels.preprocessing.recipes import RECIPES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def history(history_file):
    return pd.read_csv(history_file, low_memory=False)[::3]


@pytest.mark.parametrize("recipe", RECIPES)
def test_output_is_named_and_indexed_like_input(history, recipe):
    features = LoanEncoder(recipe=recipe).set_output(transform="pandas").fit_transform(history)
    assert features.index.equals(history.index)
    assert features.columns.is_unique
    assert np.isfinite(features.to_numpy()).all()
    indicators = features["home_ownership=rent"].to_numpy() > 0
    assert_array_equal(indicators, history["home_ownership"] == "RENT")


def test_outcome_columns_are_not_features(history, book):
    encoder = LoanEncoder().fit(book)
    outcome_columns = history.filter(regex="pymnt|recover|^last_|loan_status|out_prncp|total_rec").columns
    assert len(outcome_columns) > 5
    assert_array_equal(encoder.transform(history.drop(columns=outcome_columns)), encoder.transform(history))
    assert_array_equal(encoder.transform(book[::3]), encoder.transform(history))


def test_exclude_removes_features(history):
    for exclude, is_expected in (([], True), (["State"], False)):
        names = LoanEncoder(exclude=exclude).fit(history).get_feature_names_out()
        assert any(name.startswith("addr_state") for name in names) == is_expected


def test_pipeline_scores_listings(history, listing_file):
    closed = history[history["loan_status"].isin(["Fully Paid", "Charged Off"])]
    classifier = make_pipeline(LoanEncoder(), LogisticRegression(max_iter=1000))
    classifier.fit(closed, closed["loan_status"] == "Charged Off")
    listings = pd.read_csv(listing_file)
    risk = pickle.loads(pickle.dumps(classifier)).predict_proba(pl.from_pandas(listings))[:, 1]
    assert np.corrcoef(risk, lc.read_loans(listings).loans["int_rate"])[0, 1] > 0.4
    with pytest.raises(NotFittedError):
        clone(classifier)[0].transform(listings)


def test_repeated_and_unreadable_rows_keep_positions(history):
    encoder, indices = LoanEncoder().fit(history), [4, 4, 0, 9, 4, 2]
    expected, rows = encoder.transform(history)[indices], history.iloc[indices].astype(object)
    rows.iloc[2], expected[2] = None, np.nan
    with pytest.warns(UserWarning, match="1 unreadable row"):
        assert_array_equal(encoder.transform(rows), expected)


def test_single_row_with_blanks_matches_whole_frame(history):
    history = history.assign(pub_rec_bankruptcies=np.resize([np.nan, 0, 1], len(history)))
    encoder = LoanEncoder(recipe="li-han").fit(history)
    assert_array_equal(encoder.transform(history[:1]), encoder.transform(history)[:1])


def test_single_row_with_custom_columns_matches_whole_frame(data_directory):
    history = pd.read_csv(data_directory / "prosper/prosperLoanData.csv.gz", low_memory=False)
    history = history[history["LoanStatus"] == "Current"]
    encoder = LoanEncoder().fit(history)
    expected = encoder.transform(history)
    for index in range(0, len(history), 200):
        assert_allclose(encoder.transform(history.iloc[[index]])[0], expected[index], atol=1e-6)
