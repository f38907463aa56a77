"""Features from the borrower's text and from external data."""

import dataclasses
from itertools import chain

import msgspec
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.feature_extraction.text import TfidfVectorizer

import lcmodels as lc
from lcmodels.evaluation.splits import split_book
from lcmodels.finance.series.regional import get_unemployment_rate, get_zip_income
from lcmodels.papers.extensions import measure_extras
from lcmodels.preprocessing.extras import EXTRAS
from lcmodels.preprocessing.text import extract_pre_issue_description, fit_vocabulary
from samples import read_csv_as_text, write_csv

TEXT_COLUMNS = ("emp_title", "desc")
ALL_EXTRAS = lc.Settings(models=("logistic", "cashflow"), trees=5, extras=tuple(EXTRAS))


@pytest.fixture(scope="module")
def text_history(history_file):
    """A history in which the job title "driver" and a pre-issue description predict default."""
    table = read_csv_as_text(history_file)[:4_000]
    probability = np.where(table["loan_status"] == "Charged Off", 0.6, 0.2)
    is_driver = np.random.default_rng(7).random(len(table)) < probability
    return table.assign(
        emp_title=np.where(is_driver, "Driver for Acme", "Teacher, with Jane Doe"),
        desc=np.where(is_driver, "Borrower added on 01/02/07 > bills at Acme<br>", ""),
    )


def test_tf_idf_matches_scikit_learn():
    texts = pd.Series(["Truck driver", "driver, DRIVER and owner", "nurse", None] * 30)
    vocabulary = fit_vocabulary(texts)
    assert vocabulary.words == ["driver", "nurse", "owner", "truck"]
    expected = TfidfVectorizer(vocabulary=vocabulary.words).fit_transform(texts.fillna(""))
    assert vocabulary.compute_tf_idf(texts) == approx(expected.toarray().T)


def test_description_excludes_post_issue_entries():
    description = (
        "undated Borrower added on 03/30/12 > early<br> 123456 added on 04/08/12 > same<br> "
        "Borrower added on 01/02/13 > late"
    )
    loans = pd.DataFrame({"desc": [description, None], "issue_d": pd.PeriodIndex(["2012-04"] * 2, freq="M")})
    assert [text.split() for text in extract_pre_issue_description(loans)] == [[">", "early<br>"], []]
    unissued = extract_pre_issue_description(loans[["desc"]])[0]
    assert all(word in unissued for word in ("undated", "early", "same", "late"))


def test_external_data_is_point_in_time():
    january_2010 = pd.Period("2010-01").ordinal
    rates = get_unemployment_rate(
        pd.Series(["AL", None, "AL"]), np.array([pd.Period("2000-04").ordinal, january_2010, np.nan])
    )
    assert rates == approx([0.047, 0.100, np.nan], nan_ok=True)  # Alabama in January 2000; the nation in October 2009
    assert get_zip_income(pd.Series(["010xx", "000xx", None], dtype="category")) == approx(
        [57_291, np.nan, np.nan], nan_ok=True
    )


@pytest.mark.slow
def test_saved_extras_score_without_storing_names(text_history, listing_file, tmp_path):
    lc.save_model(lc.train(write_csv(text_history, tmp_path), ALL_EXTRAS), tmp_path / "words.lcm")
    bundle = lc.load_model(tmp_path / "words.lcm")
    stored = msgspec.json.encode(bundle, enc_hook=lambda _: None).lower()
    assert b"driver" in stored and not any(name in stored for name in (b"acme", b"jane", b'doe"', b"doe'"))
    assert {"emp_title", "desc", "zip_code", "addr_state"} < set(bundle.summary()["features"])
    listings = read_csv_as_text(listing_file)
    for by in bundle.model_names:
        drivers, teachers, unknown = (
            lc.rank(bundle, loans, lc.Strategy(by))
            for loans in (
                listings.assign(emp_title="DRIVER"),
                listings.assign(emp_title="teacher"),
                listings.drop(columns="emp_title", errors="ignore"),
            )
        )
        risks = [ranking.table["default_probability"].mean() for ranking in (drivers, unknown, teachers)]
        assert risks[0] > risks[1] > risks[2]
        assert drivers.with_reasons()["lowered_by"].str.contains("Job title has 'driver'").all()
        assert "emp_title" in chain(*unknown.missing_columns.values())
        assert "emp_title" not in chain(*drivers.missing_columns.values())


@pytest.mark.slow
def test_vocabulary_excludes_holdout_loans(text_history, listing, tmp_path):
    book = lc.read_loans(write_csv(text_history, tmp_path), texts=TEXT_COLUMNS)
    loans, test = book.loans.copy(), split_book(book, ALL_EXTRAS).test
    loans.loc[test, list(TEXT_COLUMNS)] = "nurse", "Borrower added on 01/02/07 > wedding"
    bundles = [lc.train(variant, ALL_EXTRAS) for variant in (book, dataclasses.replace(book, loans=loans))]
    first_test_month = loans["issue_d"][test].min().ordinal
    for original, modified in zip(
        *(
            [*bundle.holdout_pipelines, *(r.pipeline for r in bundle.refits if r.month <= first_test_month)]
            for bundle in bundles
        ),
        strict=True,
    ):
        assert original.encoder.extras == modified.encoder.extras
        np.testing.assert_equal(
            *(pipeline.score(list(pipeline.models), listing.loans) for pipeline in (original, modified))
        )
    # The production pipeline is trained on all loans.
    assert "Job title has 'nurse'" in bundles[1].production_pipeline.encoder.columns


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (lc.Settings(extras=("weather",)), "no extra feature named weather"),
        (lc.Settings(extras=("job-title",)), "emp_title, which was not read"),
        (lc.Settings(extras=("unemployment",), exclude=("state",)), "which is excluded"),
    ],
)
def test_invalid_extra_raises(book, settings, message):
    with pytest.raises(lc.InputError, match=message):
        lc.train(book, settings)


@pytest.mark.slow
def test_measure_extras_detects_informative_text(text_history, tmp_path):
    history = text_history[text_history["issue_d"].str[-4:] <= "2016"]
    result = measure_extras(lc.read_loans(write_csv(history, tmp_path), texts=["emp_title"]))
    gains = {gain.extra: gain for gain in result.eras[-1].gains}
    assert gains["job-title"].auc.low > 0.01 > gains["zip-income"].auc.value
    assert "description" not in gains
