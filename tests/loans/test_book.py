"""Selecting loans from a Book."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split
from sklearn.utils import _safe_indexing, indexable

import lcmodels as lc
from samples import make_loan_frame, write_csv


@pytest.fixture
def two_file_book(tmp_path):
    frame = make_loan_frame(100)
    return lc.read_loans([write_csv(frame[:60], tmp_path, "a.csv"), write_csv(frame[60:], tmp_path, "b.csv")])


@pytest.mark.parametrize(
    "key", [slice(50, 70), slice(None, None, -3), np.arange(100) % 4 == 0, np.array([99, 0, 60, 59, 0]), [70, 71], []]
)
def test_selection_tracks_files(two_file_book, key):
    positions = np.arange(100)[key]
    selection = two_file_book[key]
    assert len(selection) == len(positions)
    pd.testing.assert_frame_equal(selection.loans, two_file_book.loans.iloc[positions].reset_index(drop=True))
    expected = {"a.csv": positions[positions < 60].tolist(), "b.csv": positions[positions >= 60].tolist()}
    assert {name: positions[rows].tolist() for name, rows in selection.get_rows_by_file().items()} == expected
    assert [file.loans for file in selection.files] == [len(rows) for rows in expected.values()]
    assert [file.loans for file in two_file_book.files] == [60, 40]
    assert (selection.paths, len(two_file_book.paths)) == ((), 2)
    assert selection


@pytest.mark.parametrize("key", [3, "grade", ["grade"], [0.5], np.zeros((2, 2), dtype=int)])
def test_invalid_key_is_rejected(book, key):
    with pytest.raises(lc.InputError, match="expected a slice"):
        book[key]


def test_scikit_learn_indexing(book):
    assert indexable(book, np.zeros(len(book)))[0] is book
    for key in ([5, 2], np.array([5, 2]), slice(2, 5), np.arange(len(book)) < 3):
        assert _safe_indexing(book, key).loans["id"].tolist() == book.loans["id"].iloc[key].tolist()
    train, test = train_test_split(book, test_size=100, random_state=0)
    assert (len(train), len(test)) == (len(book) - 100, 100)


def test_selection_has_same_scores(starter, listing):
    selection = listing[np.random.default_rng(0).permutation(len(listing))[:50]]
    actual, expected = (lc.rank(starter, loans).table.set_index("id") for loans in (selection, listing))
    assert len(actual) == 50
    np.testing.assert_allclose(actual["expected_return"], expected.loc[actual.index, "expected_return"])


def test_selection_can_be_trained_on_and_valued(book, starter):
    shuffled = book[np.random.default_rng(0).permutation(len(book))]
    is_matured = shuffled.outcomes()["nar"].notna()
    assert "logistic" in lc.train(shuffled[:6_000], lc.Settings(models=("logistic",))).model_names
    actual, expected = (lc.value(starter, loans).price for loans in (shuffled[~is_matured], book))
    assert actual == pytest.approx(expected)
